"""Typed calls for probes, the rows that `doctor --live` sends. Their rules are in `sql/helpers/probes.sql`."""

from workboard.board.connection import Board
from workboard.core.rows import Draft, Row

_SOURCE = "workboard-doctor:"


def add_probe(board: Board, actor: str | None, draft: Draft, seat: str) -> Row:
    args = {"seat": seat, "title_key": _SOURCE + seat, "waiver": "workboard wrote it"}
    return board.call_as(Row, "add_probe", actor, draft._asdict() | args, key="row")


def close_probes(board: Board, actor: str | None, seat: str, reason: str) -> tuple[int, ...]:
    """Cancel the seat's probes that are open, and list all that it has had."""
    return board.call_as(tuple[int, ...], "close_probes", actor, {"seat": seat, "reason": reason}, key="rows")


def probed_seat(row: Row) -> str | None:
    """Name the seat that a probe is for. None for any other row."""
    source = row.source_id or ""
    return source.removeprefix(_SOURCE) if source.startswith(_SOURCE) else None
