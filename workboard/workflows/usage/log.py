"""`work-task log`: what was said and run in each attempt at a row, read on the machine where it was made."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

from workboard.board import usage as board_usage
from workboard.core.text import masked_text, secrets_in, uncoloured
from workboard.core.usage import AttemptLog, EntryKind, LogEntry, RowLog
from workboard.vendors.transcripts import Speech
from workboard.workflows.machines.calls import Failure, Operation, run_here, run_on_seats
from workboard.workflows.usage import conversation as conversations
from workboard.workflows.usage.collect import collect
from workboard.workflows.usage.conversation import Conversation, Source
from workboard.workflows.usage.marks import size_of
from workboard.workflows.work.session import Session

DEFAULT_ENTRIES = 200  # an attempt
MAX_ENTRIES = 5_000
MAX_TEXT = 2_000  # characters of an entry
MAX_OUTPUT = 600
FIRST_FEW = 10  # entries that are kept from the start of a long attempt, where it was told what to do

_MAX_ATTEMPTS = 50  # whose entries are read: the latest


@dataclass(frozen=True)
class LogOrder:
    seat: str
    row: int
    most: int


class _Line(NamedTuple):
    at: float
    speech: Speech
    subagent: bool


def read_log(session: Session, row: int, most: int = DEFAULT_ENTRIES) -> RowLog:
    """Read up to `most` entries of each attempt. An attempt that can't be read says why, and the others are shown."""
    attempts = [attempt for attempt, _ in board_usage.attempts(session.board, row)]
    orders = [LogOrder(seat, row, most) for seat in dict.fromkeys(attempt.seat for attempt in attempts)]
    known = [order for order in orders if order.seat in session.roster.seats]
    former = [order for order in orders if order not in known]  # its files may still be here
    results = run_on_seats(session, READ_LOG, known) + run_here(session, READ_LOG, former)
    read = {attempt.fence: attempt for found in results if not isinstance(found, Failure) for attempt in found}
    failures = {order.seat: str(found) for order, found in zip(known + former, results, strict=True)}
    return RowLog(row, tuple(read.get(each.fence) or replace(each, problem=failures[each.seat]) for each in attempts))


def _read_here(session: Session, order: LogOrder) -> list[AttemptLog]:
    collect(session, order.seat)
    seat = session.roster.seats.get(order.seat)
    secrets = secrets_in(session.roster.vendor(seat.vendor).env) if seat else []
    attempts = board_usage.attempts(session.board, order.row)
    latest = {attempt.fence for attempt, _ in attempts[-_MAX_ATTEMPTS:]}
    return [
        _with_entries(session, attempt, names, order.most, secrets)
        if attempt.fence in latest
        else replace(attempt, problem=f"only the last {_MAX_ATTEMPTS} attempts are read")
        for attempt, names in attempts
        if attempt.seat == order.seat
    ]


def _with_entries(
    session: Session, attempt: AttemptLog, names: Sequence[str], most: int, secrets: Sequence[str]
) -> AttemptLog:
    found = [conversations.load(session.settings.home, attempt.seat, name) for name in names]
    lines: list[_Line] = []
    total = 0
    for conversation in filter(None, found):
        seen: set[str] = set()
        for path in _files_to_read(conversation):
            kept, count = _ends(_lines(conversation, path, attempt.started_at, seen), most)
            lines += kept
            total += count
    kept, _ = _ends(sorted(lines, key=lambda line: line.at), most)
    entries = tuple(_entry(line, secrets) for line in kept)
    return replace(attempt, entries=entries, omitted=total - len(kept), problem=None if kept else _why_none(found))


def _files_to_read(conversation: Conversation) -> list[str]:
    """A run's output repeats its transcript, so it is read only for want of one."""
    there = [path for path in conversation.sources if size_of(path)]
    return [path for path in there if path != conversation.run] or there


def _lines(conversation: Conversation, path: str, granted_at: datetime, seen: set[str]) -> Iterator[_Line]:
    formats, owner, subagent = conversation.formats(), conversation.ownership(), conversation.sources[path].subagent
    last = None
    for at, piece in conversation.dated(path, Source(subagent)):
        if piece.record:
            said = [speech for each in formats for speech in each.speech(piece.record)]
        else:
            said = [Speech(EntryKind.OUTPUT, piece.text)] if path == conversation.run else []
        for speech in said:
            if not speech.text.strip() or speech.id in seen:
                continue
            seen.update([speech.id] if speech.id else [])
            # A turn's last words are often written again with its result.
            is_echo, last = speech.kind is EntryKind.SAID and speech.text == last, speech.text
            if not is_echo and (lease := owner(at)) and lease.granted_at == granted_at:
                yield _Line(at, speech._replace(text=speech.text.strip()[: 8 * MAX_TEXT]), subagent or speech.subagent)


def _ends(lines: Iterable[_Line], most: int) -> tuple[list[_Line], int]:
    """Keep the first few lines and the last, `most` in all, and count them all."""
    first: list[_Line] = []
    last: deque[_Line] = deque(maxlen=max(0, most - FIRST_FEW))
    count = 0
    for line in lines:
        count += 1
        (first if len(first) < min(most, FIRST_FEW) else last).append(line)
    return [*first, *last], count


def _entry(line: _Line, secrets: Sequence[str]) -> LogEntry:
    kind, text = line.speech.kind, line.speech.text
    shown = masked_text(uncoloured(text), MAX_OUTPUT if kind is EntryKind.OUTPUT else MAX_TEXT, secrets)
    return LogEntry(datetime.fromtimestamp(line.at, UTC) if 0 < line.at < 2**33 else None, kind, shown, line.subagent)


def _why_none(found: Sequence[Conversation | None]) -> str:
    if not found:
        return "no transcript is known: that takes the hooks of `workboard setup`, or a runner"
    if gone := [path for each in found if each for path in each.sources if size_of(path) is None]:
        return f"its transcript is gone: {masked_text(gone[0], MAX_TEXT)}"
    return "its transcript has nothing to show" if all(found) else "the seat's machine has no record of its transcript"


READ_LOG = Operation("log", LogOrder, list[AttemptLog], _read_here)
