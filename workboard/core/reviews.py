"""A review's verdict, and the pull-request comment that carries it.

Agents share one forge account, so the comment itself must say who read which commit.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from workboard.core.path_patterns import selected
from workboard.core.roster.model import ReviewPolicy, Seat
from workboard.core.text import cut

MAX_REMARKS = 60_000  # GitHub takes 65,536 characters in a comment
FULL_COMMIT = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"  # SHA-1, or SHA-256

# Only a whole first line counts. That leaves out every way of quoting one: `>`, a fence, an indent, a sentence.
_FIRST_LINE = re.compile(
    rf"[\r\n]*+workboard review: (?P<decision>approve|changes) (?P<commit>{FULL_COMMIT})"
    r" by (?P<reviewer>[\w.-]{1,64})[ \t]*(?:\r?\n|\Z)"
)


class Decision(StrEnum):
    APPROVE = "approve"
    CHANGES = "changes"


@dataclass(frozen=True)
class Verdict:
    reviewer: str
    decision: Decision
    commit: str
    remarks: str = ""

    @property
    def comment(self) -> str:
        return f"workboard review: {self.decision} {self.commit} by {self.reviewer}\n\n{self.remarks}".rstrip()


def parse_verdict(comment: str) -> Verdict | None:
    found = _FIRST_LINE.match(comment)
    if not found:
        return None
    remarks = cut(comment[found.end() :].strip(), MAX_REMARKS)
    return Verdict(found["reviewer"], Decision(found["decision"]), found["commit"], remarks)


def is_mistyped(comment: str) -> bool:
    """Whether it starts as a verdict does and yet is none, so that its writer can be told."""
    return bool(re.match(r"\s*+workboard review\b", comment, re.IGNORECASE)) and not _FIRST_LINE.match(comment)


# Whether a commit has the approvals that its repository asks for. Pure: the caller reads the verdicts.


@dataclass(frozen=True)
class Obstacle:
    """One thing that stands between a change and its merge."""

    code: str
    message: str


@dataclass(frozen=True)
class Subject:
    """The change that is judged. `paths` are the files it touches; `labels` are its rows' and its pull request's."""

    head: str
    authors: Collection[str]
    paths: Sequence[str] = ()
    labels: Collection[str] = ()


@dataclass(frozen=True)
class ApprovalCount:
    approvers: tuple[str, ...]
    obstacles: tuple[Obstacle, ...]
    ignored: tuple[str, ...]


def tally(
    verdicts: Sequence[Verdict], subject: Subject, policy: ReviewPolicy, seats: Mapping[str, Seat]
) -> ApprovalCount:
    """Count verdicts, oldest first. A request for changes withdraws every approval before it."""
    approvers: dict[str, Seat] = {}
    objectors: set[str] = set()
    ignored = []
    for verdict in verdicts:
        if verdict.decision is Decision.CHANGES:
            if verdict.commit == subject.head:
                ignored += [
                    f"{name}'s approval was withdrawn when {verdict.reviewer} asked for changes" for name in approvers
                ]
                approvers.clear()
                objectors.add(verdict.reviewer)
            elif approvers.pop(verdict.reviewer, None):
                ignored.append(f"{verdict.reviewer} asked for changes after approving")
        elif flaw := _flaw(verdict, subject, seats):
            ignored.append(flaw)
        else:
            approvers[verdict.reviewer] = seats[verdict.reviewer]
            objectors.discard(verdict.reviewer)

    obstacles = [
        Obstacle("changes_requested", f"{name} asked for changes to this commit")
        for name in sorted(objectors)
        if name in seats and name not in subject.authors  # anyone else could never lift it by approving
    ]
    obstacles += _shortfalls(list(approvers.values()), subject, policy, seats)
    return ApprovalCount(tuple(approvers), tuple(obstacles), tuple(dict.fromkeys(ignored)))


def reason_for_human(subject: Subject, policy: ReviewPolicy) -> str | None:
    if paths := selected(subject.paths, policy.human_paths):
        return f"it changes {paths[0]}"
    wanted = {label.casefold() for label in policy.human_labels}
    return next((f"it is labelled {label}" for label in subject.labels if label.casefold() in wanted), None)


def author_vendors(subject: Subject, seats: Mapping[str, Seat]) -> set[str]:
    return {seats[name].vendor for name in subject.authors if name in seats and not seats[name].is_human}


def _flaw(verdict: Verdict, subject: Subject, seats: Mapping[str, Seat]) -> str | None:
    if verdict.commit != subject.head:
        return f"{verdict.reviewer} approved {verdict.commit[:12]}, which is not the head"
    if verdict.reviewer in subject.authors:
        return f"{verdict.reviewer} is an author"
    if verdict.reviewer not in seats:
        return f"{verdict.reviewer} is not a seat in the roster"
    return None


def _shortfalls(
    approvers: list[Seat], subject: Subject, policy: ReviewPolicy, seats: Mapping[str, Seat]
) -> list[Obstacle]:
    found = []
    if len(approvers) < policy.approvals:
        count = f"{len(approvers)} of {policy.approvals}"
        found.append(Obstacle("needs_approval", f"it has {count} approvals at {subject.head[:12]}"))
    vendors = author_vendors(subject, seats)
    if policy.other_vendor and all(seat.vendor in vendors for seat in approvers):
        message = f"it needs an approval from a vendor other than {', '.join(sorted(vendors)) or 'its authors'}"
        found.append(Obstacle("needs_other_vendor", message))
    if (reason := reason_for_human(subject, policy)) and not any(seat.is_human for seat in approvers):
        found.append(Obstacle("needs_human", f"it needs a human's approval, because {reason}"))
    return found
