"""Typed calls for changes in review: their verdicts, their review rows, and how they leave review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.core.forge import Comment
from workboard.core.leases import name_rows
from workboard.core.reviews import Decision, Verdict
from workboard.core.rows import Proof, State


class Recorded(NamedTuple):
    """A verdict on the board, with the id of the pull-request comment that carries it, if one does."""

    verdict: Verdict
    comment_id: int | None


@dataclass(frozen=True)
class Change:
    """The rows that share one pull request. `head` is its head as the board last saw it."""

    rows: tuple[int, ...]
    title: str
    state: State
    repo: str | None
    branch: str | None
    head: str | None
    pr_url: str | None
    holder: str | None
    authors: tuple[str, ...]
    labels: tuple[str, ...]
    verdicts: tuple[Recorded, ...]

    @property
    def name(self) -> str:
        return name_rows(self.rows)


@dataclass(frozen=True)
class ReviewRequest:
    """What a review row is to read, and the seats that may."""

    row: int
    commit: str
    branch: str | None
    pr_url: str | None
    reviewers: tuple[str, ...]


def changes(board: Board, rows: Sequence[int] = (), repo: str | None = None) -> list[Change]:
    """The changes that these rows belong to; with none named, every change in review. The most urgent comes first."""
    return [_change(found) for found in board.read("changes", None, {"rows": list(rows), "repo": repo})["changes"]]


def record_verdict(
    board: Board, instance: str | None, change: Change, verdict: Verdict, posted: Comment | None
) -> int | None:
    """Returns the review row that the verdict completed, if any."""
    args = {
        "id": change.rows[0],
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


def settle(board: Board, seat: str | None, change: Change, to: State, proof: Proof, note: str | None = None) -> None:
    """Refused if the rows are held, or have changed since `change` was read."""
    args = {"rows": list(change.rows), "seen": change.head, "to": to, "proof": proof, "note": note}
    board.call("settle", seat, args)


def request_reviews(
    board: Board, seat: str | None, change: Change, row: Mapping[str, str], *, count: int, human: bool
) -> list[int]:
    """Returns the review rows that had to be added. `row` is their title, title_key and body."""
    args = {"id": change.rows[0], "commit": change.head, "row": dict(row), "count": count, "human": human}
    return list(board.call("request_reviews", seat, args)["rows"])


def cancel_stale_reviews(board: Board, seat: str | None) -> None:
    board.call("cancel_stale_reviews", seat, {})


def review_request(board: Board, review_row: int) -> ReviewRequest | None:
    found = board.read("review_request", None, {"id": review_row})["request"]
    return ReviewRequest(**{**found, "reviewers": tuple(found["reviewers"])}) if found else None


def _change(found: Answer) -> Change:
    return Change(
        rows=tuple(found["rows"]),
        title=found["title"],
        state=State(found["state"]),
        repo=found["repo"],
        branch=found["branch"],
        head=found["head"],
        pr_url=found["pr_url"],
        holder=found["holder"],
        authors=tuple(found["authors"]),
        labels=tuple(found["labels"]),
        verdicts=tuple(
            Recorded(Verdict(each["reviewer"], Decision(each["decision"]), each["commit"]), each["comment_id"])
            for each in found["verdicts"]
        ),
    )


# Typed calls for deploys.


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
