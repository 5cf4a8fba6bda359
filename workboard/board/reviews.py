"""Typed calls for changes: their verdicts and review rows, their merges, and their deploys."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.core.decoding import convert
from workboard.core.errors import RefusedError
from workboard.core.forge import Comment
from workboard.core.leases import name_rows
from workboard.core.reviews import (
    MergeEnding,
    Observation,
    Obstacle,
    RecordedVerdict,
    ReturnCause,
    ReviewRules,
    Verdict,
    Waivable,
)
from workboard.core.rows import Proof, State
from workboard.core.text import storable


@dataclass(frozen=True)
class MergeAttempt:
    """A merge that began and is not known to have ended. While it is `live`, the board refuses every "no"."""

    id: int
    head: str
    commit: str | None
    queued: bool
    live: bool


@dataclass(frozen=True)
class Change:
    """A branch or pull request with its rows that are not done. A row that has no open change has no `id`.

    `state` is in_review if any of its rows is. `head` is as the board last saw it, and `heads` are all it has had.
    `rules` are the board's for its repository, None until they are synced, and `rules_version` changes with them.
    """

    id: int | None
    rows: tuple[int, ...]
    in_review: tuple[int, ...]
    title: str
    state: State
    repo: str | None
    branch: str | None
    head: str | None
    heads: tuple[str, ...]
    pr_url: str | None
    holder: str | None
    authors: tuple[str, ...]
    labels: tuple[str, ...]
    verdicts: tuple[RecordedVerdict, ...]
    rules: ReviewRules | None
    rules_version: str | None
    merges: tuple[MergeAttempt, ...]

    @property
    def name(self) -> str:
        return name_rows(self.rows)

    @property
    def row(self) -> int:
        """The row that names the change in a call."""
        return (self.in_review or self.rows)[0]


@dataclass(frozen=True)
class Judgement:
    """What the board makes of a change. It is `held_back` if a row is held, waiting or out of review."""

    obstacles: tuple[Obstacle, ...]
    approvers: tuple[str, ...]
    ignored: tuple[str, ...]
    held_back: bool


@dataclass(frozen=True)
class StartedMerge:
    """A new merging mark. `earlier` are the commits of other tries at this head, which may have been pushed."""

    id: int
    earlier: tuple[str, ...]


class Waived(NamedTuple):
    rows: tuple[int, ...]
    commit: str
    waived: tuple[Waivable, ...]


@dataclass(frozen=True)
class ReviewRequest:
    """What a review row is to read."""

    row: int
    commit: str
    branch: str | None
    pr_url: str | None


def changes(board: Board, rows: Sequence[int] = (), repo: str | None = None) -> list[Change]:
    """The changes that these rows belong to; with none named, every change in review. The most urgent comes first."""
    return board.read_as(list[Change], "change_records", None, {"rows": list(rows), "repo": repo}, key="changes")


def judge(board: Board, change: Change, seen: Observation) -> Judgement:
    """Judge a change as it was seen, and store nothing."""
    return board.read_as(Judgement, "judgement", None, {"id": change.row, "seen": seen})


def observe(board: Board, seat: str | None, change: Change, seen: Observation) -> Judgement:
    """Store what was seen of a change, and judge it. Refused if the board has another head."""
    return board.call_as(Judgement, "observe_change", seat, {"id": change.row, "seen": seen})


def record_unreadable(board: Board, seat: str | None, change: Change, why: str) -> None:
    with suppress(RefusedError):  # it has closed meanwhile
        board.call("observe_change", seat, {"id": change.row, "error": storable(why)})


def record_verdict(
    board: Board, instance: str | None, change: Change, verdict: Verdict, posted: Comment | None
) -> int | None:
    """Record a verdict, and return the review row that it completed, if any."""
    args = {
        "id": change.row,
        "seen": change.head,
        "instance": instance,
        "decision": verdict.decision,
        "commit": verdict.commit,
        "remarks": verdict.remarks,
        "comment_id": posted and posted.id,
        "url": posted and posted.url,
    }
    review_row: int | None = board.call("review", verdict.reviewer, args)["review_row"]
    return review_row


def add_note(board: Board, seat: str | None, change: Change, note: str) -> None:
    for row in change.rows:
        board.call("note", seat, {"id": row, "text": note})


def waive(board: Board, seat: str, row: int, needs: Sequence[Waivable], reason: str) -> Waived:
    return board.call_as(Waived, "waive", seat, {"id": row, "needs": list(needs), "reason": reason})


def start_merge(
    board: Board,
    seat: str | None,
    change: Change,
    seen: Observation,
    term: timedelta,
    *,
    commit: str | None = None,
    replaces: int | None = None,
) -> StartedMerge:
    """Mark the change as merging for `term`, or be refused with its first obstacle. `commit` is about to be pushed."""
    args = {"id": change.row, "seen": seen, "rules_version": change.rules_version, "seconds": term}
    return board.call_as(StartedMerge, "start_merge", seat, args | {"commit": commit, "replaces": replaces})


def end_merge(
    board: Board, seat: str | None, change: Change, attempt: int | None, ending: MergeEnding, detail: str | None = None
) -> None:
    """Say what became of a merge. With no `attempt`, record why none was made."""
    args = {"id": change.row, "attempt": attempt, "outcome": ending, "detail": detail and storable(detail)}
    board.call("end_merge", seat, args)


def settle(
    board: Board,
    seat: str | None,
    change: Change,
    to: State,
    proof: Proof = Proof(),
    *,
    causes: Sequence[ReturnCause] = (),
    note: str | None = None,
) -> State:
    """Move the rows that are in review, and return their new state. Refused if they are held, or have changed."""
    args = {"rows": change.in_review, "seen": change.head, "to": to, "proof": proof, "causes": causes, "note": note}
    return board.call_as(State, "settle", seat, args, key="state")


def request_reviews(board: Board, seat: str | None, change: Change, row: Mapping[str, str]) -> list[int]:
    """Add the review rows that a change lacks, and return them. `row` is their title, title_key and body."""
    args = {"id": change.row, "commit": change.head, "row": row}
    return board.call_as(list[int], "request_reviews", seat, args, key="rows")


def cancel_stale_reviews(board: Board, seat: str | None) -> None:
    board.call("cancel_stale_reviews", seat, {})


def review_request(board: Board, review_row: int) -> ReviewRequest | None:
    found = board.read("review_request", None, {"id": review_row})["request"]
    return convert(found, ReviewRequest) if found else None


def undeployed(board: Board, repo: str) -> dict[int, str]:
    """The merged rows that no successful deploy has carried, each with its merge commit."""
    return {row["id"]: row["merge_commit"] for row in board.read("undeployed", None, {"repo": repo})["rows"]}


def start_deploy(
    board: Board, seat: str | None, repo: str, commit: str, rows: Sequence[int], place: str, longest: timedelta
) -> int:
    args = {"repo": repo, "commit": commit, "rows": list(rows), "place": place, "seconds": longest.total_seconds()}
    return int(board.call("start_deploy", seat, args)["id"])


def finish_deploy(board: Board, seat: str | None, deploy: int, outcome: str, detail: str | None) -> None:
    board.call("finish_deploy", seat, {"id": deploy, "outcome": outcome, "detail": detail})
