"""Resting an account whose agent ran into a usage limit or an API error. The rules are in `sql/helpers/rests.sql`."""

from datetime import datetime

from workboard.board import meters as board_meters
from workboard.core.budget import Account
from workboard.core.rests import Limit
from workboard.workflows.limits.budget import require_account
from workboard.workflows.work.session import Session


def rest(session: Session, seat: str, limit: Limit, *, seen_at: datetime | None = None) -> None:
    """Rest the seat's account until the limit resets, or else for a back-off. A send that it has not taken is over.

    A limit that is still showing changes nothing. `seen_at` is the board's time before the screen was read.
    """
    board_meters.rest(session.board, session.actor, seat, limit, seen_at)


def resume(session: Session, account: Account) -> bool:
    """End an account's rest now, and start its back-off afresh. False if it was not resting."""
    require_account(session, account)
    return board_meters.end_rest(session.board, session.actor, account)
