"""workboard from Python: the verbs of `work-task`, with the same rules and the same errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Self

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
from workboard.core.rows import Draft, FullRow, Kind, Listing, Note, Proof, Row, State, member
from workboard.core.settings import Settings
from workboard.workflows.intake import plans
from workboard.workflows.intake.plans import PlanReport
from workboard.workflows.usage import rows as usage_rows
from workboard.workflows.waits import waits
from workboard.workflows.waits.waits import Why
from workboard.workflows.work import leases, rows, triage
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
    "PlanReport",
    "RefusedError",
    "Released",
    "Row",
    "Settings",
    "State",
    "TakenLease",
    "UnavailableError",
    "UnconfirmedError",
    "Why",
    "Workboard",
    "WorkboardError",
]


@dataclass(frozen=True)
class TakenLease(Lease):
    """A lease with `notices`: what to know before starting, such as where earlier work lies."""

    notices: tuple[str, ...] = ()


class Workboard:
    """One connection, acting as one seat. Without `settings`, they come from the WORKBOARD_* variables."""

    def __init__(self, seat: str | None = None, settings: Settings | None = None) -> None:
        self._session = Session(settings or Settings.from_env(), seat)

    def ls(self, wanted: Filter = Filter(), *, mine: bool = False) -> Listing:
        states = [member("state", state, State) for state in wanted.states]
        kind = wanted.kind and member("kind", wanted.kind, Kind)
        return rows.ls(self._session, wanted._replace(states=states, kind=kind), mine=mine)

    def show(self, row: int) -> FullRow:
        found = usage_rows.show(self._session, row).row
        triage.note_shown(self._session, found)
        return found

    def why(self, row: int) -> Why:
        """Say what a row waits for and who can act on that, as `work-task why` does."""
        return waits.why(self._session, row)

    def next_step(self, row: int) -> str | None:
        """Give the command that carries a row on, as `work-task show` does."""
        return rows.show(self._session, row).next

    def add(
        self, draft: Draft, *, ready: bool = False, allow_duplicate: bool = False, waive_brief: str | None = None
    ) -> Row:
        return rows.add(self._session, _typed(draft), ready=ready, waiver=waive_brief, allow_duplicate=allow_duplicate)

    def plan(
        self,
        file: str | Path,
        values: Mapping[str, str] | None = None,
        *,
        repo: str | None = None,
        dry_run: bool = False,
    ) -> PlanReport:
        """File a campaign and its rows, all or nothing, as `work-task plan` does."""
        return plans.file_plan(self._session, plans.load(Path(file)), values or {}, repo=repo, dry_run=dry_run)

    def edit(
        self, row: int, change: Callable[[Draft], Draft], *, revision: int | None = None, waive_brief: str | None = None
    ) -> Row:
        """Change a row's fields. For example: `edit(7, lambda draft: draft._replace(priority=0))`."""
        return rows.edit(self._session, row, lambda draft: _typed(change(draft)), revision=revision, waiver=waive_brief)

    def note(self, row: int, text: str) -> Note:
        return rows.note(self._session, row, text)

    def move(
        self,
        row: int,
        to: State,
        *,
        reason: str | None = None,
        evidence: str | None = None,
        pr: str | None = None,
        commit: str | None = None,
        waive_brief: str | None = None,
    ) -> Row:
        given = Proof(reason, evidence, head_commit=commit, pr_url=pr, waiver=waive_brief)
        return rows.move(self._session, row, member("state", to, State), given)

    def take(
        self,
        *ids: int,
        repo: str | None = None,
        term: timedelta = DEFAULT_TERM,
        worktree: bool = True,
        offline: bool = False,
        unit: str | None = None,
    ) -> TakenLease:
        """Claim rows, all or none. With no ids, the next free row."""
        lease, notices = leases.take(
            self._session, ids, repo=repo, term=term, worktree=worktree, offline=offline, unit=unit
        )
        return TakenLease(**vars(lease), notices=notices)

    def extend(self, lease: Lease, term: timedelta = DEFAULT_TERM) -> Lease:
        return leases.extend(self._session, term=term, fence=lease.fence)

    def resume(self) -> list[TakenLease]:
        """Carry on the seat's leases after their process has died."""
        return [TakenLease(**vars(lease), notices=notices) for lease, notices in leases.resume(self._session)]

    def release(
        self,
        lease: Lease,
        to: State | None = None,
        *,
        ids: Sequence[int] = (),
        reason: str | None = None,
        evidence: str | None = None,
        pr: str | None = None,
        open_pr: bool = False,
        commit: str | None = None,
        force: bool = False,
    ) -> Released:
        """End a lease, or its hold on `ids`. With `force` it may be another's, as `show` gives it."""
        given = Proof(reason, evidence, head_commit=commit, pr_url=pr)
        state = None if to is None else member("state", to, State)
        ids = ids or (lease.rows if force else ())  # without ids, a forced release is of the caller's own lease
        return leases.release(self._session, ids, state, given, open_pr=open_pr, fence=lease.fence, force=force)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _typed(draft: Draft) -> Draft:
    """Check the kind, since a caller without a type checker may pass any string."""
    return draft._replace(kind=member("kind", draft.kind, Kind))
