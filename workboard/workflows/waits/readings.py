"""Taking a round of the readings that the waits are judged by, and storing it on the board.

They are what the board can't see: terminals, processes, meters, memory, commits and the forge.
They are slow, and any may fail.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from workboard.adapters.host.processes import machine_name
from workboard.board import fleet, reviews
from workboard.board import waits as board_waits
from workboard.board.waits import MOST_QUIET, Finding, ReadingKind, ReadingPlan, Round
from workboard.core import state
from workboard.core.budget import Account, Budget, BudgetState
from workboard.core.dispatches import SeatState
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.fleet import LedgerEntry
from workboard.core.forge import ItemState
from workboard.core.roster.model import Roster, Seat
from workboard.core.text import storable
from workboard.core.waits import Reason
from workboard.workflows.fleet import status
from workboard.workflows.limits import budget, host, machines, rests
from workboard.workflows.limits.machines import Machine
from workboard.workflows.machines.calls import Failure, run_on_seats
from workboard.workflows.review import readiness, submissions, verdicts
from workboard.workflows.usage.remote import collect_from
from workboard.workflows.waits.terminals import READ_SEAT, SeatReading, WatchOrder
from workboard.workflows.work.liveness import Symptom
from workboard.workflows.work.progress import Stalls
from workboard.workflows.work.session import Session

Value = TypeVar("Value")


@dataclass(frozen=True)
class FleetReadings:
    """One round. `problems` say what could not be read, and why. `unstored` is the round, if it is not on the board."""

    at: datetime | None = None
    terminals: Mapping[str, SeatReading] = field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    machines: tuple[Machine, ...] = ()
    problems: tuple[str, ...] = ()
    unstored: Round | None = None
    seats_read: frozenset[str] = frozenset()


def refresh_if_old(session: Session, max_age: timedelta) -> FleetReadings | None:
    """Refresh, unless the board has a round that is younger than `max_age`."""
    last = board_waits.last_round(session.board)
    return None if last.read_at and last.now - last.read_at < max_age else refresh(session)


def refresh(session: Session, *, seats: Collection[str] | None = None, stalls: Stalls | None = None) -> FleetReadings:
    """Read the `seats`, or all, with their machines, and store the findings if this caller may.

    A caller that goes on refreshing keeps its `stalls`. A round of some seats reads commits only if it is given them.
    """
    plan = board_waits.reading_plan(session.board)
    held = fleet.ledger(session.board, held=True)
    among = None if seats is None else [session.roster.seat(name) for name in seats]
    problems: list[str] = []

    def attempt(what: str, reading: Callable[[], Value]) -> Value | None:
        try:
            return reading()
        except WorkboardError as error:
            problems.append(f"{what} not read: {error.message}")
            return None

    by_seat = attempt("terminals", lambda: _read_seats(session, among, held, plan))
    if by_seat and _is_operators_view(session):
        attempt("limits", lambda: _rest_accounts(session, by_seat, plan))
        # Their turns were cut short, perhaps with no hook to have their usage counted.
        cut_short = [name for name, at in by_seat.items() if isinstance(at, SeatReading) and (at.ended or at.limit)]
        attempt("usage", lambda: collect_from(session, cut_short))
    # A read-only login can't share this machine's meters, but can still read what others have shared.
    shared = attempt("meters", lambda: _share_meters(session, among, problems))
    budgets = (attempt("budgets", lambda: budget.read(session).vendors) if shared is None else shared) or ()
    memory = attempt("memory", lambda: machines.statuses(session, among)) or []

    findings = list(_commits(session, plan, stalls or Stalls())) if stalls or seats is None else []
    for name, found in (by_seat or {}).items():
        findings += [_terminal(name, found, plan.now), _admission(session.roster.seat(name), budgets, memory)]
    if by_seat:
        findings += attempt("worktrees", lambda: list(_holders(session, held, by_seat))) or ()
    reader = storable(f"{machine_name()} {session.settings.home} {session.settings.tmux_socket or ''}")
    taken = Round(plan.now, reader, [replace(each, detail=storable(each.detail)) for each in findings])
    stored = by_seat is not None and _is_operators_view(session) and _store(session, taken)
    if stored and seats is None:
        for row in plan.approved:
            attempt(f"the forge, for row {row},", partial(_observe_change, session, row))

    read = {name: found for name, found in (by_seat or {}).items() if isinstance(found, SeatReading)}
    terminals = {
        name: read.get(name) or SeatReading(SeatState.UNKNOWN, str(why)) for name, why in (by_seat or {}).items()
    }
    return FleetReadings(
        plan.now, terminals, budgets, tuple(memory), tuple(problems), None if stored else taken, frozenset(read)
    )


def sees_the_fleet(session: Session) -> bool:
    """Whether this machine can read the seats. On a seat's host, the roster's copy calls the wrong machine "here"."""
    return session.settings.roster_path != state.dispatcher_roster(session.settings.home) and bool(host.roster(session))


def _is_operators_view(session: Session) -> bool:
    """An agent may run in a sandbox that hides terminals and processes, so what it finds stays its own."""
    seat = session.roster.seats.get(session.settings.seat or "")
    return seat is None or seat.is_human or not session.settings.instance


def _store(session: Session, taken: Round) -> bool:
    try:
        board_waits.record(session.board, taken)
    except InvalidError as error:
        if error.code != "not_allowed":
            raise
        return False
    return True


def _read_seats(
    session: Session, among: Sequence[Seat] | None, held: Sequence[LedgerEntry], plan: ReadingPlan
) -> dict[str, SeatReading | Failure]:
    names = [seat.name for seat in (session.roster.seats.values() if among is None else among) if not seat.is_human]
    if not sees_the_fleet(session):
        raise InvalidError("not_the_dispatcher", "this machine only hosts seats")
    orders = [
        WatchOrder(name, tuple({_process(each) for each in held if each.seat == name}), name in plan.sent_to)
        for name in names
    ]
    return dict(zip(names, run_on_seats(session, READ_SEAT, orders), strict=True))


def _rest_accounts(session: Session, seats: Mapping[str, SeatReading | Failure], plan: ReadingPlan) -> None:
    for name, found in seats.items():
        if isinstance(found, SeatReading) and found.limit:
            rests.rest(session, name, found.limit, seen_at=plan.now)


def _process(entry: LedgerEntry) -> str:
    return (entry.instance and entry.instance.process) or ""


def _share_meters(session: Session, among: Sequence[Seat] | None, problems: list[str]) -> tuple[Budget, ...]:
    budgets, unread = machines.budgets(session, among)
    problems += (f"meters on {name or 'this machine'} not read: {why}" for name, why in unread.items())
    return budgets.vendors


def _terminal(seat: str, found: SeatReading | Failure, now: datetime) -> Finding:
    if isinstance(found, Failure):
        return Finding(ReadingKind.TERMINAL, seat, "unreadable", str(found))
    if found.limit:
        return Finding(ReadingKind.TERMINAL, seat, Reason.LIMITED, found.limit.words, found.limit.occurrence)
    shown = "background" if found.background else found.state
    return Finding(ReadingKind.TERMINAL, seat, shown, found.reason, found.spell, now - timedelta(seconds=found.age))


def _admission(seat: Seat, budgets: Sequence[Budget], memory: Sequence[Machine]) -> Finding:
    """Say what would keep the seat from starting a row."""
    finding, account = Finding(ReadingKind.ADMISSION, seat.name, "open"), Account.of(seat)
    for spent in (each for each in budgets if (each.vendor, each.account) == account and each.room == 0):
        if spent.rest:
            return replace(finding, state=Reason.QUOTA, detail=f"{account}: {spent.reason}", until=spent.rest.until)
        reserve = spent.reserve_percent or 0
        low = [each for each in spent.windows if each.left_percent is not None and each.left_percent <= reserve]
        reset = max((each.resets_at for each in low if each.resets_at), default=None)
        # Work under way may yet bring a reading. With none, and no reset to come, only a person can.
        if spent.state is BudgetState.LOW or reset or spent.on_its_way:
            return replace(finding, state=Reason.QUOTA, detail=f"{account}: {spent.reason}", until=reset)
        return replace(finding, state=Reason.NO_BUDGET, detail=f"{account}: {spent.reason}. {spent.hint}")
    for machine in (each for each in memory if each.host == seat.host):
        if refusal := machine.pressure.refusal(seat.host or "this machine"):
            return replace(finding, state=Reason.HOST, detail=refusal.message)
    for pace in (each.pace for each in budgets if (each.vendor, each.account) == account and each.pace):
        return replace(finding, state=Reason.PACE, detail=f"{account}: {pace.reason}", until=pace.until)
    return finding


def _holders(
    session: Session, held: Sequence[LedgerEntry], seats: Mapping[str, SeatReading | Failure]
) -> Iterator[Finding]:
    """Judge each agent's row as `fleet status` does, reading only the worktrees that could make a difference."""
    readable = [(entry, found) for entry in held if isinstance(found := seats.get(entry.seat or ""), SeatReading)]
    due = [entry for entry, _ in readable if _may_be_silent(entry, session.roster)]
    silent = {unit.row: unit for unit in status.examine(session, due, with_pulls=False) if unit.dead}
    for entry, found in readable:
        finding = Finding(ReadingKind.HOLDER, str(entry.row), "alive", token=f"{entry.fence} {_process(entry)}")
        unit = silent.get(entry.row)
        if _process(entry) in found.ended or (unit and Symptom.PROCESS_GONE in unit.symptoms):
            yield replace(finding, state="dead", detail=f"{entry.seat} holds it, and its process has ended")
        else:
            yield replace(finding, state="silent", detail=unit.why or "") if unit else finding


def _may_be_silent(entry: LedgerEntry, roster: Roster) -> bool:
    return max(entry.silent_for, entry.in_phase_for) >= roster.fleet.interval


def _commits(session: Session, plan: ReadingPlan, stalls: Stalls) -> Iterator[Finding]:
    """Judge each quiet row by its commits, and date the round: until that is old, no other row has stalled."""
    stalled = stalls.confirm(session, plan.quiet, plan.now)
    yield Finding(ReadingKind.ROUND, "", "whole" if len(plan.quiet) < MOST_QUIET else "partial")
    for row in plan.quiet:
        found = "moving" if row not in stalled else "stalled" if stalled[row] else "unreadable"
        yield Finding(ReadingKind.COMMITS, str(row), found, since=stalled.get(row))


def _observe_change(session: Session, row: int) -> None:
    """Record what the forge has against a change. Anything that moves a row is left to `reconcile`."""
    (change,) = reviews.changes(session.board, [row])
    with suppress(RefusedError):  # it has left review, or has just been changed
        found = submissions.look_up(session, change)
        if found.pull.state is ItemState.OPEN and found.pull.head == change.head:
            posted = verdicts.posted_verdicts(session, found)
            seen = readiness.observation(session, found, posted, readiness.forge_obstacles(found))
            reviews.observe(session.board, None, change, seen)
