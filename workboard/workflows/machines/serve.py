"""The far end of an errand: what `workboard seat serve` does when another machine calls it over SSH."""

from pathlib import Path
from typing import Any, BinaryIO

from workboard.board.dispatches import DispatchLog
from workboard.board.location import recorded
from workboard.core.errors import InvalidError
from workboard.core.files import write_whole
from workboard.core.json_objects import parse_object
from workboard.core.settings import Settings
from workboard.workflows.dispatch import pending
from workboard.workflows.fleet import restart, status
from workboard.workflows.limits import machines
from workboard.workflows.machines import calls
from workboard.workflows.machines.calls import ANSWER_MARK, Failure, Operation, RemoteRequest, run_here
from workboard.workflows.seats import control, delivery, survey
from workboard.workflows.work.session import Session

MAX_REQUEST_BYTES = 32 * 2**20

_ERRANDS: tuple[Operation[Any, Any], ...] = (
    survey.SURVEY, delivery.SEND, pending.RECEIPTS, control.STATUS, control.LAUNCH, control.RELAUNCH, control.STOP,
    status.PULSES, restart.REVIVE,
    machines.STATUS, machines.METERS,
)  # fmt: skip


def serve(settings: Settings, stream: BinaryIO) -> str:
    message = stream.read(MAX_REQUEST_BYTES + 1)
    if len(message) > MAX_REQUEST_BYTES:
        raise InvalidError("bad_request", f"the request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes")
    try:
        sent = parse_object(message)
        request: RemoteRequest = calls.build(RemoteRequest, sent["request"])
        errand = {errand.name: errand for errand in _ERRANDS}[request.errand]
        orders = [calls.build(errand.order, order) for order in sent["orders"]]
    except (ValueError, KeyError, TypeError):
        hint = "It is for workboard's own use over SSH, with the same version on both machines."
        raise InvalidError("bad_request", "seat serve can't read its request", hint) from None

    session = Session(_adopted(settings, request))
    if request.board and DispatchLog(session.board).identity() != request.board:
        hint = "Point it at the dispatcher's: workboard init --url URL"
        raise InvalidError("other_board", "this machine is set up for another board", hint)
    results = run_here(session, errand, orders)
    return ANSWER_MARK + calls.dumps([{"failure" if isinstance(each, Failure) else "result": each} for each in results])


def _adopted(settings: Settings, request: RemoteRequest) -> Settings:
    """There is one roster, the dispatcher's. Seats here read a copy, which every errand refreshes."""
    copy = settings.home / "dispatcher-roster.toml"
    write_whole(copy, request.roster)
    socket = Path(request.tmux_socket) if request.tmux_socket else None
    return Settings(
        home=settings.home,
        roster_path=copy,
        url=settings.url or (None if recorded(settings.home) else request.url),
        tmux_socket=settings.tmux_socket or (socket if socket and socket.parent.is_dir() else None),
    )
