"""Typed calls for starting work: what the gates read, the log of dispatches, and what a runner asks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from threading import Lock
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.leases import Claimant
from workboard.core.decoding import convert
from workboard.core.dispatches import Clear, Route, Send, SendStep, Waiver
from workboard.core.rows import Kind, State

RUNNER_INSTANCE = "runner:"


class Excuse(StrEnum):
    """Why an ending spends no attempt. The board finds some by itself: see `sql/helpers/attempts.sql`."""

    QUESTION = "question"
    LIMIT = "limit"
    OUTAGE = "outage"
    REBOOT = "reboot"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Unsuited:
    """Why a row doesn't suit a seat."""

    message: str
    hint: str = ""


@dataclass(frozen=True)
class RowFacts:
    """What the gates ask the board about a row."""

    id: int
    title: str
    body: str
    kind: Kind
    state: State
    repo: str | None
    labels: tuple[str, ...] = ()
    holder: str | None = None
    waiting_for: tuple[int, ...] = ()
    brief_waiver: str | None = None
    not_ready: str | None = None  # why no seat may take it yet
    unsuited: Mapping[str, Unsuited] = field(default_factory=dict)  # by seat
    preferred: tuple[str, ...] = ()  # the seats to try first: rework's authors and their families, or who has its files
    on_its_way_to: tuple[str, ...] = ()
    failed_attempts: int = 0
    no_room: str | None = None  # why a cap or a reservation would refuse its take
    unanswered_by: tuple[str, ...] = ()  # seats that were sent it, however long ago, and may yet act on that
    # By seat, why the last take on its machine failed, until it is time to try again.
    failed_takes: Mapping[str, str] = field(default_factory=dict)
    can_wait: bool = False  # it is new and not urgent, so an account's pace holds it back

    def tagged(self, prefix: str) -> list[str]:
        """The values of its `prefix:value` labels, whatever the case of the prefix."""
        parts = (label.partition(":") for label in self.labels)
        return [value for name, colon, value in parts if colon and name.lower() == prefix]


@dataclass(frozen=True)
class RecentWorktree:
    path: str
    branch: str


@dataclass(frozen=True)
class SeatFacts:
    holds: tuple[int, ...] = ()
    awaits: tuple[int, ...] = ()  # rows sent to it that it has not taken yet
    worktrees: tuple[RecentWorktree, ...] = ()
    being_sent: bool = False  # a dispatch to it is open, at whatever step

    @property
    def is_free(self) -> bool:
        return not (self.holds or self.being_sent)


@dataclass(frozen=True)
class Facts:
    roster_digest: str | None
    rows: Mapping[int, RowFacts]
    seats: Mapping[str, SeatFacts]

    def seat(self, name: str) -> SeatFacts:
        return self.seats.get(name, SeatFacts())


@dataclass(frozen=True)
class Allowance:
    """A dispatch fits in this account's budget while its `seats` have at `most` so much other work on its way."""

    account: str
    seats: tuple[str, ...]
    most: int


@dataclass(frozen=True)
class OpenDispatch:
    id: int
    send: Send
    at: datetime
    step: SendStep | None
    began: float | None
    on_its_way: bool
    settled: bool
    age: float  # seconds since its last step
    process: str | None  # its dispatcher
    route: Route | None = None
    held_for_it: bool = False  # the seat holds the row by its launcher's take


class Wanted(NamedTuple):
    """The rows that a runner works on. `loose` admits rows without a repository."""

    repos: Collection[str]
    loose: bool
    labels: Collection[str]


class NextRows(NamedTuple):
    """The free rows that a dispatch may choose from. `repos` is None for all, and for rows without one."""

    repos: Collection[str] | None = None
    skip: Collection[int] = ()
    honour_pauses: bool = True


class Hold(NamedTuple):
    """One row of a lease. `ending` is None while it is held. `failures` are the attempts before this one."""

    row: int
    ending: str | None
    left_in: str | None
    ended_by: str | None
    reason: str | None
    failures: int
    asked: bool  # a question has held the row back during this lease


class DispatchLog:
    """Reads and writes dispatches. Senders in threads may share one, and take turns at its connection."""

    _turn = Lock()

    def __init__(self, board: Board, actor: str | None = None) -> None:
        self._board = board
        self._actor = actor

    def facts(self, rows: Sequence[int] = ()) -> Facts:
        answer = self._board.read("dispatch_facts", None, {"rows": list(rows)})
        by_key = {
            "rows": {row["id"]: row for row in answer["rows"]},
            "seats": {seat["name"]: seat for seat in answer["seats"]},
        }
        return convert({**answer, **by_key}, Facts)

    def next_rows(
        self,
        wanted: NextRows,
        *,
        seats: Sequence[str],
        paced: Sequence[str] = (),
        chosen: Sequence[int] = (),
        most: int,
    ) -> list[RowFacts]:
        """Read the first free rows that suit one of `seats`, and have room beside those `chosen`.

        Each one's `no_room` also counts those before it. Seats that are `paced` are offered no row that can wait.
        """
        args = wanted._asdict() | {"seats": seats, "paced": paced, "chosen": chosen, "most": most}
        return self._board.read_as(list[RowFacts], "next_rows", None, args, key="rows")

    def unfinished(self) -> list[OpenDispatch]:
        found = self._board.read("open_dispatches", None, {})["dispatches"]
        return [convert({**each, "send": _to_send(each)}, OpenDispatch) for each in found]

    def identity(self) -> str:
        """Name this board, in the same way for every client by whatever address it comes."""
        statement = "select extract(epoch from pg_postmaster_start_time()) || '/' || current_database() as identity"
        return str(self._board.query(statement)[0]["identity"])

    def refuse(self, gate: str, detail: str, *, row: int | None, seat: str | None, block: bool = False) -> None:
        self._call("refuse_dispatch", gate=gate, detail=detail, row=row, seat=seat, block=row if block else None)

    def open(
        self,
        sends: Sequence[tuple[int, str]],
        waiver: Waiver,
        allowances: Sequence[Allowance] = (),
        *,
        process: str | None = None,
        chosen_by: NextRows | None = None,
    ) -> list[int]:
        """Record sends that are about to be made. If they were `chosen_by` a search, the board checks it again."""
        listed = [{"row": row, "seat": seat} for row, seat in sends]
        terms: dict[str, object] = {
            "waived": waiver.gates,
            "reason": waiver.reason,
            "allowances": list(map(asdict, allowances)),
        }
        if chosen_by:
            terms |= {"chosen": True, "honour_pauses": chosen_by.honour_pauses}
        return list(self._call("open_dispatch", sends=listed, process=process, **terms)["ids"])

    def step(
        self, dispatch: int, step: SendStep, *, began: float, clear: Clear | None, route: Route = Route.KEYS
    ) -> None:
        self._call("step_dispatch", id=dispatch, step=step, began=began, clear=clear, route=route)

    def close(self, dispatch: int, send: Send, *, certain: bool = True) -> Send:
        """Record an outcome, and return the one that stands. It is not `certain` if Enter may have been pressed."""
        seen = {"outcome": send.outcome, "gate": send.gate, "detail": send.detail, "clear": send.clear}
        return _to_send(self._call("close_dispatch", id=dispatch, certain=certain, **seen)["dispatch"])

    def confirm(self, dispatch: int, *, received: bool, cleared: bool) -> None:
        self._call("confirm_dispatch", id=dispatch, received=received, cleared=cleared)

    def settle(self, dispatch: int, detail: str, excuse: Excuse | None = None) -> None:
        self._call("settle_dispatch", id=dispatch, detail=detail, excuse=excuse)

    def reset_seat(self, seat: str, how: str, waiver: Waiver) -> None:
        self._call("reset_seat", seat=seat, how=how, waived=waiver.gates, reason=waiver.reason)

    def refuse_relaunch(self, seat: str, gate: str, detail: str) -> None:
        self._call("refuse_relaunch", seat=seat, gate=gate, detail=detail)

    def _call(self, verb: str, **args: object) -> Answer:
        with self._turn:
            return self._board.call(verb, self._actor, args)


def _to_send(dispatch: Answer) -> Send:
    return convert({**dispatch, "row": dispatch["row_id"]}, Send)


class RunnableRow(NamedTuple):
    id: int
    repo: str | None
    can_wait: bool
    start: str | None


def runnable(board: Board, seat: str, wanted: Wanted, skip: Collection[int]) -> dict[int, RunnableRow]:
    """The first free rows that are not paused, by id, in the order in which they should start."""
    found = board.read_as(list[RunnableRow], "runnable", seat, wanted._asdict() | {"skip": skip}, key="rows")
    return {row.id: row for row in found}


def release_excused(board: Board, who: Claimant, to: State | None, reason: str, excuse: Excuse) -> None:
    """End a hold at no cost in attempts. With `to` None its row keeps its state."""
    board.call("release_excused", who.seat, who.args | {"to": to, "reason": reason, "excuse": excuse})


def holds(board: Board, fence: int) -> list[Hold]:
    return board.read_as(list[Hold], "run_holds", None, {"fence": fence}, key="holds")
