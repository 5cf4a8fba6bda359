"""workboard from Python: the verbs of `work-task`, with the same rules and the same errors."""

from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from typing import Self, TypeVar

from workboard.board import rows as board_rows
from workboard.board.rows import Filter, Released
from workboard.core.errors import (
    InvalidError,
    LeaseLostError,
    RefusedError,
    UnavailableError,
    UnconfirmedError,
    WorkboardError,
)
from workboard.core.leases import DEFAULT_TERM, Lease
from workboard.core.rows import Draft, FullRow, Kind, Listing, Note, Proof, Row, State
from workboard.core.settings import Settings
from workboard.workflows.work import leases, release, rows
from workboard.workflows.work.session import Session

__all__ = [
    "Draft",
    "Filter",
    "FullRow",
    "InvalidError",
    "Kind",
    "Lease",
    "LeaseLostError",
    "Listing",
    "Note",
    "RefusedError",
    "Released",
    "Row",
    "Settings",
    "State",
    "UnavailableError",
    "UnconfirmedError",
    "Workboard",
    "WorkboardError",
]

_Choice = TypeVar("_Choice", bound=StrEnum)


class Workboard:
    """One connection, acting as one seat. Without `settings`, they come from the WORKBOARD_* variables."""

    def __init__(self, seat: str | None = None, settings: Settings | None = None) -> None:
        self._session = Session(settings or Settings.from_env(), seat)

    def ls(self, wanted: Filter = Filter()) -> Listing:
        states = [_member(State, state) for state in wanted.states]
        kind = wanted.kind and _member(Kind, wanted.kind)
        return board_rows.ls(self._session.board, wanted._replace(states=states, kind=kind))

    def show(self, row: int) -> FullRow:
        return board_rows.show(self._session.board, row)

    def add(self, draft: Draft, *, ready: bool = False, allow_duplicate: bool = False) -> Row:
        return rows.add(self._session, _typed(draft), ready=ready, allow_duplicate=allow_duplicate)

    def edit(self, row: int, change: Callable[[Draft], Draft], *, revision: int | None = None) -> Row:
        """For example: `edit(7, lambda draft: draft._replace(priority=0))`."""
        return rows.edit(self._session, row, lambda draft: _typed(change(draft)), revision=revision)

    def note(self, row: int, text: str) -> Note:
        return rows.note(self._session, row, text)

    def move(self, row: int, to: State, *, reason: str | None = None, evidence: str | None = None) -> Row:
        return rows.move(self._session, row, _member(State, to), Proof(reason, evidence))

    def take(self, *ids: int, repo: str | None = None, term: timedelta = DEFAULT_TERM, worktree: bool = True) -> Lease:
        """With no ids, the next free row."""
        return leases.take(self._session, ids, repo=repo, term=term, worktree=worktree).lease

    def extend(self, lease: Lease, term: timedelta = DEFAULT_TERM) -> Lease:
        return leases.extend(self._session, term=term, fence=lease.fence)

    def resume(self) -> list[Lease]:
        return [taken.lease for taken in leases.resume(self._session)]

    def release(self, lease: Lease, to: State, *, reason: str | None = None, evidence: str | None = None) -> Released:
        given = Proof(reason, evidence)
        return release.release(self._session, _member(State, to), given=given, fence=lease.fence)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _typed(draft: Draft) -> Draft:
    return draft._replace(kind=_member(Kind, draft.kind))


def _member(choices: type[_Choice], word: str) -> _Choice:
    """A caller without a type checker may pass any string."""
    try:
        return choices(word)
    except ValueError:
        message = f"{word!r:.80} is not a {choices.__name__.lower()}"
        raise InvalidError("usage", message, f"Use one of {', '.join(choices)}.") from None
