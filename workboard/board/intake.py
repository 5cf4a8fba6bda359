"""Typed calls for plans, schedules and tracked issues."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.core.rows import Draft, State

CAMPAIGN = ""  # the key of a plan's campaign


class PlanAction(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    KEPT = "kept"  # the plan has changed, but someone has touched the row
    DROPPED = "dropped"  # the plan no longer has it


class PlanStep(NamedTuple):
    """A row to file, after the rows of these keys. `digest` is of what the plan says of it."""

    key: str
    draft: Draft
    after: Sequence[str]
    title_key: str
    digest: str
    problems: Sequence[str] = ()


class Filing(NamedTuple):
    """A plan's campaign and then its rows, each behind those that it comes after. `name` begins their source ids.

    `origin` stands for the file and all that was given with it, which stay the same when the plan gets another name.
    """

    name: str
    steps: Sequence[PlanStep]
    origin: str | None = None


@dataclass(frozen=True)
class FiledRow:
    id: int | None
    action: PlanAction
    state: State


@dataclass(frozen=True)
class ClashGroup:
    """Drafts by their places in a list. One that is `alone` can't run beside another of the `members`."""

    members: frozenset[int]
    alone: frozenset[int]


@dataclass(frozen=True)
class ScheduleRecord:
    """The `times` that the board knows a schedule by, and `since` when they count. `unfinished` is its last run."""

    times: str
    since: datetime
    unfinished: int | None = None


class Withdrawal(StrEnum):
    """Why an issue no longer asks for work."""

    CLOSED = "closed"
    UNLABELLED = "unlabelled"
    GONE = "gone"

    @property
    def words(self) -> str:
        return {"closed": "was closed", "unlabelled": "has lost its label", "gone": "was deleted or moved"}[self]


class IssueStage(StrEnum):
    WAITING = "waiting"
    TAKEN = "taken"
    IN_REVIEW = "in_review"
    DONE = "done"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class TrackedIssue:
    """An issue that has a row. It `is_followed` while a change to it could bear on that row.

    `digest` is of its text as last read. It `is_unsaid` if it has not been told the row's `stage` and `link`.
    """

    row: int
    number: int
    digest: str
    withdrawn: Withdrawal | None
    is_followed: bool
    stage: IssueStage
    link: str | None
    is_unsaid: bool
    url: str | None


class IssueText(NamedTuple):
    """An open issue as a row. `doubt` is why a person must read it first."""

    number: int
    url: str
    draft: Draft
    title_key: str
    digest: str
    is_trusted: bool
    doubt: str | None


def file_plan(board: Board, seat: str | None, filing: Filing, *, dry_run: bool) -> dict[str, FiledRow]:
    """File a plan, and say by key what became of each row."""
    ask = board.read_as if dry_run else board.call_as
    return ask(dict[str, FiledRow], "plan", seat, filing._asdict(), key="rows")


def clashes(board: Board, drafts: Sequence[Draft]) -> list[ClashGroup]:
    """Ask which of these drafts would be kept apart by their reservations, once they were ready rows."""
    rows = [
        {
            "id": at,
            "state": State.READY,
            "kind": each.kind,
            "repo": each.repo,
            "paths": each.paths,
            "shared": each.shared,
        }
        for at, each in enumerate(drafts)
    ]
    return board.read_as(list[ClashGroup], "clashes", None, {"drafts": rows}, key="groups")


def begin_schedule(board: Board, name: str, times: str) -> None:
    board.call("begin_schedule", None, {"name": name, "times": times})


def run_schedule(board: Board, name: str, due: datetime, filing: Filing) -> int | None:
    campaign: int | None = board.call("run_schedule", None, {"name": name, "due": due, "plan": filing})["campaign"]
    return campaign


def tracked_issues(board: Board, repo: str, numbers: Sequence[int]) -> list[TrackedIssue]:
    """Read the issues of these numbers, and all that are followed or unsaid."""
    return board.read_as(list[TrackedIssue], "issues", None, {"repo": repo, "numbers": numbers}, key="issues")


def bring_in_issue(board: Board, text: IssueText) -> tuple[int, str]:
    """Give an issue its row, or the row its new text. Returns the row, and a word for what was done."""
    answer = board.call("bring_in_issue", None, text._asdict())
    return answer["row"], answer["outcome"]


def withdraw_issue(board: Board, row: int, why: Withdrawal, reason: str) -> str:
    return board.call_as(str, "withdraw_issue", None, {"id": row, "why": why, "reason": reason}, key="outcome")


def record_write_back(board: Board, issue: TrackedIssue, *, closed: bool) -> None:
    board.call("record_write_back", None, {"id": issue.row, "stage": issue.stage, "link": issue.link, "closed": closed})
