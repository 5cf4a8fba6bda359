"""Typed calls for export, and for restoring one."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from workboard.board.connection import Board


class Line(NamedTuple):
    """A line of an export, or of what is staged from it: one record of the table that `kind` stands for."""

    kind: str
    values: dict[str, Any]


class Resident(NamedTuple):
    """A row that the board has."""

    id: int
    created_at: datetime
    source_id: str | None
    updated_at: datetime
    notes: int


def lines(board: Board) -> Iterator[Line]:
    """All are fetched before the first is given, so that a slow reader holds no snapshot open."""
    found = board.query("select kind, line from workboard.export_lines()")
    return (Line(each["kind"], json.loads(each["line"])) for each in found)


def residents(board: Board) -> tuple[list[Resident], set[str]]:
    """Every row, by id, and the roster's repositories."""
    answer = board.read("residents", None, {})
    rows = [
        Resident(id, datetime.fromisoformat(created_at), source_id, datetime.fromisoformat(updated_at), notes)
        for id, created_at, source_id, updated_at, notes in answer["rows"]
    ]
    return rows, set(answer["repos"])
