"""Running a batch's gate commands, and finding the change that turned them red."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.hooks import post_checkout_command
from workboard.adapters.git.worktree import check_out_afresh
from workboard.core.path_patterns import selected
from workboard.core.roster.model import BatchGate, Repo
from workboard.workflows.review.commands import forge_tokens, shell_at
from workboard.workflows.work.copied_files import copy_files
from workboard.workflows.work.session import Session

PURPOSE = "lane"


@dataclass(frozen=True)
class GateFailure:
    """A gate that failed. `gate` is None if the repository's hook or set-up failed before any could run."""

    gate: BatchGate | None
    failure: str
    log: Path
    tail: str


def selects(gate: BatchGate, paths: Iterable[str]) -> bool:
    return not gate.paths or bool(selected(paths, gate.paths))


@dataclass
class GateRunner:
    """Runs gates in a fresh checkout. `runs` counts the commits that they were run at."""

    session: Session
    repo: Repo
    runs: int = field(default=0, init=False)

    def run(self, gates: Sequence[BatchGate], commit: str) -> GateFailure | None:
        if not gates:
            return None
        self.runs += 1
        shell = shell_at(self.session, self.repo, PURPOSE, commit, self.repo.review.gate_timeout)
        # A gate runs the change's own code, and the end of its log goes on the board.
        tokens = forge_tokens(self.session)
        shell = replace(shell, env={name: value for name, value in shell.env.items() if name not in tokens})
        # Afresh each time: what one run built must not make the next one pass.
        clone = Clone(self.repo.path)
        check_out_afresh(clone, shell.cwd, commit)
        if (hook := post_checkout_command(clone, shell.cwd)) and (failure := shell.run_contained(hook)):
            return GateFailure(None, failure, shell.log, shell.tail())
        copy_files(self.repo, shell.cwd)
        if self.repo.setup and (failure := shell.run_contained(self.repo.setup)):
            return GateFailure(None, failure, shell.log, shell.tail())
        for gate in gates:
            if failure := shell.run_contained(gate.run):
                return GateFailure(gate, failure, shell.log, shell.tail())
        return None

    def first_red(self, gates: Sequence[BatchGate], commits: Sequence[str]) -> tuple[int, GateFailure] | None:
        """Find a red commit whose predecessor was seen green, or else the first. Each builds on the one before.

        The last commit is tried first, so a green batch takes one run. The gates stay the same throughout:
        chosen anew for each half, they would blame the change that selects a gate for what an earlier one broke.
        """
        results: dict[int, GateFailure] = {}

        def is_red(index: int) -> bool:
            if red := self.run(gates, commits[index]):
                results[index] = red
            return red is not None

        last = len(commits) - 1
        if not is_red(last):
            return None
        first = bisect_left(range(last), True, key=is_red)
        return first, results[first]
