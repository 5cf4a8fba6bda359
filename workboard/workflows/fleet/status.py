"""The fleet's status: the ledger, beside what each unit's process, worktree and pull request show."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from workboard.adapters.host.processes import before_reboot, commits_in_progress
from workboard.board import fleet
from workboard.board import leases as board_leases
from workboard.board.fleet import Heartbeat
from workboard.core.answers import HIDDEN
from workboard.core.checks import judge_checks
from workboard.core.errors import WorkboardError
from workboard.core.fleet import LedgerEntry, Phase
from workboard.core.forge import Comment, HostedForge, ItemState
from workboard.core.roster.model import Repo
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats import hook_log
from workboard.workflows.seats.launches import read_launch
from workboard.workflows.work import forges, leases
from workboard.workflows.work.liveness import Liveness, Symptom, read_liveness, real_phase, symptoms
from workboard.workflows.work.session import Session

_AT_ONCE = 4  # GitHub's secondary limits punish a crowd of requests
_OVERDUE = 1.5  # intervals. At one, a lead whose loop runs a little behind the gate lead's would be pinged every time


class PullNews(NamedTuple):
    """What a pull request waits for. `unanswered` has the last comment of each thread that awaits its author."""

    url: str | None
    state: ItemState
    failing_checks: tuple[str, ...]
    unanswered: tuple[Comment, ...]


@dataclass(frozen=True)
class Unit(LedgerEntry):
    """A ledger entry, judged. It is presumed `dead` for its `symptoms`. `unknown` is what could not be read."""

    dead: bool
    symptoms: tuple[Symptom, ...]
    why: str | None
    real_phase: Phase
    pull: PullNews | None
    unknown: tuple[str, ...]
    liveness: Liveness = field(metadata=HIDDEN)


class Tick(NamedTuple):
    """What a tick found. `changed` are the units that differ from the seat's last tick, and `left` are gone."""

    quiet: bool
    heartbeats: tuple[int, ...]
    renewed: tuple[int, ...]
    changed: tuple[Unit, ...]
    left: tuple[int, ...]
    dead: tuple[int, ...]
    pinged: tuple[str, ...]
    unread: int


@dataclass(frozen=True)
class LivenessOrder:
    seat: str


@dataclass(frozen=True)
class SeatLiveness:
    """A reading for each row that the seat holds."""

    of_rows: tuple[Liveness, ...]


def status(session: Session, repo: str | None = None) -> list[Unit]:
    if repo is not None:
        session.roster.repo(repo)
    return examine(session, fleet.ledger(session.board, repo), with_pulls=True)


def tick(session: Session) -> Tick:
    """Write the seat's heartbeats, and see what changed: in its own rows if it leads units, or else in all."""
    seat = session.actor
    # First, so that a slow forge can't make a live lead look dead.
    heartbeat = fleet.heartbeat(session.board, leases.claimant(session)) if seat else Heartbeat()
    for lease in heartbeat.renewed:
        leases.remember(session, lease)

    entries = fleet.ledger(session.board)
    if any(entry.unit for entry in entries if entry.row in heartbeat.rows):
        entries = [entry for entry in entries if entry.seat == seat]
    units = examine(session, entries, with_pulls=True)
    late = _OVERDUE * session.roster.fleet.interval
    overdue = sorted({each.seat or "" for each in units if each.held and each.unit and each.silent_for > late})
    seen = {unit.row: _digest(unit) for unit in units}
    last = fleet.swap_tick(session.board, seat, seen, overdue)

    changed = tuple(unit for unit in units if last.before.get(unit.row) != seen[unit.row])
    left = tuple(sorted(last.before.keys() - seen.keys()))
    dead = tuple(unit.row for unit in units if unit.dead)
    renewed = tuple(row for lease in heartbeat.renewed for row in lease.rows)
    quiet = not (changed or left or dead or last.unread)
    return Tick(quiet, heartbeat.rows, renewed, changed, left, dead, last.pinged, last.unread)


def _digest(unit: Unit) -> str:
    facts = (unit.state, unit.phase, unit.seat, unit.held, unit.symptoms, unit.liveness.fingerprint, unit.pull)
    return hashlib.sha256(ascii((*facts, unit.restarts, bool(unit.unknown))).encode()).hexdigest()[:16]


def examine(session: Session, entries: Sequence[LedgerEntry], *, with_pulls: bool) -> list[Unit]:
    """Judge each entry by what its seat's machine shows."""
    by_row = _read_liveness(session, entries)
    pulls = _read_pulls(session, entries) if with_pulls else {}
    return [_judge(session, each, by_row.get(each.row, Liveness(each.row)), pulls.get(each.row)) for each in entries]


def _read_liveness(session: Session, entries: Sequence[LedgerEntry]) -> Mapping[int, Liveness]:
    seats = [seat for seat in session.roster.seats if any(each.held and each.seat == seat for each in entries)]
    by_row: dict[int, Liveness] = {}
    for seat, found in zip(seats, run_on_seats(session, LIVENESS, list(map(LivenessOrder, seats))), strict=True):
        if isinstance(found, Failure):
            by_row |= {each.row: Liveness(each.row, unreadable=found.message) for each in entries if each.seat == seat}
        else:
            by_row |= {liveness.row: liveness for liveness in found.of_rows}
    return by_row


def _judge(session: Session, entry: LedgerEntry, liveness: Liveness, pull: PullNews | str | None) -> Unit:
    seat = session.roster.seats.get(entry.seat or "")
    at_own_pace = seat is not None and seat.is_human and entry.unit is None
    found = symptoms(entry, liveness, session.roster.fleet.interval) if entry.held and not at_own_pace else {}
    return Unit(
        **vars(entry),
        dead=bool(found),
        symptoms=tuple(found),
        why="; ".join(found.values()) or None,
        real_phase=real_phase(entry, liveness),
        pull=pull if isinstance(pull, PullNews) else None,
        unknown=tuple(unread for unread in (liveness.unreadable, pull) if isinstance(unread, str)),
        liveness=liveness,
    )


def _read_pulls(session: Session, entries: Sequence[LedgerEntry]) -> dict[int, PullNews | str | None]:
    """By row: the news, or why it can't be read, or None if the row has no pull request on a hosted forge."""
    repos = {name: repo for name, repo in session.roster.repos.items() if forges.is_hosted(repo)}

    def attempt(entry: LedgerEntry) -> PullNews | str | None:
        try:
            return _read_pull(session, repos[entry.repo], entry) if entry.repo in repos else None
        except WorkboardError as error:
            return f"its pull request: {error.message}"

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip((entry.row for entry in entries), pool.map(attempt, entries), strict=True))


def _read_pull(session: Session, repo: Repo, entry: LedgerEntry) -> PullNews | None:
    forge = forges.hosted_forge(session, repo)
    number = forges.pull_ref(repo, entry.pr_url, entry.branch, entry.head_commit).number
    pull = forge.pull(number) if number else forge.latest_pull(entry.branch) if entry.branch else None
    if pull is None or pull.number is None:
        return None
    if pull.state is not ItemState.OPEN:
        return PullNews(pull.url, pull.state, (), ())
    failing = judge_checks(forge.checks(pull.head), required=()).failed
    return PullNews(pull.url, pull.state, failing, _unanswered(forge, pull.number))


def _unanswered(forge: HostedForge, number: int) -> tuple[Comment, ...]:
    threads: dict[str | None, list[Comment]] = {}
    for comment in forge.review_comments(number):
        threads.setdefault(comment.thread, []).append(comment)
    author = forge.issue(number).author if threads else None
    # Seats often share one account, so a thread's first comment is no answer even if it is the author's.
    return tuple(thread[-1] for thread in threads.values() if len(thread) == 1 or thread[-1].author != author)


def _read_seat(session: Session, order: LivenessOrder) -> SeatLiveness:
    """Read each of the seat's leases. This runs on the seat's own machine."""
    events = hook_log.read(session.settings.home, order.seat).events
    hook_at, committing = events[-1].at if events else None, commits_in_progress()
    launch = read_launch(session.settings.home, order.seat)
    found = []
    for lease in board_leases.live(session.board, order.seat):
        liveness = read_liveness(session, lease, hook_at, committing)
        holder = lease.instance
        interrupted = before_reboot(holder.process) or bool(launch and launch.was_interrupted(holder.token))
        found += [replace(liveness, row=row, interrupted=interrupted) for row in lease.rows]
    return SeatLiveness(tuple(found))


LIVENESS = Operation("pulses", LivenessOrder, SeatLiveness, _read_seat)  # named as machines on earlier releases know it
