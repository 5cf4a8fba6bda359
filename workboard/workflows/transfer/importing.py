"""Import a backlog: read it whole, merge each record with its row, stage the changes, and apply them in one write."""

import contextlib
import functools
import itertools
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from workboard.board import imports
from workboard.board.connection import Board
from workboard.board.imports import RowChange, Staging
from workboard.core.backlog import Record, Remark
from workboard.core.errors import RefusedError, WorkboardError
from workboard.workflows.transfer.export import Export, plan_restore
from workboard.workflows.transfer.formats import FORGE, Backlog, detect, from_forge, latest_versions
from workboard.workflows.transfer.matching import Matches, RowLinks, resolve_links
from workboard.workflows.transfer.merging import MergeOptions, merge
from workboard.workflows.work.forges import is_hosted
from workboard.workflows.work.session import Session

_ATTEMPTS = 3

# Told the step's name, how many records it has done, and out of how many if that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class ImportReport:
    """Each record is created, updated or skipped. `changes` says where a row is not simply its record, and why."""

    created: int
    updated: int
    skipped: tuple[Remark, ...]
    changes: tuple[Remark, ...]
    dry_run: bool


@dataclass
class _Tally:
    """What the merge has decided so far."""

    skipped: list[Remark]
    remarks: list[Remark] = field(default_factory=list)
    created: int = 0
    updated: int = 0


def import_backlog(
    session: Session,
    path: Path,
    *,
    repo: str | None = None,
    dry_run: bool = False,
    trust_briefs: bool = False,
    progress: Progress = lambda step, done, total: None,
) -> ImportReport:
    """`path` may also be `forge:REPO`."""
    repo = session.roster.repo(repo).name if repo else None
    progress("reading", 0, None)
    source = from_forge(session, str(path).removeprefix(FORGE)) if str(path).startswith(FORGE) else detect(path)
    if isinstance(source, Export):
        attempt = functools.partial(_restore, session, source, repo, dry_run, progress)
    else:
        hosted = frozenset(name for name, each in session.roster.repos.items() if is_hosted(each))
        options = MergeOptions(
            repo or source.repo, trust_briefs, from_forge=source.format == "issues", forge_repos=hosted
        )
        records, passed_over = latest_versions(source.records)
        if not options.repo:
            records = _in_known_repos(session, records)
        attempt = functools.partial(_merge, session, source, records, passed_over, options, dry_run, progress)

    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except RefusedError as refusal:
            if refusal.code != "conflict":
                raise
    return attempt()


def _in_known_repos(session: Session, records: list[Record]) -> list[Record]:
    """A repository that a record names must be one of the roster's, and the board must have heard of it."""
    named = {record.repo for record in records if record.repo}
    known = {name.casefold(): name for name in session.roster.repos} if named else {}
    for name in {known.get(name.casefold()) for name in named} - {None}:
        imports.position(session.board, name)

    def placed(record: Record, written: str) -> Record:
        if name := known.get(written.casefold()):
            return replace(record, repo=name)
        why = f"repository {written} is not in the roster, so the row has none"
        return replace(record, repo=None, adjustments=(*record.adjustments, why))

    return [placed(record, record.repo) if record.repo else record for record in records]


def _restore(session: Session, export: Export, repo: str | None, dry_run: bool, progress: Progress) -> ImportReport:
    plan = plan_restore(session.board, export, repo)
    if plan.lines and not dry_run:
        with _staging(session) as staging:
            for sent in itertools.accumulate(staging.send_lines(plan.lines)):
                progress("sending", sent, len(plan.lines))
            progress("applying", 0, None)
            staging.restore(source=export.name, lines=len(plan.lines), existing=plan.existing)
    return ImportReport(plan.created, 0, tuple(plan.skipped), tuple(plan.remarks), dry_run)


def _merge(
    session: Session,
    source: Backlog,
    records: list[Record],
    passed_over: list[Remark],
    options: MergeOptions,
    dry_run: bool,
    progress: Progress,
) -> ImportReport:
    board = session.board
    mark = imports.position(board, options.repo)
    matches = _matches(board, source, records, options.repo)
    row_links, rewires = resolve_links(matches, functools.cache(lambda: imports.edges(board)))
    tally = _Tally(list(passed_over))
    changes = _changes(matches, row_links, replace(options, last_row=mark.row + matches.created), tally, progress)
    if dry_run:
        deque(changes, maxlen=0)
    elif first := next(changes, None):
        with _staging(session) as staging:
            rows = sum(staging.send(itertools.chain([first], changes)))
            progress("applying", 0, None)
            staging.apply(
                format=source.format, source=source.name, repo=options.repo, rows=rows, mark=mark.event, rewires=rewires
            )
    return ImportReport(tally.created, tally.updated, tuple(tally.skipped), tuple(tally.remarks), dry_run)


def _matches(board: Board, source: Backlog, records: list[Record], repo: str | None) -> Matches:
    named = {record.source_id for record in records} | {link.target for record in records for link in record.links}
    rows = list(imports.imported_rows(board, source.format, sorted(named)))
    return Matches(records, rows, repo, local_ids=source.ids_are_local)


def _changes(
    matches: Matches, row_links: dict[int, RowLinks], options: MergeOptions, tally: _Tally, progress: Progress
) -> Iterator[RowChange]:
    """One at a time, since all at once they would take more memory than the records."""
    for done, match in enumerate(matches.by_source_id.values(), start=1):
        record = match.record
        outcome = merge(match, row_links.pop(match.id), options)
        reasons = list(outcome.reasons)
        if match.row is None and matches.has_namesake(record.source_id):
            reasons.append("a row has the same source id but is another project's, so this is a new row")
        remarks = tally.remarks if outcome.change else tally.skipped
        remarks.extend(Remark(record.source_id, record.where, sys.intern(reason)) for reason in reasons)
        progress("checking", done, len(matches.by_source_id))
        if outcome.change:
            tally.created += match.row is None
            tally.updated += match.row is not None
            yield outcome.change


@contextlib.contextmanager
def _staging(session: Session) -> Iterator[Staging]:
    staging = Staging(session.board, session.actor, uuid.uuid4())
    applied = False
    try:
        yield staging
        applied = True
    finally:
        # A failure to tidy must not hide how the import ended, and a later import clears what is left.
        with contextlib.suppress(WorkboardError):
            staging.end(applied=applied)
