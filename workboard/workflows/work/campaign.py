"""A summary of a campaign: enough, with `prime`, to rebuild its coordinator."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workboard.board import recall
from workboard.board.recall import CAMPAIGN_LIMIT, PlannedRow
from workboard.core.leases import name_rows
from workboard.core.rows import Kind, State
from workboard.workflows.work.session import Session

_FINISHED_SHOWN = 50


class CampaignStep(NamedTuple):
    """A row's next step. `written` is false for one that follows from the row's state."""

    row: int
    step: str
    written: bool


class Campaign(NamedTuple):
    """A campaign's `rows` in the order of its tree, each under its `parent`, and their `counts` by state.

    Unless it is `whole`, the lists cover only some unfinished rows. `counts` and `totals` cover all.
    """

    rows: tuple[PlannedRow, ...]
    counts: Mapping[str, int]
    in_flight: tuple[int, ...]
    blocked: tuple[int, ...]
    next_steps: tuple[CampaignStep, ...]
    without_next_step: tuple[int, ...]
    totals: Mapping[str, int]
    whole: bool


def campaign(session: Session, root: int | None = None, *, limit: int | None = CAMPAIGN_LIMIT) -> Campaign:
    """Summarise the tree under `root`; or every open campaign, and whatever else the acting seat holds."""
    members = recall.campaign_rows(session.board, session.actor, root, most=limit, finished=_FINISHED_SHOWN)
    rows = tuple(_in_tree_order(members.rows))
    unfinished = [row for row in rows if not row.state.finished]
    steps = {row.id: _step(row, members.crowded.get(row.id)) for row in unfinished}
    return Campaign(
        rows,
        members.counts,
        in_flight=tuple(row.id for row in unfinished if row.holder or row.state is State.IN_REVIEW),
        blocked=tuple(row.id for row in unfinished if row.state is State.BLOCKED or row.waiting_for),
        next_steps=tuple(step for step in steps.values() if step),
        without_next_step=tuple(row for row, step in steps.items() if step is None),
        totals={"in_flight": members.in_flight, "blocked": members.blocked},
        whole=members.whole,
    )


def without_next_step(session: Session, root: int | None = None) -> list[PlannedRow]:
    """Find all the open work in the same rows that has no next step, however large the campaign."""
    members = recall.campaign_rows(session.board, session.actor, root, most=None, finished=0, unplanned=True)
    return [row for row in _in_tree_order(members.rows) if _step(row, None) is None]


def _step(row: PlannedRow, crowded: str | None) -> CampaignStep | None:
    """Find a row's next step. None where only a conversation knows it, and a clear would lose it."""
    if row.next_step:
        return CampaignStep(row.id, row.next_step, written=True)
    if row.questions or row.kind is Kind.QUESTION:
        step = f"the operator answers: work-task answer {(*row.questions, row.id)[0]} TEXT"
    elif row.reviews and row.holder:
        step = f"{row.holder} gives a verdict on row {row.reviews}"
    elif row.state is not State.READY or row.holder:
        return None
    elif row.kind is Kind.CAMPAIGN:
        if not (row.source_id or "").startswith(("plan:", "schedule:")):
            return None
        step = "finish the rows of its plan"
    elif row.waiting_for:
        step = f"wait for {name_rows(row.waiting_for)}"
    elif crowded:
        step = f"wait: {crowded}"
    else:
        step = f"work-task take {row.id}" if row.kind.for_people else f"workboard dispatch {row.id}"
    return CampaignStep(row.id, step, written=False)


def _in_tree_order(rows: Sequence[PlannedRow]) -> Iterator[PlannedRow]:
    listed = {row.id for row in rows}
    children = defaultdict(list)
    for row in reversed(rows):
        children[row.under if row.under in listed else None].append(row)
    stack = children[None]  # not recursion, since a chain of parents may be thousands long
    while stack:
        yield (row := stack.pop())
        stack += children[row.id]
