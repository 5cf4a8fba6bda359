"""The judgement of a commit's checks, which merging, watching and the fleet's status share."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from workboard.core.forge import Check, CheckState, WorkflowRun
from workboard.core.reviews import Obstacle
from workboard.core.text import some

# The conclusions that GitHub's own branch protection accepts. Any other, known or not, has not passed.
PASSING = ("success", "neutral", "skipped")


@dataclass(frozen=True)
class CheckSummary:
    """The names of the checks that keep a commit from being green."""

    failed: tuple[str, ...]
    pending: tuple[str, ...]
    absent: tuple[str, ...]

    @property
    def obstacles(self) -> list[Obstacle]:
        kinds = (
            ("checks_failed", "checks failed", self.failed),
            ("checks_pending", "checks are still running", self.pending),
            ("checks_absent", "required checks have not reported", self.absent),
        )
        return [Obstacle(code, f"{words}: {some(names)}") for code, words, names in kinds if names]


def judge_checks(checks: Sequence[Check], required: Sequence[str]) -> CheckSummary:
    """Each required name or pattern must have reported, and passed everywhere. With none named, every check counts."""
    return CheckSummary(
        failed=tuple(sorted({check.name for check in failed_checks(checks, required)})),
        pending=tuple(sorted({check.name for check in _counted(checks, required, CheckState.PENDING)})),
        absent=tuple(name for name in required if not any(_is(check, name) for check in checks)),
    )


def failed_checks(checks: Sequence[Check], required: Sequence[str]) -> list[Check]:
    """The failures that count."""
    return _counted(checks, required, CheckState.FAILED)


def failed_runs(runs: Sequence[WorkflowRun]) -> list[WorkflowRun]:
    """The failed runs of a commit that no later run of the same workflow and trigger has replaced.

    A cancelled run judged nothing, so it is no failure and replaces none. Its jobs are checks, and count as such.
    """
    judged = sorted((run for run in runs if run.conclusion != "cancelled"), key=lambda run: (run.completed_at, run.id))
    latest = {(run.file, run.trigger): run for run in judged}
    return [run for run in latest.values() if run.conclusion not in PASSING]


def _counted(checks: Sequence[Check], required: Sequence[str], state: CheckState) -> list[Check]:
    return [each for each in checks if each.state is state and any(_is(each, name) for name in required or ["*"])]


def _is(check: Check, name: str) -> bool:
    # Brackets are common in the names of matrix jobs, so they are no character class here.
    return fnmatchcase(check.name, name.replace("[", "[[]"))
