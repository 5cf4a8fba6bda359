"""A seat's screen as plain text, for a person to read from afar."""

from dataclasses import dataclass, field

from workboard.adapters.terminal.layout import read_rows
from workboard.core.dispatches import SeatState
from workboard.core.text import masked_text, secrets_in
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats.control import SeatOrder
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.session import Session

_MOST = 100_000


@dataclass(frozen=True)
class ScreenText:
    state: SeatState
    reason: str
    text: str = ""
    requests: dict[str, str] = field(default_factory=dict)  # the commands that wait for permission, by request id


def read(session: Session, seat: str) -> ScreenText:
    """Read the screen on the seat's machine. If that fails, the state is unknown and the reason says why."""
    [found] = run_on_seats(session, READ_SCREEN, [SeatOrder(seat)])
    return ScreenText(SeatState.UNKNOWN, str(found)) if isinstance(found, Failure) else found


def _read_here(session: Session, order: SeatOrder) -> ScreenText:
    terminal = Terminal(session, order.seat)
    look = terminal.look()
    capture = terminal.tmux.capture(terminal.pane.id)[1] if terminal.pane else ""
    text = masked_text("\n".join(row.text for row in read_rows(capture)), _MOST, secrets_in(terminal.vendor.env))
    return ScreenText(look.state, look.reason, text, {each.id: each.command for each in terminal.requests()})


READ_SCREEN = Operation("screen", SeatOrder, ScreenText, _read_here, needs_board=False)
