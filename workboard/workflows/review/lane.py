"""The batch lane: test the approved changes together, land what is green, and return what broke it.

It keeps no state. Rows change only as each is merged or returned, so after a crash the next run just starts again.
"""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import discard, sole_use
from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core import state, text
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, WorkboardError
from workboard.core.forge import ItemState
from workboard.core.reviews import MergeEnding, ReturnCause, gate_digest
from workboard.core.roster.model import BatchGate, Repo
from workboard.core.rows import State
from workboard.workflows.review.commands import MAX_COMMAND
from workboard.workflows.review.gates import PURPOSE, GateFailure, GateRunner, selects
from workboard.workflows.review.merge import MergeOutcome, MergeResult, land
from workboard.workflows.review.readiness import Readiness, assess, reassess, trial_join
from workboard.workflows.review.submissions import Submission, changes_to_settle, follow_head, return_note, send_back
from workboard.workflows.work.feedback import roster_differs
from workboard.workflows.work.session import Session

# How often a batch is tested again because the base moved under it, before the lane gives up.
RETESTS = 3


class Joined(NamedTuple):
    """A change in a batch. `commit` has it on top of the base and of the changes before it."""

    submission: Submission
    commit: str


class Batch:
    """One `merge --batch`: a lane for each repository that has changes. `commands` replace the roster's gates."""

    def __init__(self, session: Session, commands: Sequence[str] = ()) -> None:
        self._session = session
        self._gates = tuple(BatchGate(text.checked("gate", command, MAX_COMMAND)) for command in commands)
        self._runners: list[GateRunner] = []

    @property
    def gate_runs(self) -> int:
        return sum(runner.runs for runner in self._runners)

    def run(self, ids: Sequence[int] = (), repo: str | None = None, *, dry_run: bool = False) -> Iterator[MergeResult]:
        """Run each repository's lane. What can't be read or used holds up nothing else, and is named in the results.

        The first such error is raised at the end, unless it is only that this machine lacks a repository not asked for.
        """
        changes = changes_to_settle(self._session, ids, repo, dry_run=dry_run)
        errors: list[WorkboardError] = []
        for name in dict.fromkeys(change.repo for change in changes):
            unsettled = {change.rows: change for change in changes if change.repo == name}
            try:
                for result in self._run_lane(name, list(unsettled.values()), errors, dry_run=dry_run):
                    unsettled.pop(result.rows, None)
                    yield result
            except WorkboardError as error:
                errors.append(error)
                yield from (_skipped(change, error) for change in unsettled.values())
        for failure in errors:
            if ids or repo or not isinstance(failure, InvalidError):
                raise failure

    def _run_lane(
        self, name: str | None, changes: Sequence[Change], errors: list[WorkboardError], *, dry_run: bool
    ) -> Iterator[MergeResult]:
        session = self._session
        if dry_run or name is None:
            yield from (MergeResult.of(assess(session, change, dry_run=True)) for change in changes)
            return
        repo, synced = session.roster.repo(name), changes[0].rules
        if not self._gates and synced and not set(synced.gates) <= set(map(gate_digest, repo.review.gates)):
            raise roster_differs(f"the board has gates for {name} that this roster lacks")
        runner = GateRunner(session, repo)
        self._runners.append(runner)
        yield from _Lane(session, repo, runner, self._gates or repo.review.gates).run(changes, errors)


def _skipped(change: Change, error: WorkboardError) -> MergeResult:
    return MergeResult.of(Readiness(change, None)).stopped(error.code, error.message)


class _Lane:
    def __init__(self, session: Session, repo: Repo, runner: GateRunner, gates: Sequence[BatchGate]) -> None:
        self._session = session
        self._repo = repo
        self._clone = Clone(repo.path)
        self._runner = runner
        self._gates = gates
        self._retests = 0
        self._queue: list[Submission] = []

    def run(self, changes: Sequence[Change], errors: list[WorkboardError]) -> Iterator[MergeResult]:
        """Settle these changes. One that can't be read is left out, and its error added to `errors`."""
        busy = RefusedError("lane_busy", f"the batch lane of {self._repo.name} is running", "Try again when it ends.")
        with sole_use(self._clone, PURPOSE, busy):
            try:
                for change in changes:
                    try:
                        readiness = assess(self._session, change, conflicts=False)
                    except UnavailableError as error:
                        errors.append(error)
                        yield _skipped(change, error)
                        continue
                    if readiness.cleared and readiness.cleared.pull.state is ItemState.OPEN:
                        self._queue.append(readiness.cleared)
                    else:
                        yield land(self._session, readiness)
                while self._queue:
                    yield from self._round()
            finally:
                discard(self._clone, state.scratch(self._session.settings.home, self._repo.name, PURPOSE))

    def _round(self) -> Iterator[MergeResult]:
        """Settle at least one change of the queue, unless the base moves meanwhile."""
        base = self._clone.fetch(self._repo.base)
        batch = yield from self._join(base)
        if not batch:
            return
        gates = [gate for gate in self._gates if any(selects(gate, each.submission.paths) for each in batch)]
        first, red = self._runner.first_red(gates, [each.commit for each in batch]) or (len(batch), None)
        if first == 0 and (red_base := self._runner.run(gates, base)):
            yield from self._hold_back(red_base)
            return
        if gates and self._clone.fetch(self._repo.base) != base:
            yield from self._retest_or_give_up()
            return
        # The culprit is proven one only on top of the changes before it, so it is returned once they have landed.
        if (yield from self._land(batch[:first])) and red:
            culprit = batch[first].submission
            note = f"{red.failure} once {culprit.pull.head[:12]} was joined, and passed before. Log: {red.log}"
            yield self._return(culprit, ReturnCause.GATE_FAILED, note, red.tail)

    def _join(self, base: str) -> Generator[MergeResult, None, list[Joined]]:
        batch: list[Joined] = []
        for submission in list(self._queue):
            if commit := trial_join(submission, batch[-1].commit if batch else base):
                batch.append(Joined(submission, commit))
            elif not batch:
                note = f"{submission.pull.head[:12]} conflicts with {self._repo.base} at {base[:12]}"
                yield self._return(submission, ReturnCause.CONFLICT, note)
            # Else it waits for the next round: what it conflicts with may yet turn out red and never land.
        return batch

    def _land(self, green: Sequence[Joined]) -> Generator[MergeResult, None, bool]:
        """Merge these in order. False if one drops out: the others were not tested without it, and go round again."""
        # Gates take long, so look at all again before the first merge.
        fresh = [(each.submission, reassess(self._session, each.submission, conflicts=False)) for each in green]
        dropped = [pair for pair in fresh if not pair[1].cleared]
        for submission, readiness in dropped:
            self._queue.remove(submission)
            yield MergeResult.of(readiness)
        if dropped:
            return False
        for place, (submission, readiness) in enumerate(fresh):
            self._queue.remove(submission)
            # The mark sees a "no" on the board. One on the forge takes another look.
            stale = place and submission.pull.number
            result = land(self._session, reassess(self._session, submission, conflicts=False) if stale else readiness)
            yield result
            if not result.outcome.changed_something:
                return False
        return True

    def _return(self, submission: Submission, cause: ReturnCause, message: str, log: str = "") -> MergeResult:
        self._queue.remove(submission)
        readiness = reassess(self._session, submission, conflicts=False)
        result, now = MergeResult.of(readiness), readiness.cleared
        if not now:  # someone is at it already, or has pushed what may be the fix
            return result
        heading = f"Returned by the batch lane: {message}\n\n{log}".rstrip()
        note = return_note(self._session, now, heading)
        try:
            left_in = send_back(self._session, follow_head(self._session, now).change, [cause], note)
        except RefusedError as refusal:
            return result.stopped(refusal.code, refusal.message)
        return result.stopped(cause, message, MergeOutcome.RETURNED if left_in is State.READY else MergeOutcome.BLOCKED)

    def _hold_back(self, red: GateFailure) -> Iterator[MergeResult]:
        """Leave the changes that need a gate which fails on the base itself. None is to blame, and the others go on."""
        needing = [each for each in self._queue if red.gate is None or selects(red.gate, each.paths)]
        yield from self._leave(needing, "base_red", f"{red.failure} on {self._repo.base} itself. Log: {red.log}")

    def _retest_or_give_up(self) -> Iterator[MergeResult]:
        self._retests += 1
        if self._retests > RETESTS:
            yield from self._leave(list(self._queue), "base_busy", f"{self._repo.base} kept moving while the gates ran")

    def _leave(self, submissions: Sequence[Submission], code: str, message: str) -> Iterator[MergeResult]:
        for submission in submissions:
            self._queue.remove(submission)
            reviews.end_merge(
                self._session.board, self._session.actor, submission.change, None, MergeEnding.REFUSED, message
            )
            yield MergeResult.of(Readiness(submission.change, submission)).stopped(code, message)
