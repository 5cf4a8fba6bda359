"""What a seat needs after a clear, at a size that does not grow with the board."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workboard.board import inbox, leases, recall
from workboard.board.inbox import Inbox
from workboard.board.recall import Memories, Memory, PlannedRow, SeatWork
from workboard.core import text
from workboard.core.leases import Lease
from workboard.core.units import format_duration
from workboard.workflows.work import lease_notes
from workboard.workflows.work.next_step import HOW_TO_RELEASE
from workboard.workflows.work.session import Session

_MOST_READ = 60
_RULES = (
    "Work only in your lease's worktree. `work-task show ID` has the brief and the notes.",
    "Exit 1 is a refusal: read it, don't force it. Exit 4 means the lease is lost: stop work on that row.",
    "`work-task extend` renews a lease. An expired one is taken again, and its files are kept.",
    f"End with a release, as a command of its own. {HOW_TO_RELEASE}",
    "Only the operator can decide? `work-task ask TEXT`. Never disable commit signing or a check to get past it.",
    'Before a clear: `work-task note ID "next: …"` on open work, `work-task remember TEXT` for the rest,'
    " then `work-task campaign --check`.",
)


class SizeLimit(NamedTuple):
    words: int
    characters: int


# With the rules and the headings these stay under 1,500 words, and under the 10,000 characters that some agents
# take whole from a hook.
_WORK, _INBOX, _MEMORIES = SizeLimit(420, 3_600), SizeLimit(200, 1_500), SizeLimit(480, 3_200)


class Primer(NamedTuple):
    """What `prime` answers. `text` is all of it. `lease` is the seat's oldest, since a lead has several."""

    seat: str | None
    lease: Lease | None
    unread: int
    text: str


def prime(session: Session) -> Primer:
    """Describe the seat, its work and the rules. The inbox stays unread. Without a seat: the board and the rules."""
    seat = session.actor
    found = recall.seat_work(session.board, seat, _MOST_READ)
    held = leases.live(session.board, seat) if seat else []
    if seat and len(held) == 1 and lease_notes.kept_notices(session.settings.home, seat, held[0].fence) is not None:
        # Its conversation was launched for this lease, and has no use for the seat's earlier rows.
        own = tuple(row for row in found.rows if row.id in held[0].rows)
        found = found._replace(rows=own, total=len(own), lapsed=())
    mail = inbox.peek(session.board, seat, _MOST_READ) if seat else Inbox((), 0)
    saved = recall.memories(session.board, seat, _MOST_READ)

    work = [*_rows_in_flight(session, found, held), *_expired_leases(found)]
    messages = [f"{each.sender or each.kind}: {_clipped(each.text, 60)}" for each in reversed(mail.messages)]
    remembered = [f"[{each.id}] {_clipped(each.text, 400)}" for each in saved.memories]
    in_all = found.total + len(found.lapsed)
    lines = [
        _identity(session, seat),
        _board(found),
        *(["You hold no lease. To find work: work-task ls --free"] if seat and not held else []),
        *_section("Your work", work, in_all, _WORK, "workboard fleet status"),
        *_section("Unread, newest first (work-task inbox)", messages, mail.unread, _INBOX, "work-task inbox"),
        *_section("Remembered (work-task remember)", remembered, saved.total, _MEMORIES, "work-task remember"),
        "\nRules:",
        *(f"- {rule}" for rule in _RULES),
    ]
    return Primer(seat, held[0] if held else None, mail.unread, "\n".join(lines))


def remember(session: Session, words: str, *, everyone: bool = False) -> Memory:
    words = text.filled("memory", words.strip(), text.MAX_NOTE)
    return recall.remember(session.board, session.seat.name, words, everyone=everyone)


def forget(session: Session, memory: int) -> Memory:
    return recall.forget(session.board, session.seat.name, memory)


def memories(session: Session) -> Memories:
    return recall.memories(session.board, session.actor)


def _identity(session: Session, name: str | None) -> str:
    if name is None:
        return "This is a workboard. You have no seat: to act, add --as NAME."
    seat = session.seat
    traits = ", ".join(filter(None, (seat.vendor, seat.model, seat.effort, seat.host and f"on {seat.host}")))
    return f"You are seat {name} ({_clipped(traits, 12)}) on a workboard."


def _board(found: SeatWork) -> str:
    counts = [f"{found.counts.get(state, 0)} {state}" for state in ("inbox", "ready", "in_review", "blocked")]
    pointers = [
        f" Open {what}: {count} ({command})."
        for what, count, command in (
            ("campaigns", found.campaigns, "work-task campaign"),
            ("questions", found.questions, "work-task ls --kind question"),
        )
        if count
    ]
    return f"Board: {', '.join(counts)}." + "".join(pointers)


def _rows_in_flight(session: Session, found: SeatWork, held: Sequence[Lease]) -> Iterator[str]:
    lease_of = {row: lease for lease in held for row in lease.rows}
    for row in found.rows:
        lines = [f"row {row.id}, {row.state}, phase {found.phases[row.id]}: {_clipped(row.title, 20)}"]
        if lease := lease_of.get(row.id):
            lines += _lease_lines(session, lease)
        yield "\n  ".join([*lines, *_what_follows(row)])


def _lease_lines(session: Session, lease: Lease) -> Iterator[str]:
    unit = f"unit {_clipped(lease.unit, 5)}, " if lease.unit else ""
    yield f"lease: {unit}fence {lease.fence}, {format_duration(lease.left)} left"
    if lease.worktree:
        yield text.inert(f"worktree: {lease.worktree} (branch {lease.branch})")
    if lease.instance.token != session.instance.token:
        yield "Another process in this seat took it. If that one has died: work-task resume"


def _what_follows(row: PlannedRow) -> Iterator[str]:
    if row.questions:
        yield f"waits for the answer to question {row.questions[0]}, which comes to your inbox"
    if row.next_step:
        yield f"next: {_clipped(row.next_step, 50)}"


def _expired_leases(found: SeatWork) -> Iterator[str]:
    for row, unit, worktree in found.lapsed:
        files = f" Your files are in {worktree}." if worktree else ""
        again = f"work-task take {row}" + (f" --unit {_clipped(unit, 5)}" if unit else "")
        yield text.inert(f"row {row}: your lease expired.{files} To go on: {again}")


def _section(heading: str, items: Sequence[str], total: int, room: SizeLimit, rest: str) -> list[str]:
    """List as many of the items as fit, and count the others."""
    lines = []
    for item in items:
        line = f"- {item}"
        room = SizeLimit(room.words - len(line.split()), room.characters - len(line) - 1)
        if min(room) < 0:
            break
        lines.append(line)
    if total > len(lines):
        lines.append(f"- and {total - len(lines)} more: {rest}")
    return [f"\n{heading}:", *lines] if lines else []


def _clipped(words: str, most: int) -> str:
    """Cut text to one line of `most` words, so that none of a user's can pass for a part of the primer."""
    whole = text.inert(text.one_line(words))
    kept = " ".join(whole.split()[:most])[: 7 * most + 40]
    return kept if kept == whole else f"{kept}…"
