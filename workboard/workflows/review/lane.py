"""The batch lane: test the approved changes together, land what is green, and return what broke it.

It keeps no state. Rows change only as each is merged or returned, so after a crash the next run just starts again.
"""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import discard, sole_use
from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core import text
from workboard.core.errors import RefusedError
from workboard.core.forge import ItemState
from workboard.core.roster.model import BatchGate, Repo
from workboard.workflows.review.commands import MAX_COMMAND, scratch_folder
from workboard.workflows.review.gates import PURPOSE, GateRunner, Red, selects
from workboard.workflows.review.merge import MergeOutcome, MergeResult, land
from workboard.workflows.review.readiness import Readiness, assess, reassess, trial_join
from workboard.workflows.review.submissions import Submission, send_back
from workboard.workflows.work.session import Session

# How often a batch is tested again because the base moved under it, before the lane gives up.
RETESTS = 3


class Joined(NamedTuple):
    """`commit` has this change on top of the base and of the changes before it."""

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
        session = self._session
        changes = reviews.changes(session.board, ids, repo and session.roster.repo(repo).name)
        for name in dict.fromkeys(change.repo for change in changes):
            own = [change for change in changes if change.repo == name]
            if dry_run or name is None:
                yield from (MergeResult.of(assess(session, change)) for change in own)
                continue
            runner = GateRunner(session, session.roster.repo(name))
            self._runners.append(runner)
            yield from _Lane(session, runner.repo, runner, self._gates or runner.repo.review.gates).run(own)


class _Lane:
    def __init__(self, session: Session, repo: Repo, runner: GateRunner, gates: Sequence[BatchGate]) -> None:
        self._session = session
        self._repo = repo
        self._clone = Clone(repo.path)
        self._runner = runner
        self._gates = gates
        self._retests = 0
        self._queue: list[Submission] = []

    def run(self, changes: Sequence[Change]) -> Iterator[MergeResult]:
        busy = RefusedError("lane_busy", f"the batch lane of {self._repo.name} is running", "Try again when it ends.")
        with sole_use(self._clone, PURPOSE, busy):
            try:
                for change in changes:
                    readiness = assess(self._session, change, conflicts=False)
                    if readiness.cleared and readiness.cleared.pull.state is ItemState.OPEN:
                        self._queue.append(readiness.cleared)
                    else:
                        yield land(self._session, readiness)
                while self._queue:
                    yield from self._round()
            finally:
                discard(self._clone, scratch_folder(self._session, self._repo, PURPOSE))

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
            yield self._return(culprit, "gate_failed", note, red.tail)

    def _join(self, base: str) -> Generator[MergeResult, None, list[Joined]]:
        batch: list[Joined] = []
        for submission in list(self._queue):
            if commit := trial_join(submission, batch[-1].commit if batch else base):
                batch.append(Joined(submission, commit))
            elif not batch:
                note = f"{submission.pull.head[:12]} conflicts with {self._repo.base} at {base[:12]}"
                yield self._return(submission, "conflict", note, "Merge or rebase it, and release it again.")
            # Else it waits for the next round: what it conflicts with may yet turn out red and never land.
        return batch

    def _land(self, green: Sequence[Joined]) -> Generator[MergeResult, None, bool]:
        """False if one drops out: the others were not tested without it, and go round again."""
        # Gates take long, so look at all again before the first merge.
        fresh = [(each.submission, reassess(self._session, each.submission, conflicts=False)) for each in green]
        dropped = [pair for pair in fresh if not pair[1].cleared]
        for submission, readiness in dropped:
            self._queue.remove(submission)
            yield MergeResult.of(readiness)
        if dropped:
            return False
        for submission, readiness in fresh:
            self._queue.remove(submission)
            yield (outcome := land(self._session, readiness))
            if outcome.outcome is not MergeOutcome.MERGED:
                return False
        return True

    def _return(self, submission: Submission, code: str, message: str, detail: str) -> MergeResult:
        self._queue.remove(submission)
        readiness = reassess(self._session, submission, conflicts=False)
        outcome = MergeResult.of(readiness)
        if not readiness.cleared:  # someone is at it already, or has pushed what may be the fix
            return outcome
        try:
            send_back(self._session, readiness.change, f"Returned by the batch lane: {message}\n\n{detail}")
        except RefusedError as refusal:
            return outcome.stopped(refusal.code, refusal.message)
        return outcome.stopped(code, message, MergeOutcome.RETURNED)

    def _hold_back(self, red: Red) -> Iterator[MergeResult]:
        """No change is to blame for a gate that fails on the base. Those that don't need that gate go on."""
        needing = [each for each in self._queue if red.gate is None or selects(red.gate, each.paths)]
        yield from self._leave(needing, "base_red", f"{red.failure} on {self._repo.base} itself. Log: {red.log}")

    def _retest_or_give_up(self) -> Iterator[MergeResult]:
        self._retests += 1
        if self._retests > RETESTS:
            yield from self._leave(list(self._queue), "base_busy", f"{self._repo.base} kept moving while the gates ran")

    def _leave(self, submissions: Sequence[Submission], code: str, message: str) -> Iterator[MergeResult]:
        for submission in submissions:
            self._queue.remove(submission)
            yield MergeResult.of(Readiness(submission.change, submission)).stopped(code, message)
