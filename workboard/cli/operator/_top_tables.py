"""What `top` shows, as tables for both a pipe and the live screen. Bad news comes first in each, as it may be cut."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from workboard.board.dashboards import LiveLease, NeedKind
from workboard.cli.output import Shown, Styled, Table
from workboard.core.budget import Account, BudgetState
from workboard.core.pressure import Level
from workboard.core.units import format_duration
from workboard.workflows.dashboard.overview import Overview

_STYLES = {
    **dict.fromkeys(("busy", "ok", "normal"), "green"),
    **dict.fromkeys(("typed", "unknown", "stale", "loaded"), "yellow"),
    **dict.fromkeys(("prompt", "exited", "low", "critical"), "bold red"),
    "idle": "cyan",
    "absent": "dim",
}
_NEED_STYLES = {NeedKind.PROMPT: "bold red", NeedKind.STALL: "yellow"}


class Part(NamedTuple):
    heading: Styled
    table: Table


def printed(overview: Overview) -> Iterator[Shown]:
    for place, part in enumerate(each(overview) for each in (needs, seats, queues, budgets, memory)):
        yield from ("", part.heading) if place else (part.heading,)
        if part.table.rows:
            yield part.table
    yield from (Styled(f"warning: {problem}", "yellow") for problem in overview.problems)


def needs(overview: Overview) -> Part:
    lines = [
        (
            Styled(need.kind.replace("_", " "), _NEED_STYLES.get(need.kind, "magenta")),
            need.row,
            need.seat,
            _age(need.since, overview.now),
            need.title,
        )
        for need in overview.needs
    ]
    if lines:
        heading = Styled(f"Needs you: {len(lines)}{' or more' if overview.more_needs else ''}", "bold red")
    elif overview.read_at:
        heading = Styled("Nothing needs you", "bold green")
    else:
        heading = Styled("Reading the terminals…", "bold dim")
    return Part(heading, Table(("NEED", "ROW", "SEAT", "FOR", "WHAT"), lines, wide="WHAT"))


def seats(overview: Overview) -> Part:
    lines: list[tuple[object, ...]] = []
    for seat in overview.seats:
        state = _state(seat.state) if seat.state else None
        for lease in seat.leases:
            name = f"{seat.seat}/{lease.unit}" if lease.unit else seat.seat
            lines.append((name, state, ",".join(map(str, lease.rows)), _countdown(lease, overview.now), lease.title))
        if seat.state and not seat.leases:
            lines.append((seat.seat, state, None, None, Styled(seat.reason or "", "dim")))
    counts = Counter(seat.state for seat in overview.seats if seat.state)
    summary = ", ".join(f"{count} {state}" for state, count in counts.most_common()) or "none in the roster"
    return Part(Styled(f"Seats: {summary}", "bold"), Table(("SEAT", "STATE", "ROW", "LEASE", "WORK"), lines, "WORK"))


def queues(overview: Overview) -> Part:
    busiest = sorted(overview.queues, key=lambda q: (q.held + q.in_review, q.ready), reverse=True)
    lines = [(q.repo, q.inbox, q.ready, q.held, q.in_review, q.blocked, q.done) for q in busiest]
    ready, in_review = sum(q.ready for q in busiest), sum(q.in_review for q in busiest)
    heading = Styled(f"Queues: {ready:,} ready, {in_review:,} in review", "bold")
    return Part(heading, Table(("REPO", "INBOX", "READY", "HELD", "REVIEW", "BLOCKED", "DONE"), lines))


def budgets(overview: Overview) -> Part:
    lines = [
        (
            Account(each.vendor, each.account),
            _state(each.state),
            _percent(each.left_percent),
            _age(each.data_at, overview.now),
        )
        for each in sorted(overview.budgets, key=lambda each: each.state is BudgetState.OK)
    ]
    return Part(
        Styled("Budgets" if lines else "Budgets: none read", "bold"), Table(("VENDOR", "STATE", "LEFT", "AGE"), lines)
    )


def memory(overview: Overview) -> Part:
    lines = [
        (
            machine.host or "here",
            _state(machine.pressure.level),
            _percent(machine.pressure.available_percent),
            sum(job.frozen_at is not None for job in machine.jobs),
        )
        for machine in sorted(overview.machines, key=lambda machine: machine.pressure.level is Level.NORMAL)
    ]
    return Part(
        Styled("Memory" if lines else "Memory: not read", "bold"), Table(("HOST", "STATE", "FREE", "FROZEN"), lines)
    )


def _state(word: str) -> Styled:
    return Styled(word, _STYLES[word])


def _percent(value: float | None) -> str | None:
    return None if value is None else f"{value:.0f}%"


def _age(since: datetime | None, now: datetime) -> str | None:
    return format_duration(now - since) if since else None


def _countdown(lease: LiveLease, now: datetime) -> Styled:
    minutes, seconds = divmod(max(0, int((lease.expires_at - now).total_seconds())), 60)
    return Styled(f"{minutes // 60}:{minutes % 60:02}:{seconds:02}", "red" if lease.overdue(now) else "")
