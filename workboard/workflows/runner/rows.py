"""Work from the board, under leases. The agent shares the runner's seat and instance, so it can release for itself."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from workboard.adapters.host import jobs, processes
from workboard.board import dispatches, rows
from workboard.board import leases as board_leases
from workboard.board.dispatches import Excuse, Hold, Wanted
from workboard.core import state
from workboard.core.errors import LeaseLostError, RefusedError, WorkboardError
from workboard.core.leases import Instance, Lease, name_rows
from workboard.core.rests import Limit
from workboard.core.roster.model import RunnerPolicy
from workboard.core.rows import FullRow, Proof, State
from workboard.core.text import inert
from workboard.workflows.limits import rests
from workboard.workflows.runner import prompts
from workboard.workflows.runner.work import (
    STOPPED,
    Assignment,
    Claim,
    Item,
    RunOutcome,
    SeatBusyError,
    Settled,
    failed,
    stopped,
)
from workboard.workflows.seats.first_take import start_folder
from workboard.workflows.work import lease_notes, leases
from workboard.workflows.work.session import Session

# What an agent gets for its last words, once it has released its rows.
_LINGER = 60.0
_KEY = "row:"


class RowsClaim:
    """A lease, with a session of its own, so that its renewals never queue behind another's."""

    def __init__(self, session: Session, lease: Lease, policy: RunnerPolicy, ttl: timedelta) -> None:
        self.lease = lease
        self.items = [Item(f"{_KEY}{row}", row, lease.repo) for row in lease.rows]
        self.notices: Sequence[str] = ()
        self._session = session
        self._policy = policy
        self._ttl = ttl

    def renew(self) -> None:
        try:
            leases.extend(self._session, term=self._ttl, fence=self.lease.fence)
        except LeaseLostError:
            self.holds()  # says why
            raise RefusedError("released", "the agent has released its rows") from None

    def linger(self) -> float | None:
        holds = self.holds()
        if any(hold.ending is None for hold in holds):
            return None
        return 0 if any(hold.left_in == State.READY for hold in holds) else _LINGER  # ready: another may start now

    def holds(self) -> list[Hold]:
        holds = dispatches.holds(self._session.board, self.lease.fence)
        for hold in holds:
            if hold.ending == "expired":
                raise LeaseLostError("expired", f"the lease on row {hold.row} has expired")
            if hold.ending in ("forced", "superseded"):
                how = hold.reason or "it was resumed"
                raise LeaseLostError("fenced", f"{hold.ended_by} ended the lease on row {hold.row}: {how}")
        return holds

    def rows(self) -> list[FullRow]:
        return [rows.show(self._session.board, row) for row in self.lease.rows]

    def settle(self, failure: str | Limit | None, excuse: Excuse = Excuse.STOPPED) -> list[Settled]:
        holds = self.holds()
        if isinstance(failure, Limit) and any(hold.ending is None for hold in holds):
            rests.rest(self._session, self.lease.seat, failure)  # first, or a seat of the same account gets the row
            excuse = Excuse.LIMIT
        settled = [self._settle(hold, failure, excuse) for hold in holds]
        # An agent may have gone on to take another row by itself, which would keep the seat busy for nobody.
        with suppress(WorkboardError):
            who = leases.claimant(self._session, unit=self.lease.unit or "")
            board_leases.abandon(self._session.board, who, "its agent has ended")
        return settled

    def give_up(self, row: int, to: State, reason: str) -> None:
        who, proof = leases.claimant(self._session, [row], fence=self.lease.fence), Proof(inert(reason))
        rows.release(self._session.board, who, to, {row: proof}, reason=proof.reason, force=False)

    def close(self) -> None:
        lease_notes.forget(self._session.settings.home, self.lease.seat, self.lease.fence)
        self._session.close()

    def _excuse(self, row: int, to: State | None, settled: Settled, excuse: Excuse) -> Settled:
        who = leases.claimant(self._session, [row], fence=self.lease.fence)
        dispatches.release_excused(self._session.board, who, to, inert(settled.detail), excuse)
        return settled

    def _settle(self, hold: Hold, failure: str | Limit | None, excuse: Excuse) -> Settled:
        key = f"{_KEY}{hold.row}"
        if hold.ending is None:
            if hold.asked:
                waiting = Settled(key, RunOutcome.SET_ASIDE, "its agent asked a question")
                return self._excuse(hold.row, None, waiting, Excuse.QUESTION)
            if not isinstance(failure, str):
                return self._excuse(hold.row, State.READY, stopped(key, failure), excuse)
            settled = failed(key, hold.failures + 1, self._policy.max_attempts, failure)
            to = State.BLOCKED if settled.outcome is RunOutcome.EXHAUSTED else State.READY
            self.give_up(hold.row, to, settled.detail)
            return settled
        if hold.left_in is None:
            return Settled(key, RunOutcome.STOPPED, hold.reason or STOPPED)
        detail = f"the agent released it to {hold.left_in}" + (f": {hold.reason}" if hold.reason else "")
        if hold.left_in == State.READY and not hold.asked:
            return Settled(key, RunOutcome.FAILED, detail)
        return Settled(
            key, RunOutcome.COMPLETED if hold.left_in in (State.DONE, State.IN_REVIEW) else RunOutcome.SET_ASIDE, detail
        )


class Rows:
    """The provider of work from the board."""

    claims_together = True
    has_board = True

    def __init__(self, session: Session, runner: str, repo: str | None, policy: RunnerPolicy, ttl: timedelta) -> None:
        self._instance = Instance(dispatches.RUNNER_INSTANCE + runner, processes.reference(os.getpid()))
        self._session = session
        self._policy = policy
        self._ttl = ttl
        repos = [session.roster.repo(repo).name] if repo else list(session.roster.repos)
        self._wanted = Wanted(repos, repo is None, policy.labels)

    def candidates(self, skip: Collection[str]) -> list[Item]:
        self._clear_up_after_dead_runner()
        passed_over = [int(key.removeprefix(_KEY)) for key in skip]
        found = dispatches.runnable(self._session.board, self._session.seat.name, self._wanted, passed_over)
        return [Item(f"{_KEY}{row.id}", *row) for row in found.values()]

    def acquire(self, items: Sequence[Item], slot: int) -> Claim:
        # The worktree comes later, under renewals: its set-up may outlast the ttl.
        unit = f"run-{slot + 1}" if self._policy.max_agents > 1 else None
        session = self._fork()
        try:
            lease, _ = leases.take(session, [item.number for item in items], term=self._ttl, worktree=False, unit=unit)
            return self._less_exhausted(session, lease)
        except WorkboardError as error:
            session.close()
            if error.code in ("other_instance", "one_claim"):
                raise SeatBusyError(error.code, error.message, "Give each runner a seat of its own.") from None
            if isinstance(error, RefusedError) and error.code != "attempts" and len(items) > 1:
                return self.acquire(items[:1], slot)
            raise

    def prepare(self, claims: Sequence[Claim], folder: Path) -> Path:
        (claim,) = claims
        assert isinstance(claim, RowsClaim)
        if claim.lease.repo is None:
            (folder / state.RUN_WORK).mkdir()
            return folder / state.RUN_WORK
        with self._fork() as session:
            taken = leases.take(session, claim.lease.rows, term=self._ttl, unit=claim.lease.unit)
            if (lease := taken.lease).fence != claim.lease.fence:
                board_leases.abandon(session.board, leases.claimant(session, fence=lease.fence), STOPPED)
                raise LeaseLostError("expired", f"the lease on {name_rows(lease.rows)} ended before its checkout")
            place, claim.notices = start_folder(session, taken)
        return place

    def assign(self, claims: Sequence[Claim], place: Path) -> Assignment:
        (claim,) = claims
        assert isinstance(claim, RowsClaim)
        brief = prompts.for_rows(claim.rows(), claim.notices)
        env = {"WORKBOARD_INSTANCE": self._instance.token, "WORKBOARD_UNIT": claim.lease.unit}
        return Assignment(place, brief, {name: value for name, value in env.items() if value}, claim.lease.fence)

    def _less_exhausted(self, session: Session, lease: Lease) -> RowsClaim:
        """Block the rows whose last attempt ended with no runner there to do so."""
        claim = RowsClaim(session, lease, self._policy, self._ttl)
        spent = [hold for hold in claim.holds() if hold.failures >= self._policy.max_attempts]
        for hold in spent:
            claim.give_up(hold.row, State.BLOCKED, f"{hold.failures} attempts at it have failed")
        if len(spent) == len(lease.rows):
            claim.close()
            raise RefusedError("attempts", f"blocked {name_rows(lease.rows)} after too many failed attempts")
        if spent:
            lease = board_leases.own(session.board, leases.claimant(session, fence=lease.fence))
        return RowsClaim(session, lease, self._policy, self._ttl)

    def _clear_up_after_dead_runner(self) -> None:
        """Settle the leases of a runner that died in this seat, which would otherwise stay taken for a whole ttl."""
        seat, home = self._session.seat.name, self._session.settings.home
        held = board_leases.live(self._session.board, seat)
        former = held[0].instance if held else self._instance
        if (
            former == self._instance
            or not former.token.startswith(dispatches.RUNNER_INSTANCE)
            or not processes.is_dead(former.process)
        ):
            return
        owned = {(seat, lease.fence) for lease in held}
        if not all(job.tree(home).end() for job in jobs.launched(home) if (job.seat, job.fence) in owned):
            return
        failure = None if processes.before_reboot(former.process) else "its runner died"
        with self._fork() as session, suppress(LeaseLostError):
            for lease in board_leases.resume(session.board, leases.claimant(session), former):
                RowsClaim(session, lease, self._policy, self._ttl).settle(failure, Excuse.REBOOT)

    def _fork(self) -> Session:
        session = Session(self._session.settings, self._session.seat.name)
        session.roster, session.instance = self._session.roster, self._instance
        session.polling = self._session.polling
        return session
