"""Whether a commit's checks are green."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from workboard.core.forge import Check, CheckState


@dataclass(frozen=True)
class CheckSummary:
    """The names of the checks that keep a commit from being green."""

    failed: tuple[str, ...]
    pending: tuple[str, ...]
    absent: tuple[str, ...]


def judge_checks(checks: Sequence[Check], required: Sequence[str]) -> CheckSummary:
    """Each required name or pattern must have reported, and passed everywhere. With none named, every check counts."""
    counted = [check for check in checks if not required or any(_is(check, name) for name in required)]
    return CheckSummary(
        failed=tuple(sorted({check.name for check in counted if check.state is CheckState.FAILED})),
        pending=tuple(sorted({check.name for check in counted if check.state is CheckState.PENDING})),
        absent=tuple(name for name in required if not any(_is(check, name) for check in checks)),
    )


def _is(check: Check, name: str) -> bool:
    # Brackets are common in the names of matrix jobs, so they are no character class here.
    return fnmatchcase(check.name, name.replace("[", "[[]"))
