"""Reading and parsing the roster's file or a plan's, and the one error that lists all that is wrong with it by line."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from workboard.core.errors import InvalidError
from workboard.core.text import NotTextError, decode, inert

Keys = tuple[str | int, ...]

_MOST_LISTED = 50
_LONGEST_TEXT = 500  # in lines, that is searched for a problem's quote

MAX_BYTES = 1_000_000
MAX_DOTS = 1_000  # on one line: tomllib's time and memory grow with the square of a dotted key's length

_REDEFINITION = ("Cannot ", "Duplicate ")
_LOOK_ALIKES = {"“”‘’": "curly quotes; use straight ones", "\u00a0\u200b\ufeff": "an invisible character; retype it"}


class FileKind(NamedTuple):
    """A kind of TOML file, with the hints for one that is faulty and one that is missing."""

    noun: str
    max_bytes: int
    if_faulty: str
    if_missing: str

    @property
    def code(self) -> str:
        return f"bad_{self.noun}"


ROSTER = FileKind(
    "roster",
    MAX_BYTES,
    "Fix the file, then run: workboard roster check",
    "Run `workboard init` to write one, or set WORKBOARD_ROSTER.",
)


class Problem(NamedTuple):
    keys: Keys
    message: str
    first: Keys | None = None  # where the same name was defined before
    is_unknown_key: bool = False
    quote: str = ""  # the faulty words, which in a text of many lines are below the key


def dotted(keys: Keys) -> str:
    parts = (f"[{key + 1}]" if isinstance(key, int) else f".{repr(key[:80])[1:-1]}" for key in keys)
    return "".join(parts).removeprefix(".")


def located(path: Path, text: str, problems: Sequence[Problem], kind: FileKind = ROSTER) -> InvalidError:
    return faulty(path, _by_line(text, problems), kind)


def described(path: Path, text: str, problems: Sequence[Problem]) -> tuple[str, ...]:
    """Word the problems as warnings, a line each."""
    return tuple(_placed(path, *fault) for fault in _by_line(text, problems)) if problems else ()


def _placed(path: Path, line: int, message: str) -> str:
    return f"{path}, line {line}: {inert(message)}"


def _by_line(text: str, problems: Sequence[Problem]) -> list[tuple[int, str]]:
    from workboard.core.roster.lines import KeyLines  # only a faulty file pays for it

    lines = KeyLines(text)
    faults = []
    written = text.split("\n")
    for problem in problems:
        line = lines.of(problem.keys)
        if problem.quote:
            below = enumerate(written[line - 1 : line + _LONGEST_TEXT], line)
            line = next((at for at, words in below if problem.quote in words), line)
        message = defined_twice(lines.of(problem.first), line, problem.message) if problem.first else problem.message
        faults.append((line, f"{dotted(problem.keys)}: {message}"))
    return sorted(faults)


def defined_twice(first: int, second: int, detail: str = "") -> str:
    return f"defined twice, on line {first} and line {second}. {detail}".strip()


def faulty(path: Path, faults: Sequence[tuple[int, str]], kind: FileKind) -> InvalidError:
    listed = faults[:_MOST_LISTED]
    report = [_placed(path, *fault) for fault in listed]
    if len(faults) > len(listed):
        report.append(f"and {len(faults) - len(listed):,} more")
    return InvalidError(
        kind.code,
        "\n".join(report),
        kind.if_faulty,
        problems=[{"line": line, "message": message} for line, message in listed],
    )


def read_text(path: Path, kind: FileKind = ROSTER) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(kind.max_bytes + 1)
    except FileNotFoundError:
        raise InvalidError(f"no_{kind.noun}", f"there is no {kind.noun} at {path}", kind.if_missing) from None
    except OSError as error:
        raise InvalidError(kind.code, f"can't read the {kind.noun} {path}: {error.strerror}") from None
    if len(data) > kind.max_bytes:
        raise InvalidError(kind.code, f"the {kind.noun} {path} is larger than the limit of {kind.max_bytes:,} bytes")
    try:
        return decode(data).text
    except NotTextError as error:
        raise faulty(path, [(error.line, str(error))], kind) from None


def parse(path: Path, text: str, kind: FileKind = ROSTER) -> dict[str, Any]:
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if line.count(".") > MAX_DOTS:
            raise faulty(path, [(number, f"has more than {MAX_DOTS:,} dots; no key is nested that deep")], kind)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise faulty(path, [_syntax_fault(text, lines, str(error))], kind) from None
    except RecursionError:
        raise InvalidError(kind.code, f"the {kind.noun} {path} nests lists or tables too deeply") from None
    except ValueError:
        raise InvalidError(kind.code, f"the {kind.noun} {path} has a number with thousands of digits") from None


def _syntax_fault(text: str, lines: list[str], complaint: str) -> tuple[int, str]:
    from workboard.core.roster.lines import KeyLines  # only a faulty file pays for it

    reason, _, place = complaint.rpartition(" (at ")
    position = re.match(r"line (\d+)", place)
    number = int(position[1]) if position else text.rstrip().count("\n") + 1
    if reason.startswith(_REDEFINITION) and (repeated := KeyLines(text).repeated(number)):
        keys, first, second = repeated
        return second, f"{dotted(keys)}: {defined_twice(first, second)}"
    line = lines[number - 1]
    causes = [f". The line has {cause}" for marks, cause in _LOOK_ALIKES.items() if set(marks) & set(line)]
    return number, f"not valid TOML: {reason}, in {line.strip()[:100]!r}{''.join(causes)}"
