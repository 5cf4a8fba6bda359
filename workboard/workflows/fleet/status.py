"""The gate lead's view: the ledger, beside what each unit's process, worktree and pull request show."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.git import progress
from workboard.adapters.git.worktree import Worktree
from workboard.adapters.host.processes import commits_in_progress
from workboard.board import fleet, leases
from workboard.core.answers import HIDDEN
from workboard.core.checks import judge_checks
from workboard.core.errors import WorkboardError
from workboard.core.fleet import LedgerEntry, Liveness, Phase, Symptom, is_test_file, real_phase, symptoms
from workboard.core.forge import Comment, HostedForge, ItemState
from workboard.core.leases import Lease
from workboard.core.roster.model import Repo
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats import hook_log
from workboard.workflows.work import forges, identity, worktrees
from workboard.workflows.work.session import Session


class PullNews(NamedTuple):
    """`unanswered` has the last comment of each review thread that does not end in a reply from the author."""

    url: str | None
    state: ItemState
    failing_checks: tuple[str, ...]
    unanswered: tuple[Comment, ...]


@dataclass(frozen=True)
class Unit(LedgerEntry):
    """`dead` is presumed, for the `symptoms`, and `why` puts them in words. `unknown` is what could not be read."""

    dead: bool
    symptoms: tuple[Symptom, ...]
    why: str | None
    real_phase: Phase
    pull: PullNews | None
    unknown: tuple[str, ...]
    pulse: Liveness = field(metadata=HIDDEN)


def status(session: Session, repo: str | None = None) -> list[Unit]:
    if repo is not None:
        session.roster.repo(repo)
    return examine(session, fleet.ledger(session.board, repo), with_pulls=True)


def examine(session: Session, entries: Sequence[LedgerEntry], *, with_pulls: bool) -> list[Unit]:
    pulses = _read_pulses(session, entries)
    pulls = read_pulls(session, entries) if with_pulls else {}
    return [_judge(session, each, pulses.get(each.row, Liveness(each.row)), pulls.get(each.row)) for each in entries]


def _read_pulses(session: Session, entries: Sequence[LedgerEntry]) -> Mapping[int, Liveness]:
    seats = [seat for seat in session.roster.seats if any(each.held and each.seat == seat for each in entries)]
    pulses: dict[int, Liveness] = {}
    for seat, found in zip(seats, run_on_seats(session, PULSES, list(map(PulseOrder, seats))), strict=True):
        if isinstance(found, Failure):
            pulses |= {each.row: Liveness(each.row, unreadable=found.message) for each in entries if each.seat == seat}
        else:
            pulses |= {pulse.row: pulse for pulse in found.of_rows}
    return pulses


def _judge(session: Session, entry: LedgerEntry, pulse: Liveness, pull: PullNews | str | None) -> Unit:
    seat = session.roster.seats.get(entry.seat or "")
    at_own_pace = seat is not None and seat.is_human and entry.unit is None
    found = symptoms(entry, pulse, session.roster.fleet.interval) if entry.held and not at_own_pace else {}
    return Unit(
        **vars(entry),
        dead=bool(found),
        symptoms=tuple(found),
        why="; ".join(found.values()) or None,
        real_phase=real_phase(entry, pulse),
        pull=pull if isinstance(pull, PullNews) else None,
        unknown=tuple(unread for unread in (pulse.unreadable, pull) if isinstance(unread, str)),
        pulse=pulse,
    )


# What a unit's pull request is waiting for: failing checks, and review comments without a reply.


_AT_ONCE = 4  # GitHub's secondary limits punish a crowd of requests


def read_pulls(session: Session, entries: Sequence[LedgerEntry]) -> dict[int, PullNews | str | None]:
    """By row: the news, or why it can't be read, or None if the row has no pull request on a hosted forge."""
    repos = {name: repo for name, repo in session.roster.repos.items() if forges.is_hosted(repo)}

    def attempt(entry: LedgerEntry) -> PullNews | str | None:
        try:
            return _read(session, repos[entry.repo], entry) if entry.repo in repos else None
        except WorkboardError as error:
            return f"its pull request: {error.message}"

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip((entry.row for entry in entries), pool.map(attempt, entries), strict=True))


def _read(session: Session, repo: Repo, entry: LedgerEntry) -> PullNews | None:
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


# Reading a seat's process and worktrees for the fleet. This runs on the seat's own machine.


@dataclass(frozen=True)
class PulseOrder:
    seat: str


@dataclass(frozen=True)
class Pulses:
    """One for each row that the seat holds."""

    of_rows: tuple[Liveness, ...]


def _read_seat(session: Session, order: PulseOrder) -> Pulses:
    commits = commits_in_progress()
    found = []
    for lease in leases.live(session.board, order.seat):
        pulse = _read_lease(session, lease, commits)
        found += [replace(pulse, row=row) for row in lease.rows]
    return Pulses(tuple(found))


def _read_lease(session: Session, lease: Lease, commits: Mapping[Path, float]) -> Liveness:
    events = hook_log.read(session.settings.home, lease.seat).events
    pulse = Liveness(lease.rows[0], identity.is_dead(lease.instance), _age(events[-1].at if events else None))
    if lease.worktree is None:
        return pulse
    try:
        repo = session.roster.repo(lease.repo or "")
        return _with_worktree(pulse, worktrees.of_lease(repo, lease), repo.base, commits)
    except (WorkboardError, OSError) as error:
        return replace(pulse, unreadable=str(error))


def _with_worktree(pulse: Liveness, worktree: Worktree, base: str, commits: Mapping[Path, float]) -> Liveness:
    admin = worktree.admin_dir()
    if admin is None:
        return replace(pulse, unreadable=f"{worktree.path} is no longer a worktree")
    uncommitted = worktree.uncommitted()
    changed_at = progress.last_change(worktree, admin, uncommitted)
    pushed = progress.is_pushed(worktree)
    committing = [at for at in (commits.get(worktree.path.resolve()), progress.index_locked_at(admin)) if at]
    return replace(
        pulse,
        change_age=_age(changed_at),
        commit_age=_age(min(committing, default=None)),
        fingerprint=hashlib.sha256(ascii((worktree.head(), uncommitted, changed_at, pushed)).encode()).hexdigest(),
        uncommitted=len(uncommitted),
        commits=progress.commits_ahead(worktree, base),
        tests_only=all(map(is_test_file, [*uncommitted, *progress.committed_files(worktree, base)])),
        pushed=pushed,
    )


def _age(at: float | None) -> float | None:
    return None if at is None else max(0.0, time.time() - at)


PULSES = Operation("pulses", PulseOrder, Pulses, _read_seat)
