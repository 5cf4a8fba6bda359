"""The readings that only a seat's own machine can take. Nothing here touches a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree
from workboard.board.dispatches import Facts, RecentWorktree
from workboard.core.dispatches import Survey
from workboard.core.errors import WorkboardError
from workboard.core.roster.model import Seat
from workboard.workflows.limits import host, meters
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats.route import launch_options
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work import carry_over
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class SurveyOrder:
    seat: str
    worktrees: tuple[RecentWorktree, ...]
    with_screen: bool
    quick: bool = False  # one look at the screen, and no meters


def survey(
    session: Session, seats: Sequence[Seat], facts: Facts, *, with_screen: bool, quick: bool = False
) -> dict[str, Survey | Failure]:
    """Survey the seats that have terminals."""
    known = {seat.name: facts.seat(seat.name) for seat in seats if not seat.is_human}
    orders = [SurveyOrder(name, seat.worktrees, with_screen, quick) for name, seat in known.items()]
    return dict(zip(known, run_on_seats(session, SURVEY, orders), strict=True))


def survey_seat(session: Session, order: SurveyOrder) -> Survey:
    pressure = host.read(session)
    unsaved = next(filter(None, (_unsaved_work(session, order.seat, each) for each in order.worktrees)), None)
    if not order.with_screen:
        return Survey(pressure, unsaved)
    terminal = Terminal(session, order.seat)
    with terminal.sender_lock() as won:
        pass  # held any longer, a look would stop a real send
    look, seat = terminal.look() if order.quick else terminal.steady_look(), terminal.seat
    if terminal.serves_one_row:  # the next row gets another, even by keys
        look = replace(look, model=seat.model, effort=seat.effort)
    return Survey(pressure, unsaved, not won, look, launch_options(terminal))


def _unsaved_work(session: Session, seat: str, worktree: RecentWorktree) -> str | None:
    """Save what an ended lease left uncommitted in the worktree, or else say why that can't be done."""
    path = Path(worktree.path)
    if not path.exists():
        return None
    try:
        carry_over.save_if_ended(session, seat, Worktree(Clone(path), path, worktree.branch))
    except (WorkboardError, OSError) as error:
        return f"a worktree whose work can't be read and saved, {path}: {error}"
    return None


def _publish_meters(session: Session, orders: Sequence[SurveyOrder]) -> None:
    if not orders[0].quick:
        meters.publish(session, meters.neighbours(session, session.roster.seat(orders[0].seat)))


SURVEY = Operation("survey", SurveyOrder, Survey, survey_seat, once_a_machine=_publish_meters)
