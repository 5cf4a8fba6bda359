"""What needs the operator, and telling them of each new need once."""

import uuid
from contextlib import suppress
from dataclasses import fields, replace
from datetime import timedelta
from typing import NamedTuple

from workboard.board import waits as board_waits
from workboard.board.waits import FoundNeed, FoundNeeds, Round
from workboard.core import state
from workboard.core.errors import InvalidError
from workboard.core.files import LockBusyError, locked, write_whole
from workboard.core.roster.model import Roster
from workboard.core.text import inert, one_line
from workboard.core.waits import Need, Reason
from workboard.workflows.work import notify as notify_command
from workboard.workflows.work.next_step import prompt_step, step_for
from workboard.workflows.work.session import Session

_CLAIM = timedelta(seconds=notify_command.TIMEOUT + 15)


class Needs(NamedTuple):
    """The needs that hold up the most work first. A flood of one kind is cut, and `total` counts them all."""

    listed: tuple[Need, ...]
    total: int


def read(session: Session, unstored: Round | None = None) -> Needs:
    return _completed(board_waits.needs(session.board, unstored))


def notify(session: Session, unstored: Round | None = None) -> int:
    """Run the roster's notify command for the new needs, and count them. If it raises, they are still new next time.

    The board records what has been told, so that several machines, or one that restarts, tell it once.
    """
    if not session.roster.notify.command:
        return 0
    token = uuid.uuid4()
    try:
        new = _completed(board_waits.claim_needs(session.board, token, _CLAIM))
    except InvalidError as error:
        if error.code != "not_allowed":
            raise
        _notify_without_the_board(session, unstored)
        return 0
    if not new.total:
        return 0
    told = False
    try:
        tell(session.roster, new)
        told = True
    finally:
        board_waits.settle_needs(session.board, token, told=told)
    return new.total


def _notify_without_the_board(session: Session, unstored: Round | None) -> None:
    """For a login that may not write: the record of what has been told is in the state folder."""
    record = state.notified(session.settings.home)
    with suppress(LockBusyError), locked(record.with_suffix(".lock"), wait=0):  # busy: another screen is telling it
        told = set(record.read_text(errors="replace").splitlines()) if record.exists() else set()
        current = {f"{need.kind} {need.subject}": need for need in read(session, unstored).listed}
        if new := tuple(need for key, need in current.items() if key not in told):
            tell(session.roster, Needs(new, len(new)))
        if current.keys() != told:
            write_whole(record, "".join(f"{key}\n" for key in sorted(current)))


def tell(roster: Roster, new: Needs) -> None:
    """Run the roster's notify command for these needs, whether or not they were told before."""
    first = new.listed[0]
    line = f"{first.kind.upper()} {first.subject}: {inert(one_line(first.title))}"
    more = f" (and {new.total - 1} more)" if new.total > 1 else ""
    notify_command.run(roster.notify.command or "", line + more, {"needs": new.listed}, cwd=roster.path.parent)


def _completed(found: FoundNeeds) -> Needs:
    return Needs(tuple(map(_with_next_step, found.needs)), found.total)


def _with_next_step(found: FoundNeed) -> Need:
    need = Need(**{field.name: getattr(found, field.name) for field in fields(Need)})
    if found.kind == Reason.PROMPT and found.seat:
        return replace(need, next=prompt_step(found.seat, found.request))
    return replace(need, next=step_for(found.wait)) if found.wait else need
