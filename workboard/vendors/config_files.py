"""Reading and editing a user's settings and instruction files. All are changed in memory before any is written."""

import codecs
import hashlib
import os
import re
import stat
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from workboard.core.decoding import DecodeError, decode
from workboard.core.errors import InvalidError
from workboard.core.files import write_whole
from workboard.core.text import newline_of
from workboard.vendors import jsonc
from workboard.vendors.program import Table

T = TypeVar("T")

MAX_BYTES = 2 * 2**20
MAX_STATE_BYTES = 64 * 2**20  # for a file in which the program also keeps its history
BEGIN = "<!-- workboard: begin -->"
END = "<!-- workboard: end -->"
_EMPTY_JSON = "{}\n"


@dataclass
class FileEdit:
    path: Path
    original: str | None  # None: there is no such file
    text: str
    has_bom: bool = False
    discard: bool = False

    @property
    def is_changed(self) -> bool:
        return self.original is not None if self.discard else self.text != (self.original or "")

    @property
    def is_empty(self) -> bool:
        return self.text in ("", _EMPTY_JSON)

    def parsed(self, *, comments: bool = False) -> Table:
        """Parse the text as JSON, or as TOML if the file is named so. A blank one is an empty table."""
        if not self.text.strip():
            return {}
        return tomllib.loads(self.text) if self.path.suffix == ".toml" else jsonc.load(self.text, comments=comments)

    def decoded(self, into: type[T]) -> T:
        """Decode a record that workboard keeps beside the settings."""
        try:
            return decode(self.text, into)
        except DecodeError:
            raise ValueError("it is not as workboard wrote it") from None

    @contextmanager
    def as_table(self, *, comments: bool) -> Iterator[Table]:
        """Yield a JSON file's object, to be changed in place. A blank file stays blank unless something is added."""
        is_blank = not self.text.strip()
        text = _EMPTY_JSON if is_blank else self.text
        yield (table := jsonc.load(text, comments=comments))
        if table or not is_blank:
            self.text = jsonc.rewrite(text, table)


class FileEdits:
    def __init__(self) -> None:
        self.files: list[FileEdit] = []

    @contextmanager
    def editing(self, path: Path, limit: int = MAX_BYTES) -> Iterator[FileEdit]:
        """Yield the file's draft, whose text may be set. A ValueError raised inside is reported as this file's."""
        with _blaming(partial(_refusal, path)):
            if not (draft := next((each for each in self.files if each.path == path), None)):
                self.files.append(draft := _read(path, limit))
            yield draft

    def copy(self, *, as_read: bool = False) -> "FileEdits":
        """Copy the drafts as they are, or as they were read, to try other edits on."""
        copied = FileEdits()
        copied.files = [replace(draft, text=(draft.original or "") if as_read else draft.text) for draft in self.files]
        return copied

    def save(self) -> list[Path]:
        """Write what changed, the last edited first, and return those paths."""
        changed = [draft for draft in self.files if draft.is_changed]
        for draft in changed:
            _check_writable(draft.path)
        for draft in reversed(changed):
            try:
                _write(draft)
            except OSError as error:
                hint = "Fix that and run the command again."
                raise InvalidError("bad_settings", f"can't write {draft.path}: {error.strerror}", hint) from None
        return [draft.path for draft in changed]


def read_settings(path: Path, *, comments: bool = False, text: str | None = None) -> Table:
    """Read a settings file that is not to be changed, or `text` in its place.

    One that is missing is empty; an InvalidError names a bad one.
    """
    with _blaming(lambda why: InvalidError("bad_settings", f"can't read {path}: {why}")):
        file = _read(path, MAX_STATE_BYTES) if text is None else FileEdit(path, None, text.removeprefix("\ufeff"))
        return file.parsed(comments=comments)


@dataclass(frozen=True)
class TextPatch:
    """The changes that turn one text into another. It holds only what differs, since settings may hold secrets."""

    digest: str  # of the text that it applies to
    changes: list[tuple[int, int, str]]  # a range of that text's pieces, and what takes their place

    @classmethod
    def between(cls, text: str, wanted: str) -> "TextPatch":
        old, new = _pieces(text), _pieces(wanted)
        # The ends that agree are left out first: the matcher would be slow on a long history.
        head = _agreeing(old, new)
        tail = _agreeing(old[head:][::-1], new[head:][::-1])
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        changes = [
            (head + start, head + end, "".join(new[new_start:new_end]))
            for step, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes()
            if step != "equal"
        ]
        return cls(_digest(text), changes)

    def apply(self, text: str) -> str:
        """Change the text that this was made for. Any other comes back as it is."""
        if _digest(text) != self.digest:
            return text
        pieces = _pieces(text)
        for start, end, new in reversed(self.changes):
            pieces[start:end] = [new]
        return "".join(pieces)


def _pieces(text: str) -> list[str]:
    return re.findall(r'"[^"\n]*"|\w+|\s+|.', text)  # not lines: JSON may be all on one


def _agreeing(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def _blaming(refusal: Callable[[str], InvalidError]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise refusal(str(error.strerror)) from None
    except RecursionError:
        raise refusal("it is nested too deeply") from None
    except ValueError as error:
        raise refusal(str(error)) from None


def _refusal(path: Path, why: str) -> InvalidError:
    return InvalidError("bad_settings", f"can't edit {path}: {why}", "Nothing was changed. Fix it and try again.")


def _read(path: Path, limit: int) -> FileEdit:
    try:
        status = path.stat()
    except FileNotFoundError:
        return FileEdit(path, None, "")
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a regular file")
    if status.st_size > limit:
        raise ValueError(f"it has {status.st_size:,} bytes; the limit is {limit:,}")
    data = path.read_bytes()
    if b"\0" in data:
        raise ValueError("it is binary or UTF-16, and must be UTF-8")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8") from None
    return FileEdit(path, text, text, has_bom=data.startswith(codecs.BOM_UTF8))


def _check_writable(path: Path) -> None:
    target = path.resolve()
    for place in (target, next(folder for folder in target.parents if folder.exists())):
        if place.exists() and not os.access(place, os.W_OK):
            raise _refusal(path, f"{place} is read-only")


def _write(draft: FileEdit) -> None:
    target = draft.path.resolve()  # a link into a dotfiles repository stays a link
    if draft.discard:
        target.unlink()
        return
    mode = 0o600 if draft.original is None else stat.S_IMODE(target.stat().st_mode)
    write_whole(target, "\ufeff" * draft.has_bom + draft.text, mode=mode)
    target.chmod(mode)


def with_block(text: str, block: str) -> str:
    """Put workboard's marked block in a Markdown file, in place of the earlier one or else at the end."""
    newline = newline_of(text)
    marked = f"{BEGIN}\n{block.strip()}\n{END}".replace("\n", newline)
    if around := _around_block(text):
        return marked.join(around)
    return (text and text + newline) + marked + newline


def without_block(text: str) -> str:
    if not (around := _around_block(text)):
        return text
    newline = newline_of(text)
    before, after = around[0], around[1].removeprefix(newline)
    # Take back the newline that set the block apart, unless the user's lines would then run together.
    return (before if after and not before.endswith(2 * newline) else before.removesuffix(newline)) + after


def _around_block(text: str) -> tuple[str, str] | None:
    if BEGIN not in text and END not in text:
        return None
    if text.count(BEGIN) != 1 or text.count(END) != 1 or text.index(END) < text.index(BEGIN):
        raise ValueError(f"it must have one `{BEGIN}` and then one `{END}`, or neither")
    return text.partition(BEGIN)[0], text.partition(END)[2]
