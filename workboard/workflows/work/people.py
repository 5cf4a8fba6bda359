"""Keeping an agent from speaking for a person. This prevents accidents; it can't stop an agent that means to."""

from workboard.core.errors import RefusedError
from workboard.workflows.work import identity
from workboard.workflows.work.session import Session


def own_agent_seat(session: Session) -> str | None:
    """The agent's seat that this process runs in, whichever seat it acts as. None for a person's process."""
    # The ancestors too, since `WORKBOARD_SEAT=operator work-task …` changes the variable for one command only.
    above = (process.variable("WORKBOARD_SEAT") for process in identity.ancestors_below_tmux())
    for name in (session.settings.seat, *above):
        seat = session.roster.seats.get(name or "")
        if seat and not seat.is_human and not identity.is_inherited_seat(seat.name, session.settings.instance):
            return seat.name
    return None


def decides(session: Session) -> bool:
    """Whether the caller may decide what is a person's to decide. Anyone may, if the roster has no person."""
    people = [seat.name for seat in session.roster.seats.values() if seat.is_human]
    return not people or (session.actor in people and not own_agent_seat(session))


def require_own_word(session: Session, what: str) -> None:
    """Refuse a person's verdict, answer or the like when it comes from an agent's process."""
    if session.seat.is_human and (agent := own_agent_seat(session)):
        message = f"this process is the agent {agent}, so its {what} can't stand as that of {session.seat.name}"
        raise RefusedError("not_a_person", message, "A person gives it from a terminal of their own.")
