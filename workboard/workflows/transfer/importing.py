"""Import a backlog: read it whole, merge each record with its row, stage the changes, and apply them."""

import contextlib
import functools
import itertools
import sys
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from workboard.board import imports, intake
from workboard.board.connection import Board
from workboard.board.imports import ImportPlan, RowChange, Staging
from workboard.core.backlog import UNCHANGED, Record, Remark
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.rows import is_id
from workboard.workflows.transfer.export import Export, plan_restore
from workboard.workflows.transfer.formats import FORGE, Backlog, detect, from_forge, latest_versions
from workboard.workflows.transfer.links import RowLinks, resolve_links
from workboard.workflows.transfer.matching import Matches
from workboard.workflows.transfer.merging import MergeOptions, brief_warnings, merge
from workboard.workflows.work.forges import is_hosted
from workboard.workflows.work.session import Session

_ATTEMPTS = 3
# Rows that the board has are updated under its lock, so only this many in one write.
UPDATES_A_WRITE = 200

# Told the step's name, how many records it has done, and out of how many if that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class ImportReport:
    """What an import did with each record. `changes` says where a row is not simply its record, and why.

    `warnings` are the brief check's, for rows that are ready all the same.
    """

    created: int
    updated: int
    skipped: tuple[Remark, ...]
    changes: tuple[Remark, ...]
    dry_run: bool
    warnings: tuple[Remark, ...] = ()


class _Decision(NamedTuple):
    action: Literal["created", "updated", "skipped"]
    record: Record
    reasons: tuple[str, ...]
    warnings: tuple[str, ...] = ()


@dataclass
class _Tally:
    """What the merge has decided so far, by source id. `applied` outlasts an attempt that met a conflict midway."""

    passed_over: list[Remark]
    decided: dict[str, _Decision] = field(default_factory=dict)
    applied: set[str] = field(default_factory=set)

    def report(self, *, dry_run: bool) -> ImportReport:
        counts = Counter(decision.action for decision in self.decided.values())
        skipped, changes, warnings = list(self.passed_over), list[Remark](), list[Remark]()
        for action, record, reasons, doubts in self.decided.values():
            if action == "skipped" and not reasons:
                skipped.append(Remark(record.source_id, record.where, UNCHANGED, unchanged=True))
            remarks = skipped if action == "skipped" else changes
            remarks += (Remark(record.source_id, record.where, reason) for reason in reasons)
            warnings += (Remark(record.source_id, record.where, doubt) for doubt in doubts)
        return ImportReport(
            counts["created"], counts["updated"], tuple(skipped), tuple(changes), dry_run, tuple(warnings)
        )


def import_backlog(
    session: Session,
    path: Path,
    *,
    repo: str | None = None,
    dry_run: bool = False,
    trust_briefs: bool = False,
    progress: Progress = lambda step, done, total: None,
) -> ImportReport:
    """Import a file, a folder, or the issues of `forge:REPO`."""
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
        for name in sorted(hosted) if options.from_forge else ():
            records = _untracked(session.board, name, records, passed_over, by_number=name == options.repo)
        if not options.repo:
            records = _in_known_repos(session, records)
        attempt = functools.partial(_merge, session, source, records, _Tally(passed_over), options, dry_run, progress)

    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except RefusedError as refusal:
            if refusal.code != "conflict":
                raise
    return attempt()


def _untracked(
    board: Board, repo: str, records: list[Record], passed_over: list[Remark], *, by_number: bool
) -> list[Record]:
    """Pass over the issues that the autopilot has brought in, whose rows must get no stranger's words unread.

    They are known by their address, and `by_number` too if the records are meant for that repository.
    """
    numbers = [int(number) for record in records if is_id(number := record.source_id.rpartition("#")[2])]
    tracked = intake.tracked_issues(board, repo, numbers)
    rows = {issue.url: issue.row for issue in tracked if issue.url}
    rows |= {f"#{issue.number}": issue.row for issue in tracked if by_number}
    if not rows:
        return records
    kept = []
    for record in records:
        extra = record.extra
        if row := rows.get(record.source_id) or rows.get(str(extra.get("html_url") or extra.get("url"))):
            passed_over.append(Remark(record.source_id, record.where, f"the autopilot keeps it as row {row}"))
        else:
            kept.append(record)
    return kept


def _in_known_repos(session: Session, records: list[Record]) -> list[Record]:
    """Match the repositories that records name with the roster's. The board must have heard of each."""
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
        _analyze(session)
    return ImportReport(plan.created, 0, tuple(plan.skipped), tuple(plan.remarks), dry_run)


def _merge(
    session: Session,
    source: Backlog,
    records: list[Record],
    tally: _Tally,
    options: MergeOptions,
    dry_run: bool,
    progress: Progress,
) -> ImportReport:
    board = session.board
    start = imports.position(board, options.repo)
    matches = _matches(board, source, records, options.repo)
    row_links, rewires = resolve_links(matches, functools.cache(lambda: imports.edges(board)))
    changes = _changes(matches, row_links, replace(options, last_row=start.row + matches.created), tally, progress)
    if dry_run:
        deque(changes, maxlen=0)
    else:
        plan = ImportPlan(source.format, source.name, options.repo, start.event, rewires)
        _apply(session, plan, changes, tally, progress)
    return tally.report(dry_run=dry_run)


def _apply(session: Session, plan: ImportPlan, changes: Iterator[RowChange], tally: _Tally, progress: Progress) -> None:
    """Write all the new rows at once, with the first of the updates, and then the other updates in parts."""
    if not (first := next(changes, None)):
        return
    later: list[RowChange] = []

    def first_part() -> Iterator[RowChange]:
        for change in itertools.chain([first], changes):
            if change.id < 0 or change.unlinks:  # while an old link stood, a new one could close a cycle with it
                yield change
            else:
                later.append(change)
        # Dependencies come before states, so that a row which is to wait is not freed between two parts.
        later.sort(key=lambda change: "after" in change.changed)
        yield from next_part()

    def next_part() -> list[RowChange]:
        return [later.pop() for _ in later[:UPDATES_A_WRITE]]

    part: Iterable[RowChange] = first_part()
    while part:
        with _staging(session) as staging:
            sent = staging.send(part)
            progress("applying", 0, None)
            plan = staging.apply(plan, len(sent))
        tally.applied.update(sent)
        part = next_part()
    _analyze(session)


def _matches(board: Board, source: Backlog, records: list[Record], repo: str | None) -> Matches:
    named = {record.source_id for record in records} | {link.target for record in records for link in record.links}
    rows = list(imports.imported_rows(board, source.format, sorted(named)))
    return Matches(records, rows, repo, local_ids=source.ids_are_local)


def _changes(
    matches: Matches, row_links: dict[int, RowLinks], options: MergeOptions, tally: _Tally, progress: Progress
) -> Iterator[RowChange]:
    """Merge the records one at a time, since all their changes would take more memory than they do."""
    for done, match in enumerate(matches.by_source_id.values(), start=1):
        record = match.record
        outcome = merge(match, row_links.pop(match.id), options)
        reasons = list(outcome.reasons)
        if match.row is None and matches.has_namesake(record.source_id):
            reasons.append("a row has the same source id but is another project's, so this is a new row")
        if record.source_id not in tally.applied:
            tally.decided[record.source_id] = _Decision(
                "skipped" if not outcome.change else "updated" if match.row else "created",
                record,
                tuple(map(sys.intern, reasons)),
                tuple(brief_warnings(outcome.change)) if outcome.change else (),
            )
        progress("checking", done, len(matches.by_source_id))
        if outcome.change:
            yield outcome.change


@contextlib.contextmanager
def _staging(session: Session) -> Iterator[Staging]:
    staging = Staging(session.board, session.actor, uuid.uuid4())
    try:
        yield staging
    finally:
        # A failure to tidy must not hide how the import ended, and a later import clears what is left.
        with contextlib.suppress(WorkboardError):
            staging.clear()


def _analyze(session: Session) -> None:
    with contextlib.suppress(WorkboardError):  # the import is done, and autovacuum will do this in time
        imports.analyze(session.board)
