"""Decide what one record does to the board.

A record that was imported before is merged three ways: a field takes the source's value only if the source has changed
it since the last import and the board has not.
"""

import json
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from workboard.board.imports import Baseline, Content, ImportedRow, RowChange, RowStatus, digest
from workboard.core import brief
from workboard.core.backlog import Record, SourceComment
from workboard.core.rows import State
from workboard.workflows.transfer.links import RowLinks
from workboard.workflows.transfer.matching import Match

WAIVER = "imported with --trust-briefs"


@dataclass(frozen=True)
class MergeOptions:
    """How to merge. `last_row` is the highest id that the board will have after the import.

    In a brief that comes from a forge, or goes to one of `forge_repos`, a bare `#12` is an issue and not a row.
    """

    repo: str | None = None
    trust_briefs: bool = False
    last_row: int = 0
    from_forge: bool = False
    forge_repos: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class MergedRecord:
    """What a record does. With no change it is skipped, for `reasons`, or with none because nothing is new."""

    change: RowChange | None
    reasons: tuple[str, ...]


def merge(match: Match, links: RowLinks, options: MergeOptions) -> MergedRecord:
    if match.outdated:
        return MergedRecord(None, ("a newer version of it was imported before",))
    record = match.record
    if links.held and record.state is State.READY:
        adjustments = (*record.adjustments, f"{links.held}, so it waits in inbox")
        record = replace(record, state=State.INBOX, adjustments=adjustments)
        match = replace(match, record=record)
    source = _baseline(match, links, options)
    if match.row:
        return _update(match, match.row, source, links, options)
    status, held_back = _judged(record, options)
    baseline = replace(source, state=status.state)
    change = RowChange(match.id, record, source.content, status, baseline, record.comments, tuple(links.plain))
    return MergedRecord(change, (*record.adjustments, *links.reasons, *held_back))


def brief_warnings(change: RowChange) -> list[str]:
    """List what is doubtful about a brief that this change makes ready."""
    is_news = change.id < 0 or {"body", "state"}.intersection(change.changed)
    if not is_news or change.status.state is not State.READY or change.status.waiver:
        return []
    return brief.check(change.record.title, change.record.body, change.record.kind).warnings


def _update(match: Match, row: ImportedRow, source: Baseline, links: RowLinks, options: MergeOptions) -> MergedRecord:
    record, before = match.record, row.baseline
    taken, kept = _merged_fields(match, row, source.content, options)
    content = replace(row.content, **taken)
    changed = [name for name in taken if taken[name] != getattr(row.content, name)]
    reasons: list[str] = []

    # A field that was kept keeps its baseline too, so that the next import reports the difference again.
    remembered = replace(source.content, **{name: getattr(before.content, name) for name in kept})
    baseline = replace(source, content=remembered, state=before.state, comments=source.comments | before.comments)

    status = row.status
    restated = source.status != before.status
    if match.moved or match.worked_on:
        baseline = replace(baseline, status=before.status)
        kept += ["state"] if restated and record.state is not status.state else []
        if "body" in changed:
            status = replace(status, waiver=WAIVER if options.trust_briefs else None)
    elif restated or "body" in changed or (options.trust_briefs and status.state is State.INBOX):
        status, reasons = _judged(record, options, own_brief=content.body != source.content.body)
        if status.state is row.status.state:
            status = replace(status, finished_at=status.finished_at or row.status.finished_at)
        baseline = replace(baseline, state=status.state)
        changed += ["state"] if status != row.status else []

    notes = tuple(comment for key, comment in _keyed(record.comments).items() if key not in before.comments)
    changed += ["notes"] if notes else []
    if match.worked_on:
        baseline = replace(baseline, links=before.links, extra=before.extra)
    else:
        changed += ["links"] if source.links != before.links else []
        # `extra` repeats the source's status, so alone it is no news when that status was just passed over.
        changed += ["extra"] if source.extra != before.extra and (changed or not kept) else []

    if kept:
        cause = "was worked on" if match.worked_on else "was changed"
        reasons.append(f"the board's value was kept, as the row {cause} there: row {row.id}, {', '.join(kept)}")
    if not changed:
        return MergedRecord(None, (reasons[-1],) if kept else ())
    if {"links", "after", "parent"}.intersection(changed):
        reasons += links.reasons
    unlinks = not row.content.after <= content.after or row.content.parent not in (None, content.parent)
    change = RowChange(row.id, record, content, status, baseline, notes, tuple(links.plain), tuple(changed), unlinks)
    return MergedRecord(change, (f"updated from the source: {', '.join(changed)}", *record.adjustments, *reasons))


def _merged_fields(
    match: Match, row: ImportedRow, source: Content, options: MergeOptions
) -> tuple[dict[str, Any], list[str]]:
    """Merge the fields that the source changed. Returns the new values, and the names of those it may not change."""
    taken: dict[str, Any] = {}
    kept: list[str] = []
    for name in Content.__match_args__:
        theirs, before, ours = (getattr(each, name) for each in (source, row.baseline.content, row.content))
        if theirs in (before, ours):
            continue
        if match.worked_on or (name == "body" and _would_spoil_a_ready_row(match, row, options)):
            kept.append(name)
        elif name in ("labels", "after"):
            taken[name] = _merged_set(theirs, before, ours)
        elif ours == before:
            taken[name] = theirs
        else:
            kept.append(name)
    return taken, kept


def _merged_set(theirs: Any, before: Any, ours: Any) -> object:
    added, removed = set(theirs) - set(before), set(before) - set(theirs)
    return type(ours)(sorted((set(ours) | added) - removed))


def _would_spoil_a_ready_row(match: Match, row: ImportedRow, options: MergeOptions) -> bool:
    """Whether the new brief is unusable for a row that someone here made ready, which import can't send back."""
    record = match.record
    made_ready = match.moved and row.status.state is State.READY
    return made_ready and not options.trust_briefs and bool(_brief_problems(record, options))


def _judged(record: Record, options: MergeOptions, *, own_brief: bool = False) -> tuple[RowStatus, list[str]]:
    """The record's state on the board, and why if it is not ready. With `own_brief`, the row's isn't the record's."""
    status = RowStatus(record.state, record.reason, record.evidence, None, record.finished_at)
    if record.state is not State.READY:
        return status, []
    if options.trust_briefs:
        return replace(status, waiver=WAIVER), []
    found = ["it was rewritten on the board"] if own_brief else _brief_problems(record, options)
    if not found:
        return status, []
    return replace(status, state=State.INBOX), [f"it waits in inbox for its brief: {'; '.join(found)}"]


def _brief_problems(record: Record, options: MergeOptions) -> list[str]:
    on_forge = options.from_forge or (options.repo or record.repo) in options.forge_repos
    unknown = sorted(row for row in brief.cited_rows(record.body, on_forge=on_forge) if row > options.last_row)
    found = [record.doubt] if record.doubt else brief.check(record.title, record.body, record.kind).problems
    return found + [f"it cites row {row}, which does not exist" for row in unknown]


def _baseline(match: Match, links: RowLinks, options: MergeOptions) -> Baseline:
    record = match.record
    content = Content(
        title=record.title,
        body=digest(record.body),
        kind=record.kind,
        priority=record.priority,
        labels=tuple(sorted(record.labels)),
        repo=options.repo or record.repo or (match.row.baseline.content.repo if match.row else None),
        parent=next(iter(links.parent), None),
        after=frozenset(links.after),
        not_before=links.not_before,
    )
    return Baseline(
        content=content,
        state=record.state,
        status=_short_digest([record.state, record.reason, record.evidence]),
        extra=digest(record.extra_json)[:16],
        comments=frozenset(_keyed(record.comments)),
        links=frozenset((link.kind, link.target, link.target_id is not None) for link in links.plain),
        created_at=record.created_at,
        updated_at=record.updated_at,
        project=match.project,
    )


def _keyed(comments: tuple[SourceComment, ...]) -> dict[str, SourceComment]:
    """Key comments by their content, since Beads numbers them afresh in each clone."""
    seen: Counter[SourceComment] = Counter()
    keyed = {}
    for comment in comments:
        seen[comment] += 1
        keyed[_short_digest([comment.text, comment.author, str(comment.at), seen[comment]])] = comment
    return keyed


def _short_digest(value: object) -> str:
    return digest(json.dumps(value))[:16]
