"""File a plan as a campaign and its rows, or bring an earlier filing of it up to date."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workboard.board import intake, rows
from workboard.board.imports import digest
from workboard.board.intake import CAMPAIGN, FiledRow, Filing, PlanAction, PlanStep
from workboard.core import brief
from workboard.core.answers import plain
from workboard.core.roster.source import Problem, read_text
from workboard.core.rows import State
from workboard.core.titles import title_key
from workboard.workflows.intake.plan_file import PLAN, Plan, PlanEntry, PlanSource, read_plan
from workboard.workflows.work import briefs
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class PlanRowReport:
    """What became of one of a plan's rows, or would. It comes `after` keys of the plan and ids of other rows.

    The `problems` of its brief keep it in the inbox. Rows of one `wave` can run side by side.
    """

    key: str
    id: int | None
    title: str
    action: PlanAction
    state: State
    after: tuple[str | int, ...]
    wave: int
    problems: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class PlanReport:
    """`created` and `updated` count rows, apart from the campaign. `dropped` are rows whose keys have left the plan."""

    campaign: int | None
    title: str
    created: int
    updated: int
    rows: tuple[PlanRowReport, ...]
    dropped: tuple[int, ...]
    unused_values: tuple[str, ...]
    dry_run: bool


def load(path: Path) -> PlanSource:
    return PlanSource(path, read_text(path, PLAN))


def file_plan(
    session: Session, source: PlanSource, values: Mapping[str, str], *, repo: str | None = None, dry_run: bool = False
) -> PlanReport:
    """File a plan in one write. It is known by its title (or else its file), its values and its repository."""
    seat = session.actor if dry_run else session.seat.name
    plan = read_plan(source, session.roster, values, repo)
    file = str(source.file.resolve()) if source.file else None
    name = "plan:" + _digest([plan.title or [file], plan.values, plan.campaign.repo])
    filing = prepare(session, plan, name, file and _digest([file, dict(values), plan.campaign.repo]))
    waves = _waves(session, plan.entries)
    filed = intake.file_plan(session.board, seat, filing, dry_run=dry_run)
    planned = tuple(_planned(filing, filed, waves))
    created, updated = (sum(row.action is x for row in planned) for x in (PlanAction.CREATED, PlanAction.UPDATED))
    dropped = tuple(row.id for row in filed.values() if row.id and row.action is PlanAction.DROPPED)
    unused = tuple(name for name in values if name not in plan.values)
    return PlanReport(filed[CAMPAIGN].id, plan.campaign.title, created, updated, planned, dropped, unused, dry_run)


def prepare(session: Session, plan: Plan, name: str, origin: str | None = None) -> Filing:
    """Check a plan against the board, and judge the briefs that filing it under this name would write."""
    missing = set(rows.missing(session.board, {row for entry in plan.entries for row in entry.draft.after}))
    faults = [(entry.key, row) for entry in plan.entries for row in entry.draft.after if row in missing]
    if faults:
        raise plan.source.error([Problem(("rows", key, "after"), f"there is no row {row}") for key, row in faults])

    body = plan.campaign.body or "Filed from a plan. It is done when all its rows are."
    steps = [_step(entry) for entry in (PlanEntry(CAMPAIGN, plan.campaign._replace(body=body), ()), *plan.entries)]
    # A judge may be a model, so it is not asked again about a brief that stays as it is.
    found = intake.file_plan(session.board, None, Filing(name, steps, origin), dry_run=True)
    for at, step in enumerate(steps):
        if step.key != CAMPAIGN and found[step.key].action in (PlanAction.CREATED, PlanAction.UPDATED):
            steps[at] = step._replace(problems=briefs.problems(session, step.draft))
    return Filing(name, steps, origin)


def _step(entry: PlanEntry) -> PlanStep:
    return PlanStep(entry.key, entry.draft, entry.after, title_key(entry.draft.title), _digest(entry))


def _digest(value: object) -> str:
    return digest(json.dumps(plain(value), sort_keys=True))[:12]


def _planned(filing: Filing, filed: Mapping[str, FiledRow], waves: Mapping[str, int]) -> Iterator[PlanRowReport]:
    for step in (step for step in filing.steps if step.key != CAMPAIGN):
        row, draft = filed[step.key], step.draft
        is_written = row.action in (PlanAction.CREATED, PlanAction.UPDATED)
        warnings = brief.check(draft.title, draft.body, draft.kind).warnings if is_written and not step.problems else []
        after: tuple[str | int, ...] = (*step.after, *draft.after)
        verdict = tuple(step.problems), tuple(warnings)
        yield PlanRowReport(step.key, row.id, draft.title, row.action, row.state, after, waves[step.key], *verdict)


def _waves(session: Session, entries: Sequence[PlanEntry]) -> dict[str, int]:
    """Put each row in the first wave that follows its dependencies, and has no reservation in its way."""
    rivals: list[set[int]] = [set() for _ in entries]
    for group in intake.clashes(session.board, [entry.draft for entry in entries]):
        for place in group.members:
            rivals[place] |= group.members if place in group.alone else group.alone
    waves: dict[str, int] = {}
    for place, entry in enumerate(entries):
        closed = {waves[entries[rival].key] for rival in rivals[place] if rival < place}
        first = 1 + max((waves[other] for other in entry.after), default=0)
        waves[entry.key] = next(wave for wave in itertools.count(first) if wave not in closed)
    return waves
