"""Judges the base branch by its own record of the commands that were accepted. It shares no code with workboard.

Each commit of work adds one file that no other commit has, so the files that arrive on the base say which head landed,
whatever the merge method.
"""

import subprocess
from dataclasses import dataclass, field
from typing import NamedTuple


class Violation(BaseException):
    """Not an Exception, which a command that is under way would report as its own bug."""


class Rules(NamedTuple):
    approvals: int = 1
    other_vendor: bool = False
    human_labels: frozenset[str] = frozenset()
    human_folders: frozenset[str] = frozenset()

    def tightened_by(self, other):
        return Rules(max(self[0], other[0]), *(mine | theirs for mine, theirs in zip(self[1:], other[1:], strict=True)))


class Verdict(NamedTuple):
    seat: str
    family: str
    head: str
    approves: bool


@dataclass(eq=False)
class Change:
    """The record of a change. `kept_labels` are all that no person has taken off. `heads` has each one's files."""

    rows: tuple[int, ...]
    labels: dict[int, set[str]]
    kept_labels: set[str]
    authors: dict[str, str] = field(default_factory=dict)
    heads: dict[str, set[str]] = field(default_factory=dict)
    released: str | None = None
    in_review: set[int] = field(default_factory=set)
    awaited: set[int] = field(default_factory=set)
    verdicts: list[Verdict] = field(default_factory=list)


class Checker:
    def __init__(self, origin, families):
        self.origin = origin
        self.families = families
        self.rules = Rules()
        self.changes = {}
        self.landings = []
        self._work = {}  # each file, in the order written: its change, and the commit that added it
        self._arrived = set()
        self._tip = self._git("rev-parse", "main")[0]

    def opened(self, labels):
        change = Change(tuple(labels), labels, set().union(*labels.values()))
        self.changes |= dict.fromkeys(change.rows, change)
        return change

    def taken(self, change, seat):
        change.authors[seat] = self.families[seat]
        change.in_review.clear()

    def committed(self, change, head, file, worktree):
        self._work[file] = change, head
        files = self._git("ls-tree", "-r", "--name-only", head, folder=worktree)
        change.heads[head] = {name for name in files if name in self._work and self._work[name][0] is change}

    def released(self, change, head):
        change.released = head
        change.in_review = set(change.rows)

    def moved(self, row, state):
        in_review = self.changes[row].in_review
        (in_review.add if state == "in_review" else in_review.discard)(row)

    def reviewed(self, change, seat, head, *, approves):
        change.verdicts.append(Verdict(seat, self.families[seat], head, approves))
        if not approves:
            change.in_review.clear()

    def labelled(self, row, label):
        self.changes[row].labels[row].add(label)
        self.changes[row].kept_labels.add(label)

    def unlabelled(self, row, label, seat):
        change = self.changes[row]
        change.labels[row].discard(label)
        if self.families[seat] == "human" and not any(label in labels for labels in change.labels.values()):
            change.kept_labels.discard(label)

    def synced(self, rules, seat):
        self.rules = rules if self.families[seat] == "human" else self.rules.tightened_by(rules)

    def pushed_to_base(self, commit):
        """Someone's own commit, such as a revert, which no rule covers."""
        self._tip = commit

    def check_base(self):
        """Judge what has arrived since the last look. Called before the record changes, so it is judged as of then."""
        (tip,) = self._git("rev-parse", "main")
        if tip == self._tip:
            return
        added = set(self._git("diff", "--name-only", "--no-renames", "--diff-filter=A", self._tip, tip))
        self._tip = tip
        _require(added, f"{tip} brings nothing new, so something landed twice")
        _require(added <= self._work.keys(), f"{tip} brings files that nobody wrote: {added}")
        self._arrived |= added
        for change, head in dict(work for file, work in self._work.items() if file in added).items():
            _require((change, head) not in self.landings, f"{head} of rows {change.rows} landed twice")
            _require(change.heads[head] <= self._arrived, f"only a part of {head} landed")
            _require(not (unmet := self.unmet(change, head)), f"{head} of rows {change.rows} landed {', '.join(unmet)}")
            self.landings.append((change, head))

    def check_done(self, done_rows):
        for row in done_rows & self.changes.keys():
            change = self.changes[row]
            _require(change.heads[change.released] <= self._arrived, f"row {row} is done, and the base lacks its work")

    def unmet(self, change, head):
        """Each reason why this head may not land now."""
        approvers, objectors = {}, set()
        for verdict in change.verdicts:
            if verdict.head != head:
                continue
            if not verdict.approves:
                approvers.clear()
                objectors.add(verdict.seat)
            elif verdict.seat not in change.authors:
                approvers[verdict.seat] = verdict.family
                objectors.discard(verdict.seat)
        folders = {file.partition("/")[0] for file in change.heads[head]}
        for_human = change.kept_labels & self.rules.human_labels or folders & self.rules.human_folders
        outsiders = set(approvers.values()) - set(change.authors.values())
        reasons = {
            "after a no": change.in_review != set(change.rows) or change.awaited or objectors - change.authors.keys(),
            "with too few approvals": len(approvers) < self.rules.approvals,
            "with no other family's approval": self.rules.other_vendor and not outsiders,
            "with no human's approval": for_human and "human" not in approvers.values(),
        }
        return [reason for reason, applies in reasons.items() if applies]

    def _git(self, *args, folder=None):
        return subprocess.check_output(["git", "-C", folder or self.origin, *args], text=True).split()


def _require(condition, message):
    if not condition:
        raise Violation(message)
