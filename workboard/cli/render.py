"""Rows and leases, for a reader."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from workboard.cli.output import Shown, Styled, Table
from workboard.core.leases import Attempt, Lease, name_rows
from workboard.core.rows import FullRow, Row, State
from workboard.core.units import format_duration, to_minute

if TYPE_CHECKING:
    from workboard.core.history import HistoryLine

_STATE_STYLES = {
    State.INBOX: "dim",
    State.READY: "green",
    State.IN_REVIEW: "magenta",
    State.DONE: "blue",
    State.BLOCKED: "red",
    State.CANCELLED: "dim",
}


def row_line(row: Row) -> str:
    return f"row {row.id} is {row.state}: {row.title}"


def row_table(rows: Sequence[Row]) -> Table:
    def cells(row: Row) -> tuple[object, ...]:
        waiting = row.state == State.READY and row.waiting_for
        title = f"{row.title} (waits for {', '.join(map(str, row.waiting_for))})" if waiting else row.title
        return row.id, Styled(row.state, _STATE_STYLES[row.state]), row.priority, row.kind, row.repo, row.holder, title

    return Table(("ID", "STATE", "P", "KIND", "REPO", "HOLDER", "TITLE"), [cells(row) for row in rows], wide="TITLE")


def lease_line(lease: Lease) -> str:
    unit = f" as unit {lease.unit}" if lease.unit else ""
    return f"{lease.seat} holds {name_rows(lease.rows)}{unit} for {format_duration(lease.left)} (fence {lease.fence})"


def lease_lines(lease: Lease, notices: Sequence[str] = ()) -> list[str]:
    place = [f"worktree: {lease.worktree}", f"branch: {lease.branch}"] if lease.worktree else []
    return [lease_line(lease), *place, *(f"note: {notice}" for notice in notices)]


def full_row(row: FullRow) -> Iterator[Shown]:
    yield Styled(f"row {row.id}: {row.title}", "bold")
    summary = (row.state, row.kind, f"priority {row.priority}", row.repo, f"revision {row.revision}")
    yield Styled(", ".join(filter(None, summary)), _STATE_STYLES[row.state])
    facts = {
        "reason": row.reason,
        "labels": ", ".join(row.labels),
        "paths": ", ".join(row.paths),
        "shared": row.shared and "changes shared code, so it runs alone",
        "not before": row.not_before and to_minute(row.not_before),
        "parent": row.parent,
        "children": ", ".join(map(str, row.children)),
        "holds back": ", ".join(map(str, row.before)),
        "links": ", ".join(f"{link.kind} {link.target_id or link.target}" for link in row.links),
        "source": row.source_id,
        "change": row.change and f"{row.change.id}, of {name_rows(row.change.rows)}",
        "review rows": row.change and ", ".join(map(str, row.change.review_rows)),
        "pull request": row.pr_url,
        "pushed": row.head_commit and row.head_commit + (f" on {row.branch}" if row.branch else ""),
        "evidence": row.evidence,
        "used": str(row.usage),
        "brief check waived": row.brief_waiver,
    }
    yield from (f"{name}: {value}" for name, value in facts.items() if value)
    if row.lease:
        yield from lease_lines(row.lease)
    yield f"\n{row.body.strip() or '(no brief yet)'}"
    sections = {
        "Comes after": [row_line(other) for other in row.dependencies],
        "Notes": [f"{to_minute(note.at)} {note.author or '-'}: {note.text}" for note in row.notes],
        "Earlier attempts": [_attempt_line(attempt) for attempt in row.attempts],
    }
    for heading, lines in sections.items():
        if lines:
            yield Styled(f"\n{heading}", "bold")
            yield from ("- " + line.replace("\n", "\n  ") for line in lines)


def history(lines: Sequence["HistoryLine"]) -> Iterator[Shown]:
    yield Styled("\nHistory", "bold")
    for line in lines:
        yield f"- {to_minute(line.at)} {line.who} {line.what}" + (f"\n  {line.detail}" if line.detail else "")


def _attempt_line(attempt: Attempt) -> str:
    ended = attempt.outcome + (f" to {attempt.left_in}" if attempt.left_in else "")
    why = f": {attempt.reason}" if attempt.reason else ""
    where = f"\n{attempt.worktree} on {attempt.machine}, branch {attempt.branch}" if attempt.worktree else ""
    return f"{to_minute(attempt.ended_at)} {attempt.seat}, {ended}{why}{where}"
