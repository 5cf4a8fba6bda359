"""Typed calls for waits, needs, and the readings that they are judged by."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from workboard.board.connection import Board, as_jsonb
from workboard.core.decoding import convert
from workboard.core.waits import Actor, Need, Reason, Wait

MOST_NEEDS = 100  # of each kind
MOST_QUIET = 100  # in one round of readings
_MOST_CHANGES = 10


class ReadingKind(StrEnum):
    """`sql/helpers/readings.sql` gives the subject and the states of each."""

    ROUND = "round"
    TERMINAL = "terminal"
    ADMISSION = "admission"
    HOLDER = "holder"
    COMMITS = "commits"


@dataclass(frozen=True)
class Finding:
    """What a reading found. While its `state` and `token` stay the same, the board keeps the first `since` it got."""

    kind: ReadingKind
    subject: str
    state: str
    detail: str = ""
    token: str = ""
    since: datetime | None = None
    until: datetime | None = None


class Round(NamedTuple):
    """The findings of one `reader`, which began at the board's time `at`."""

    at: datetime
    reader: str
    findings: Sequence[Finding]


class LastRound(NamedTuple):
    now: datetime
    read_at: datetime | None


class ReadingPlan(NamedTuple):
    """What a round is to read: the commits of the `quiet` rows, and the forge for the changes of the `approved`."""

    now: datetime
    quiet: tuple[int, ...]
    sent_to: tuple[str, ...]  # the seats that have not taken a row that they were sent
    approved: tuple[int, ...]


@dataclass(frozen=True)
class FoundNeed(Need):
    wait: Wait | None = None


@dataclass(frozen=True)
class FoundNeeds:
    needs: tuple[FoundNeed, ...]
    total: int


def waits(
    board: Board,
    rows: Collection[int] = (),
    *,
    actors: Collection[Actor] = (),
    reasons: Collection[Reason] = (),
    most: int | None = None,
    unstored: Round | None = None,
) -> list[Wait]:
    args = {"rows": set(rows), "actors": set(actors), "reasons": set(reasons), "readings": _lines(unstored)}
    return board.read_as(list[Wait], "waits", None, args | {"most": most}, key="waits")


def needs(board: Board, unstored: Round | None = None) -> FoundNeeds:
    return board.read_as(FoundNeeds, "needs", None, {"most": MOST_NEEDS, "readings": _lines(unstored)})


def claim_needs(board: Board, token: UUID, term: timedelta) -> FoundNeeds:
    statement = "select workboard.claim_needs(%s, %s, %s) as answer"
    return convert(board.query(statement, (token, term.total_seconds(), MOST_NEEDS))[0]["answer"], FoundNeeds)


def settle_needs(board: Board, token: UUID, *, told: bool) -> None:
    board.query("select workboard.settle_needs(%s, %s)", (token, told))


def last_round(board: Board) -> LastRound:
    return board.read_as(LastRound, "last_round", None, {})


def reading_plan(board: Board) -> ReadingPlan:
    return board.read_as(ReadingPlan, "reading_plan", None, {"quiet": MOST_QUIET, "changes": _MOST_CHANGES})


def record(board: Board, taken: Round) -> None:
    board.query("select workboard.record_readings(%s::jsonb -> 'readings')", (as_jsonb({"readings": _lines(taken)}),))


def _lines(taken: Round | None) -> list[dict[str, object]] | None:
    if taken is None:
        return None
    dated = {"read_at": taken.at, "reader": taken.reader}
    return [vars(each) | dated | {"since": each.since or taken.at} for each in taken.findings]
