"""One vocabulary for what agent programs write down: their transcripts, and their output when run headless.

Both are JSON objects, one after another. Each program's `transcript.py` subclasses `TranscriptFormat` to translate one
object at a time. An object may have any shape, so they are taken apart with `match` and the helpers here.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from workboard.core.usage import EntryKind, Usage

MAX_RECORD = 16 * 2**20  # bytes; a longer one is passed over
_MAX_COUNT = 10**12

Record = dict[str, Any]


class ModelRequest(NamedTuple):
    """What one request to the model used. It may be written many times under one `id`, and counts once."""

    id: str
    model: str | None
    usage: Usage


class RunningCost(NamedTuple):
    """The dollars that the whole conversation has cost so far."""

    usd: float


class RunTotals(NamedTuple):
    """A headless run's own account of a conversation, by model; "" if it names none. The last one counts."""

    conversation: str | None  # None if an earlier object named it
    models: Mapping[str, Usage]
    includes_earlier_runs: bool = False  # of a conversation that was resumed


class Speech(NamedTuple):
    """Something said or run. Of those with one `id`, only the first counts."""

    kind: EntryKind
    text: str
    id: str | None = None
    subagent: bool = False  # for a program that gives its subagents no transcripts of their own


class TranscriptFormat:
    """How to read one program's transcripts and headless output. The defaults find nothing."""

    def usage(self, record: Record) -> Iterable[ModelRequest | RunningCost | RunTotals]:
        return ()

    def speech(self, record: Record) -> Iterable[Speech]:
        return ()

    def subagents(self, transcript: Path, since: float) -> Iterable[Path]:
        """Find the transcripts of a conversation's subagents. Those not written to `since` then may be left out."""
        return ()

    def conversation(self, record: Record) -> str | None:
        """Read the conversation's id from headless output, if this object gives it."""
        return None

    def transcript(self, config_folder: Path, conversation: str) -> Path | None:
        """Find the transcript of a headless conversation, which may have run no hook to name it."""
        return None


class Piece(NamedTuple):
    """The bytes of a file from `start` to `end`: one JSON object, or else a line of `text`."""

    start: int
    end: int
    record: Record | None
    text: str = ""


def read_pieces(path: Path, offset: int = 0) -> Iterator[Piece]:
    """Read a file from `offset` on. It stops before an object that is still being written."""
    with path.open("rb") as file:
        file.seek(offset)
        while line := file.readline(MAX_RECORD):
            if line.rstrip() == b"{":
                line += _indented_rest(file)
            whole = line.endswith(b"\n") or _skip_line(file)
            start, offset = offset, file.tell()
            records = _records(line)
            if not (records or whole) and line.startswith((b"{", b"[{")):
                return
            yield from (Piece(start, offset, record) for record in records)
            if not records:
                yield Piece(start, offset, None, line.decode(errors="replace").rstrip())


def _indented_rest(file: BinaryIO) -> bytes:
    """Read the rest of an object that is printed over many lines. If it has no end yet, leave the last newline off."""
    rest = bytearray()
    while len(rest) < MAX_RECORD and (line := file.readline(MAX_RECORD)):
        if not line.startswith((b" ", b"\t", b"}")):
            file.seek(-len(line), 1)
            return bytes(rest)
        rest += line
        if line.startswith(b"}"):
            return bytes(rest)
    return bytes(rest.rstrip() or b" ")


def _skip_line(file: BinaryIO) -> bool:
    """Go to the next line, and say whether there is one."""
    while part := file.readline(MAX_RECORD):
        if part.endswith(b"\n"):
            return True
    return False


def _records(line: bytes) -> list[Record]:
    try:  # not msgspec, which refuses the half of a surrogate pair that JavaScript leaves where it cuts text
        value = json.loads(line.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return []
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def written_at(record: Record) -> float | None:
    """Read an object's time, in seconds since 1970."""
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        return datetime.fromisoformat(record["timestamp"]).timestamp()
    return None


def count(table: object, *keys: str) -> int | None:
    """Add up the token counts under these keys. None if there is no plausible one."""
    given = [table.get(key) for key in keys] if isinstance(table, dict) else []
    counts = [value for value in given if type(value) is int and 0 <= value < _MAX_COUNT]
    return sum(counts) if counts else None


def dollars(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e9 else None


def less_cached(prompt: int | None, cached: int | None, output: int | None) -> Usage:
    """Make a `Usage` of counts whose `prompt` includes the cached tokens."""
    return Usage(prompt, cached, output) - Usage(cached)


def name(value: object) -> str | None:
    return value[:100] if isinstance(value, str) and value else None


def objects(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    """Join the text of a message, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in objects(content) if isinstance(part.get("text"), str))


def tool_call(tool: object, arguments: object) -> str:
    """Put a tool call in words: a shell command as it is, and any other as the tool and its arguments."""
    match arguments:
        case {"command": str(command)} | {"cmd": str(command)}:
            return command
        case dict():
            return " ".join([str(tool), *(f"{key}={value}" for key, value in arguments.items())])
    return f"{tool} {arguments or ''}"
