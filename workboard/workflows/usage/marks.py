"""Marks: where a seat's turns began and ended in its transcripts. The hook leaves them, so this imports little.

Each is a file of its own until it is collected, so leaving one takes no lock.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workboard.core import state
from workboard.core.json_objects import object_or_empty

START, RESUME, RECEIPT, TURN_END, COST = "start", "resume", "receipt", "turn_end", "cost"
_DAY = 24 * 3600  # no lease has a longer term


class Mark(NamedTuple):
    """A moment in a conversation, when its `transcript` had `size` bytes.

    `run` is the log of the headless run that it is part of. The runner's own marks have no transcript.
    """

    kind: str
    at: float  # epoch seconds, by this machine's clock
    program: str
    transcript: str | None = None
    size: int = 0
    instance: str | None = None
    run: str | None = None
    usd: float | None = None  # what the conversation has cost so far
    fence: int | None = None  # the run's lease
    config_folder: str | None = None  # the run's program's


def leave(home: Path, seat: str, mark: Mark) -> None:
    """Store a mark for the next collection. One that can't be stored costs some usage, and fails nothing."""
    folder = state.usage_marks(home, seat)
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = folder / f"{time.time_ns()}-{os.getpid()}"
        draft.write_text(json.dumps(mark._asdict()))
        draft.replace(draft.with_suffix(".json"))


def leave_at_turn(home: Path, seat: str, kind: str, program: str, transcript: str, instance: str | None) -> None:
    leave(home, seat, Mark(kind, time.time(), program, transcript, size_of(transcript) or 0, instance, _run()))


def leave_cost(home: Path, seat: str, program: str, transcript: str, instance: str | None, usd: float) -> bool:
    """Mark what a conversation has cost, unless that is what it was the last time. Says whether it is news."""
    last, now = state.usage_last_cost(home, seat), json.dumps([transcript, usd])
    with suppress(OSError):
        if last.exists() and last.read_text() == now:
            return False
        leave(home, seat, Mark(COST, time.time(), program, transcript, instance=instance, run=_run(), usd=usd))
        last.write_text(now)
        return True
    return False


def has_worked_lately(home: Path, seat: str) -> bool:
    """Whether the seat has had a lease in the last day. If not, no row wants its old marks, so they are dropped."""
    with suppress(OSError):
        if state.lease_notes(home, seat).stat().st_mtime > time.time() - _DAY:
            return True
    with suppress(OSError):
        for path in state.usage_marks(home, seat).iterdir():
            if path.stat().st_mtime < time.time() - _DAY:
                path.unlink()
    return False


def seats(home: Path) -> set[str]:
    """Name the seats that have left marks on this machine."""
    return {folder.name for folder in state.usage_seats(home).glob("*")}


def uncollected(home: Path, seat: str) -> list[Path]:
    return sorted(state.usage_marks(home, seat).glob("*.json"))


def grown(home: Path, seat: str) -> Iterator[str]:
    """Name the seat's latest conversations whose files are not of the size at which they were last collected."""
    for conversation, sizes in followed(home, seat).items():
        if not isinstance(sizes, dict) or any(size_of(path) != size for path, size in sizes.items()):
            yield conversation


def followed(home: Path, seat: str) -> dict[str, object]:
    """Read the sizes of the files of the seat's latest conversations. Null is one that has yet to reach the board."""
    try:
        return object_or_empty(state.usage_followed(home, seat).read_bytes())
    except OSError:
        return {}


def has_news(home: Path, seat: str) -> bool:
    """Whether a collection could find anything, as far as a look at this machine's files tells."""
    return bool(uncollected(home, seat)) or any(grown(home, seat))


def has_unread(home: Path, seat: str, transcript: str) -> bool:
    """Whether this transcript is new, or it or another that is followed has grown."""
    is_followed = any(isinstance(sizes, dict) and transcript in sizes for sizes in followed(home, seat).values())
    return size_of(transcript) is not None and (not is_followed or any(grown(home, seat)))


def size_of(path: str) -> int | None:
    """None for what is not a plain file: reading a pipe would never end."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            return Path(path).stat().st_size
    return None


def _run() -> str | None:
    brief = os.environ.get("WORKBOARD_BRIEF")
    return str(Path(brief).with_name(state.RUN_LOG)) if brief else None
