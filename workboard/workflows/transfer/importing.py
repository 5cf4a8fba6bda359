"""Import a backlog: read it whole, merge each record with its row, stage the changes, and apply them in one write."""

import contextlib
import functools
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from workboard.board import imports
from workboard.board.connection import Board
from workboard.board.imports import Change, Staging
from workboard.core.backlog import Record, Remark
from workboard.core.errors import RefusedError, WorkboardError
from workboard.workflows.transfer.formats import Source, detect, latest_versions
from workboard.workflows.transfer.matching import Matches
from workboard.workflows.transfer.merging import Options, merge
from workboard.workflows.transfer.wiring import wire
from workboard.workflows.work.session import Session

_ATTEMPTS = 3

# Told the step's name, how many records it has done, and out of how many if that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class Report:
    """Each record is created, updated or skipped. `changes` says where a row is not simply its record, and why."""

    created: int
    updated: int
    skipped: tuple[Remark, ...]
    changes: tuple[Remark, ...]
    dry_run: bool


@dataclass(frozen=True)
class _Plan:
    """`mark` is the board's last event before it was read. `rewires` says that its whole graph was relied on."""

    changes: list[Change]
    skipped: list[Remark]
    remarks: list[Remark]
    mark: int
    rewires: bool


def import_backlog(
    session: Session,
    path: Path,
    *,
    repo: str | None = None,
    dry_run: bool = False,
    trust_briefs: bool = False,
    progress: Progress = lambda step, done, total: None,
) -> Report:
    options = Options(session.roster.repo(repo).name if repo else None, trust_briefs)
    source = detect(path)
    progress("reading", 0, None)
    records, passed_over = latest_versions(source.read(source.path))

    attempts_left = _ATTEMPTS
    while True:
        plan = _plan(session.board, source, records, options, progress)
        try:
            if plan.changes and not dry_run:
                _apply(Staging(session.board, session.actor, uuid.uuid4()), source, plan, options, progress)
            break
        except RefusedError as refusal:
            attempts_left -= 1
            if refusal.code != "conflict" or not attempts_left:
                raise

    created = sum(change.id < 0 for change in plan.changes)
    return Report(created, len(plan.changes) - created, (*passed_over, *plan.skipped), tuple(plan.remarks), dry_run)


def _plan(board: Board, source: Source, records: list[Record], options: Options, progress: Progress) -> _Plan:
    mark = imports.mark(board, options.repo)
    named = {record.source_id for record in records} | {link.target for record in records for link in record.links}
    matches = Matches(records, imports.imported_rows(board, source.format, sorted(named)), options.repo)
    wirings, rewires = wire(matches, functools.cache(lambda: imports.edges(board)))

    plan = _Plan([], [], [], mark.event, rewires)
    options = replace(options, last_row=mark.row + matches.created)
    for done, match in enumerate(matches.by_source_id.values(), start=1):
        record = match.record
        outcome = merge(match, wirings[match.id], options)
        reasons = list(outcome.reasons)
        if match.row is None and (others := matches.namesakes(record.source_id)):
            reasons.append(f"row {others[0]} has the same source id but is another project's, so this is a new row")
        remarks = [Remark(record.source_id, record.where, reason) for reason in reasons]
        if outcome.change:
            plan.changes.append(outcome.change)
            plan.remarks.extend(remarks)
        else:
            plan.skipped.extend(remarks)
        progress("checking", done, len(records))
    return plan


def _apply(staging: Staging, source: Source, plan: _Plan, options: Options, progress: Progress) -> None:
    applied = False
    try:
        sent = 0
        for count in staging.send(plan.changes):
            sent += count
            progress("sending", sent, len(plan.changes))
        progress("applying", 0, None)
        staging.apply(
            format=source.format,
            source=source.name,
            repo=options.repo,
            rows=len(plan.changes),
            mark=plan.mark,
            rewires=plan.rewires,
        )
        applied = True
    finally:
        # A failure to tidy must not hide how the import ended, and a later import clears what is left.
        with contextlib.suppress(WorkboardError):
            staging.end(applied=applied)
