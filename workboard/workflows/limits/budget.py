"""Every account's budget, from the readings that all machines have shared."""

from datetime import UTC, datetime, timedelta

from workboard.board import meters as board_meters
from workboard.core.budget import Account, Budget, Budgets, Evidence, Reading, judge
from workboard.core.errors import InvalidError
from workboard.core.roster.model import Seat
from workboard.core.units import format_duration
from workboard.workflows.limits import meters
from workboard.workflows.work.session import Session

MIN_TERM = timedelta(seconds=1)
MAX_TERM = timedelta(days=7)


def read(session: Session) -> Budgets:
    """Judge every account by the board's readings. It reads no meter: have each machine `publish` first."""
    roster = session.roster
    now, evidence = board_meters.evidence(session.board, roster.seats.values())
    accounts = meters.accounts(roster.seats.values())
    return Budgets(now, tuple(judge(each, roster.vendor(each.vendor).meter, evidence[each], now) for each in accounts))


def read_here(session: Session, seat: Seat) -> Budgets:
    """Publish this machine's meters for the seat's account, and then read every budget."""
    meters.publish(session, meters.neighbours(session, seat))
    return read(session)


def read_alone(session: Session, seat: Seat, on_its_way: int, worked_at: datetime | None) -> Budgets:
    """Judge the seat's budget with no board: by this machine's meter, and the caller's own count of its work."""
    account, now = Account.of(seat), datetime.now(UTC)
    found = meters.read(session, account, meters.neighbours(session, seat))
    readings = (
        [Reading(found.source, now, found.samples[-1] if found.samples else None, found.problem)] if found else []
    )
    evidence = Evidence(readings, (), on_its_way, worked_at)
    verdict = judge(account, session.roster.vendor(seat.vendor).meter, evidence, now)
    return Budgets(now, (verdict,))


def require_account(session: Session, account: Account) -> None:
    known = meters.accounts(session.roster.seats.values())
    if account not in known:
        listed = ", ".join(map(str, known)) or "none"
        raise InvalidError("unknown_account", f"no seat uses {account}", f"The roster's accounts are: {listed}.")


def set_by_hand(session: Session, account: Account, left_percent: float, term: timedelta) -> Budget:
    require_account(session, account)
    if session.roster.vendor(account.vendor).meter.unmetered:
        raise InvalidError("unmetered", f"{account.vendor} is unmetered, so a figure would have no effect")
    if not 0 <= left_percent <= 100:
        raise InvalidError("bad_percent", f"the percent left must be from 0 to 100, not {left_percent:g}")
    if not MIN_TERM <= term <= MAX_TERM:
        limits = f"{format_duration(MIN_TERM)} to {format_duration(MAX_TERM)}"
        raise InvalidError("bad_term", f"a figure set by hand lasts from {limits}")
    board_meters.set_by_hand(session.board, session.actor, account, left_percent, term)
    return next(each for each in read(session).vendors if (each.vendor, each.account) == account)
