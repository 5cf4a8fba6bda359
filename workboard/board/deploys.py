"""Typed calls for deploys."""

from collections.abc import Sequence
from datetime import timedelta

from workboard.board.connection import Board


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
