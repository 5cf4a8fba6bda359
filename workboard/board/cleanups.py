"""Typed calls for the worktrees that takes have left behind."""

from dataclasses import dataclass
from pathlib import Path

from workboard.board.connection import Board


@dataclass(frozen=True)
class Leftover:
    """A worktree as the board knows it. `unfinished` names a row of it that is still open, and its state."""

    path: Path
    repo: str
    branch: str
    rows: tuple[int, ...]
    fences: tuple[int, ...]
    unfinished: str | None
    holder: str | None
    made: bool
    merged_heads: tuple[str, ...]
    reviewed_heads: tuple[str, ...]


def leftovers(board: Board, machine: str, *, repo: str | None = None, path: Path | None = None) -> list[Leftover]:
    found = board.read("worktrees", None, {"machine": machine, "repo": repo, "worktree": path and str(path)})
    return [
        Leftover(
            path=Path(each["path"]),
            repo=each["repo"],
            branch=each["branch"],
            rows=tuple(each["rows"]),
            fences=tuple(each["fences"]),
            unfinished=each["unfinished"],
            holder=each["holder"],
            made=each["made"],
            merged_heads=tuple(each["merged_heads"]),
            reviewed_heads=tuple(each["reviewed_heads"]),
        )
        for each in found["worktrees"]
    ]


def record_cleaned(board: Board, seat: str | None, leftover: Leftover) -> None:
    args = {"fences": list(leftover.fences), "rows": list(leftover.rows), "worktree": str(leftover.path)}
    board.call("cleaned", seat, args)
