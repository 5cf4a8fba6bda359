"""The values of review: verdicts, a repository's rules, and what a client tells the board of a change.

The board applies the rules: see sql/helpers/approvals.sql.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from workboard.core.path_patterns import selected
from workboard.core.roster.model import BatchGate, Repo, Roster
from workboard.core.text import cut, storable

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
    """Agents share one forge account, so the comment that carries a verdict says who read which commit."""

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


@dataclass(frozen=True)
class RecordedVerdict:
    """A verdict without its remarks. It has a `comment_id` if it is on a pull request, and an `id` if on the board."""

    reviewer: str
    decision: Decision
    commit: str
    comment_id: int | None = None
    id: int = 0


@dataclass(frozen=True)
class Obstacle:
    """One thing that stands between a change and its merge."""

    code: str
    message: str


class Waivable(StrEnum):
    """The obstacles that a person can waive."""

    NEEDS_APPROVAL = "needs_approval"
    NEEDS_OTHER_VENDOR = "needs_other_vendor"
    NEEDS_HUMAN = "needs_human"
    CHANGES_REQUESTED = "changes_requested"
    CARRIES_OTHER = "carries_other"
    ROW_CANCELLED = "row_cancelled"


class ReturnCause(StrEnum):
    """Why a change was sent back from review."""

    CHANGES_REQUESTED = "changes_requested"
    CHECKS_FAILED = "checks_failed"
    CONFLICT = "conflict"
    GATE_FAILED = "gate_failed"
    CLOSED = "closed"
    DEQUEUED = "dequeued"


class MergeEnding(StrEnum):
    """What became of a merge that has not landed."""

    REFUSED = "refused"
    QUEUED = "queued"
    DEQUEUED = "dequeued"


@dataclass(frozen=True)
class ReviewRules:
    """What the board keeps of a repository's keys for review and merging. A gate is there as its `gate_digest`."""

    base: str
    forge: str
    trusted_accounts: tuple[str, ...]
    review_rows: bool
    approvals: int
    other_vendor: bool
    human_paths: tuple[str, ...]
    human_labels: tuple[str, ...]
    required_checks: tuple[str, ...]
    merge_method: str
    bypass_protection: bool
    delete_merged_branch: bool
    gates: tuple[str, ...]
    max_reworks: int

    @classmethod
    def of(cls, roster: Roster, repo: Repo) -> Self:
        policy = repo.review
        return cls(
            base=repo.base,
            forge=policy.forge,
            trusted_accounts=tuple(sorted(policy.trusted_accounts)),
            review_rows=policy.review_rows,
            approvals=policy.approvals,
            other_vendor=policy.other_vendor,
            human_paths=tuple(sorted(policy.human_paths)),
            human_labels=tuple(sorted(policy.human_labels)),
            required_checks=tuple(sorted(policy.required_checks)),
            merge_method=policy.merge_method,
            bypass_protection=policy.bypass_protection,
            delete_merged_branch=policy.delete_merged_branch,
            gates=tuple(sorted(map(gate_digest, policy.gates))),
            max_reworks=roster.autopilot.max_reworks,
        )


def gate_digest(gate: BatchGate) -> str:
    """Identify a gate without its command, which may hold a secret."""
    return hashlib.sha256(repr((gate.run, sorted(gate.paths))).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class ForgeReading:
    """What the forge and git say of a head.

    `commits` are those that it would bring into the base. `posted` is None on a plain remote; it was read after the
    board's verdict numbered `as_of`.
    """

    obstacles: tuple[Obstacle, ...]
    commits: tuple[str, ...]
    posted: tuple[RecordedVerdict, ...] | None
    as_of: int


@dataclass(frozen=True)
class Observation:
    """What a client has seen of a change. `rules` are its own roster's; `human_paths` maps a pattern to a file."""

    head: str
    rules: ReviewRules
    labels: tuple[str, ...]
    human_paths: Mapping[str, str]
    reading: ForgeReading | None = None

    @classmethod
    def of(
        cls,
        head: str,
        own: ReviewRules,
        synced: ReviewRules | None,
        *,
        paths: Sequence[str],
        row_labels: Sequence[str],
        labels: Sequence[str] = (),
    ) -> Self:
        """Match the changed `paths` and the pull request's `labels` against both sets of rules."""
        both = (own, synced or own)
        touched = {pattern: selected(paths, [pattern]) for rules in both for pattern in rules.human_paths}
        # Postgres folds the case of ASCII alone under some locales, so a label goes in the rule's own spelling too.
        present = {label.casefold() for label in (*row_labels, *labels) if not label.isascii()}
        respelt = [label for rules in both for label in rules.human_labels if label.casefold() in present]
        human_paths = {pattern: storable(files[0]) for pattern, files in touched.items() if files}
        return cls(head, own, tuple(map(storable, (*labels, *respelt))), human_paths)
