"""The gate lead's view: the ledger, beside what each unit's process, worktree and pull request show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workboard.board import fleet
from workboard.core.fleet import Entry, Phase, Pulse, Symptom, real_phase, symptoms
from workboard.core.plain import HIDDEN
from workboard.workflows.dispatch.errands import Failure, run_errand
from workboard.workflows.dispatch.pulses import PULSES, PulseOrder
from workboard.workflows.fleet.pulls import PullNews, read_pulls
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Unit(Entry):
    """`dead` is presumed, for the `symptoms`, and `why` puts them in words. `unknown` is what could not be read."""

    dead: bool
    symptoms: tuple[Symptom, ...]
    why: str | None
    real_phase: Phase
    pull: PullNews | None
    unknown: tuple[str, ...]
    pulse: Pulse = field(metadata=HIDDEN)


def status(session: Session, repo: str | None = None) -> list[Unit]:
    if repo is not None:
        session.roster.repo(repo)
    return examine(session, fleet.ledger(session.board, repo), with_pulls=True)


def examine(session: Session, entries: Sequence[Entry], *, with_pulls: bool) -> list[Unit]:
    pulses = _read_pulses(session, entries)
    pulls = read_pulls(session, entries) if with_pulls else {}
    return [_judge(session, each, pulses.get(each.row, Pulse(each.row)), pulls.get(each.row)) for each in entries]


def _read_pulses(session: Session, entries: Sequence[Entry]) -> Mapping[int, Pulse]:
    seats = [seat for seat in session.roster.seats if any(each.held and each.seat == seat for each in entries)]
    pulses: dict[int, Pulse] = {}
    for seat, found in zip(seats, run_errand(session, PULSES, list(map(PulseOrder, seats))), strict=True):
        if isinstance(found, Failure):
            pulses |= {each.row: Pulse(each.row, unreadable=found.message) for each in entries if each.seat == seat}
        else:
            pulses |= {pulse.row: pulse for pulse in found.of_rows}
    return pulses


def _judge(session: Session, entry: Entry, pulse: Pulse, pull: PullNews | str | None) -> Unit:
    seat = session.roster.seats.get(entry.seat or "")
    at_own_pace = seat is not None and seat.is_human and entry.unit is None
    found = symptoms(entry, pulse, session.roster.fleet.interval) if entry.held and not at_own_pace else {}
    return Unit(
        **vars(entry),
        dead=bool(found),
        symptoms=tuple(found),
        why="; ".join(found.values()) or None,
        real_phase=real_phase(entry, pulse),
        pull=pull if isinstance(pull, PullNews) else None,
        unknown=tuple(unread for unread in (pulse.unreadable, pull) if isinstance(unread, str)),
        pulse=pulse,
    )
