"""The line on which each key of a TOML text stands. tomllib keeps no positions, and stops at the first duplicate."""

import re
import tomllib
from collections import Counter, deque
from contextlib import suppress
from typing import NamedTuple

from workboard.core.roster.source import Keys

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}' r"|'''.*?'{3,5}" r'|"(?:\\.|[^"\\\n])*"' r"|'[^'\n]*'" r"|#[^\n]*|[\w+:-]+|\S|\n",
    re.DOTALL,
)


class _KeyDefinition(NamedTuple):
    keys: Keys
    line: int
    statement: int  # the line on which its header or outermost assignment begins
    is_header: bool = False


class _Token(NamedTuple):
    text: str
    line: int


class KeyLines:
    """The keys of a text, read as far as it is valid TOML, but for duplicates."""

    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._found: list[_KeyDefinition] = []
        self._arrays: Counter[Keys] = Counter()
        self._statement = 1
        with suppress(IndexError, ValueError, RecursionError):
            self._read()
        self._first: dict[Keys, int] = {}
        for found in self._found:
            for depth in range(len(found.keys)):
                self._first.setdefault(found.keys[: depth + 1], found.line)

    def of(self, keys: Keys) -> int:
        """Find the line of `keys`, or of the nearest table around them that the text has."""
        while keys and keys not in self._first:
            keys = keys[:-1]
        return self._first.get(keys, 1)

    def repeated(self, line: int) -> tuple[Keys, int, int] | None:
        """Find the keys that the statement at `line` defines again, with the lines of both definitions."""
        statement = max((found.statement for found in self._found if found.statement <= line), default=0)
        for at, later in enumerate(self._found):
            if later.statement != statement:
                continue
            for earlier in self._found[:at]:
                if earlier.keys[: len(later.keys)] == later.keys:
                    return later.keys, earlier.line, later.line
                closed = not earlier.is_header and earlier.statement != statement
                if closed and later.keys[: len(earlier.keys)] == earlier.keys:
                    return earlier.keys, earlier.line, later.line
        return None

    def _read(self) -> None:
        table: Keys = ()
        while self._tokens:
            if self._accept("\n"):
                continue
            self._statement = self._tokens[0].line
            if self._accept("["):
                table = self._header()
            else:
                self._assignment(table)

    def _header(self) -> Keys:
        is_array = self._accept("[")
        *outer, last = self._key()
        keys: Keys = ()
        for part in outer:
            keys = (*keys, part)
            if keys in self._arrays:
                keys = (*keys, self._arrays[keys] - 1)
        keys = (*keys, last)
        if is_array:
            self._arrays[keys] += 1
            keys = (*keys, self._arrays[keys] - 1)
        self._found.append(_KeyDefinition(keys, self._statement, self._statement, is_header=True))
        while self._accept("]"):
            pass
        return keys

    def _assignment(self, table: Keys) -> None:
        line = self._tokens[0].line
        keys = (*table, *self._key())
        if not self._accept("="):
            raise ValueError("not an assignment")
        self._value(keys, line)

    def _value(self, keys: Keys, line: int) -> None:
        self._found.append(_KeyDefinition(keys, line, self._statement))
        if self._accept("{"):
            while self._has_item("}"):
                self._assignment(keys)
        elif self._accept("["):
            index = 0
            while self._has_item("]"):
                self._value((*keys, index), self._tokens[0].line)
                index += 1
        else:
            self._tokens.popleft()
            while self._tokens[0].text not in ("\n", ",", "]", "}"):
                self._tokens.popleft()

    def _has_item(self, closer: str) -> bool:
        while self._accept(",") or self._accept("\n"):
            pass
        return not self._accept(closer)

    def _key(self) -> list[str]:
        parts = [_unquoted(self._tokens.popleft().text)]
        while self._accept("."):
            parts.append(_unquoted(self._tokens.popleft().text))
        return parts

    def _accept(self, text: str) -> bool:
        if self._tokens[0].text != text:
            return False
        self._tokens.popleft()
        return True


def _tokens(text: str) -> deque[_Token]:
    tokens: deque[_Token] = deque()
    line = 1
    for token in _TOKEN.findall(text + "\n"):
        if not token.startswith("#"):
            tokens.append(_Token(token, line))
        line += token.count("\n")
    return tokens


def _unquoted(key: str) -> str:
    return str(tomllib.loads(f"key = {key}")["key"]) if key[0] in "\"'" else key
