"""A local note of each lease taken on this machine, so that a hook knows what is due without asking the board.

The board alone decides who holds what. A note that can't be written or read costs a renewal and fails nothing.
"""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workboard.core import state
from workboard.core.files import LockBusyError, locked, write_whole
from workboard.core.json_objects import object_or_empty
from workboard.core.settings import Settings

KEPT_PAST_EXPIRY = 24 * 3600
MOST_REMINDERS = 2  # for one lease: some agents would obey a hook for ever


class LeaseNote(NamedTuple):
    fence: int
    rows: Sequence[int]
    instance: str | None
    renew_at: float  # epoch seconds, by this machine's clock
    expires_at: float
    term: float


def read(home: Path, seat: str) -> list[LeaseNote]:
    try:
        entries = json.loads(state.lease_notes(home, seat).read_bytes())
        return [LeaseNote(*(entry[key] for key in LeaseNote._fields)) for entry in entries]
    except (OSError, ValueError, TypeError, KeyError):
        return []


def due(home: Path, seat: str, instance: str | None) -> list[LeaseNote]:
    """List the leases to ask the board about now. With no instance given, those of any process in the seat."""
    return [each for each in read(home, seat) if each.renew_at <= time.time() and instance in (None, each.instance)]


def note(home: Path, seat: str, *, fence: int, rows: Sequence[int], instance: str | None, term: float) -> None:
    """Note a lease that was just granted or extended. Another process's note stays, so that it hears of its loss."""
    now = time.time()
    new = LeaseNote(fence, rows, instance, now + term / 2, now + term, term)

    def stays(old: LeaseNote) -> bool:
        replaced = old.instance == instance and not set(rows).isdisjoint(old.rows)
        return not replaced and old.expires_at > now - KEPT_PAST_EXPIRY

    _change(home, seat, lambda notes: [*filter(stays, notes), new])


def forget(home: Path, seat: str, fence: int) -> None:
    _change(home, seat, lambda notes: [each for each in notes if each.fence != fence])


def make_due(home: Path, seat: str, fence: int, at: float = 0) -> None:
    """Have the seat's hook ask the board about this lease: at its next call, or from `at` on."""
    _change(home, seat, lambda notes: [each._replace(renew_at=at) if each.fence == fence else each for each in notes])


def may_remind(home: Path, seat: str, fence: int) -> bool:
    """Whether the hook may still remind the seat of this lease at the end of a turn."""
    return _reminders(home, seat).get(str(fence), 0) in range(MOST_REMINDERS)


def count_reminder(home: Path, seat: str, fence: int) -> None:
    given = _reminders(home, seat)
    kept = {str(each.fence): given.get(str(each.fence), 0) for each in read(home, seat)}
    write_whole(state.reminders(home, seat), json.dumps(kept | {str(fence): given.get(str(fence), 0) + 1}))


def note_command(settings: Settings) -> None:
    """Note that a seat's agent has run a command, which is the receipt of the line that it was launched with."""
    if settings.seat and settings.instance and "/" not in settings.seat:
        with suppress(OSError):
            state.no_command_flag(settings.home, settings.seat).unlink()


def has_run_command(home: Path, seat: str) -> bool:
    return not state.no_command_flag(home, seat).exists()


def keep_notices(home: Path, seat: str, fence: int, notices: Sequence[str]) -> None:
    """Keep what a launcher's take was told, for the agent's own."""
    write_whole(state.take_notices(home, seat), json.dumps({str(fence): notices}), durable=False)


def kept_notices(home: Path, seat: str, fence: int) -> list[str] | None:
    """Read what a launcher's take was told. None for a lease that no launcher took."""
    try:
        return object_or_empty(state.take_notices(home, seat).read_bytes()).get(str(fence))
    except OSError:
        return None


def _reminders(home: Path, seat: str) -> dict[str, int]:
    path = state.reminders(home, seat)
    return object_or_empty(path.read_bytes() if path.exists() else b"")


def _change(home: Path, seat: str, change: Callable[[list[LeaseNote]], list[LeaseNote]]) -> None:
    path = state.lease_notes(home, seat)
    with suppress(OSError, LockBusyError), locked(path.with_suffix(".lock"), wait=2):
        write_whole(path, json.dumps([each._asdict() for each in change(read(home, seat))]), durable=False)
