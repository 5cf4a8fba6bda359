"""Check the roster, and copy it to the board."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from workboard.core.roster.load import keep_roster, last_good_roster
from workboard.core.roster.model import Roster, Seat
from workboard.workflows.work.session import Session

if TYPE_CHECKING:
    from workboard.board.rosters import Synced


def check(session: Session) -> tuple[str, ...]:
    """Raise the roster's errors, and return its warnings. Needs no board."""
    roster = session.roster
    if session.roster_fault:
        raise session.roster_fault
    for name in roster.vendors:
        roster.vendor(name)  # loading the roster doesn't lay an override over its shipped profile
    warnings = list(roster.warnings)
    if not roster.seats:
        warnings.append("the roster has no seats, so nobody can act")
    for repo in roster.repos.values():
        if not repo.path.exists():
            warnings.append(f"repos.{repo.name}: there is no clone at {repo.path}")
    for seat in roster.seats.values():
        warnings += (f"seats.{seat.name}: {warning}" for warning in _seat_warnings(roster, seat))
    return tuple(warnings)


def sync(session: Session) -> "Synced":
    """Copy the roster to the board. From an agent's process, one that loosens the review rules is refused."""
    from workboard.board.rosters import sync_roster  # `check` need not load the database driver
    from workboard.workflows.work.people import own_agent_seat

    synced = sync_roster(session.board, session.roster, may_loosen=own_agent_seat(session) is None)
    if last_good_roster(session.settings):  # or a later fault would bring back an older one than the board has
        keep_roster(session.settings.home, session.roster)
    return synced


def _seat_warnings(roster: Roster, seat: Seat) -> Iterator[str]:
    vendor = roster.vendor(seat.vendor)
    for key, value, flag in (("model", seat.model, vendor.model_flag), ("effort", seat.effort, vendor.effort_flag)):
        if value and not flag:
            yield f"its {key} can't be set at launch, since vendor {vendor.name} has no {key}_flag"
    folder = None if seat.host else roster.start_dir(seat)
    if folder and not folder.is_dir():
        yield f"there is no folder {folder}"
