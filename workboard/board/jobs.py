"""What the board knows of launched jobs."""

from collections.abc import Mapping

from workboard.board.connection import Board


def log_event(board: Board, kind: str, seat: str | None, data: Mapping[str, object]) -> None:
    board.call("job_event", None, {"kind": kind, "seat": seat, "data": data})


def lease_was_lost(
    board: Board, seat: str, fence: int | None, unit: str | None, launched_at: float, frozen_at: float
) -> bool:
    args = {"seat": seat, "fence": fence, "unit": unit, "launched_at": launched_at, "frozen_at": frozen_at}
    return bool(board.read("job_lease", None, args)["lost"])
