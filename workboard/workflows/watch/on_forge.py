"""Observing pull requests, issues and whole repositories. Each asks the forge only for what its events need."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import PurePosixPath
from typing import TypeVar

from workboard.core.checks import failed_checks, failed_runs
from workboard.core.forge import Check, Comment, ForgeDeniedError, HostedForge, Issue, ItemState, WorkflowRun
from workboard.workflows.watch.cursors import Cursor, Fact, TargetReading
from workboard.workflows.watch.spec import EventKind, ItemTarget, RepoTarget, Spec
from workboard.workflows.work.progress import Progress, visible_runs

K = TypeVar("K")
T = TypeVar("T")

_ENDINGS = {ItemState.MERGED: EventKind.MERGED, ItemState.CLOSED: EventKind.CLOSED}


def read_item(forge: HostedForge, spec: Spec, target: ItemTarget, cursor: Cursor, now: datetime) -> TargetReading:
    issue = forge.issue(target.number)
    is_open = issue.state is ItemState.OPEN
    state = _ending(issue)
    news = list(_comments(forge, issue)) if EventKind.COMMENT in spec.events else []
    # An issue has no artifact but its state, which last changed no later than this.
    progress = Progress(now, frozenset({issue.state}), issue.updated_at)

    needs_head = EventKind.VERDICT in spec.events or (is_open and spec.events & {EventKind.BLOCKED, EventKind.STALL})
    if issue.is_pull and needs_head:
        head = forge.pull(target.number).head
        verdicts, blocked = _judge(forge, head, spec.workflow)
        news += verdicts
        state = state or blocked
        first_dated = max(issue.created_at, forge.committed_at(head)) if cursor.artifacts is None else None
        latest = max((fact.at for fact in verdicts), default=None)
        progress = Progress(now, frozenset({issue.state, head}), first_dated, latest)
    return TargetReading(issue.title, is_open, issue.url, state, tuple(news), progress)


def read_repo(forge: HostedForge, spec: Spec, target: RepoTarget, cursor: Cursor, now: datetime) -> TargetReading:
    heads = {pull.number: pull.head for pull in forge.open_pulls() if pull.number}
    # One that opened and ended between two reads was never a member. Forges give whole seconds.
    recent = forge.recently_ended() if spec.events & set(_ENDINGS.values()) else []
    ended = {pull.number: pull for pull in recent if _ended_at(pull) >= cursor.since.replace(microsecond=0)}
    members, news = set(heads), []
    for number in {*cursor.members, *ended} - members:
        ending = _ending(ended.get(number) or forge.issue(number))
        # One that ended stays a member until that has been told, or a restart would lose it.
        if ending is None or (ending.kind in spec.events and ending.key not in (cursor.seen or {})):
            members.add(number)
            news += [ending._replace(about=ItemTarget(target.slug, number))] if ending else []
    if EventKind.VERDICT in spec.events:
        runs = _offered(forge.runs, None)
    else:
        runs = visible_runs(forge, None) if EventKind.STALL in spec.events else None
    verdicts = [_of_run(run) for run in runs or () if _is_named(run, spec.workflow)]
    latest = max((fact.at for fact in (*verdicts, *news)), default=None)
    return TargetReading(
        title=f"{len(heads)} open pull request{'s' * (len(heads) != 1)}",
        is_open=bool(heads),
        news=(*news, *verdicts),
        progress=Progress(now, frozenset(heads.values()), now, latest),
        members=tuple(sorted(members)),
    )


def _judge(forge: HostedForge, commit: str, workflow: str | None) -> tuple[list[Fact], Fact | None]:
    """What has completed on a commit, oldest first, and a failure that blocks it."""
    visible = visible_runs(forge, commit)
    runs = [run for run in visible or () if _is_named(run, workflow)]
    checks = [each for each in forge.checks(commit) if not workflow or (each.name == workflow and not runs)]
    # A job is told as part of its run, but blocks by itself, just as it stops a merge.
    apart = [each for each in checks if workflow or visible is None or "/actions/runs/" not in (each.url or "")]
    verdicts = sorted([*map(_of_run, runs), *_of_checks(apart, commit)], key=lambda fact: fact.at)
    failures = [*map(_of_run, failed_runs(runs)), *_of_checks(failed_checks(checks, ()), commit)]
    return verdicts, failures[0]._replace(kind=EventKind.BLOCKED) if failures else None


def _offered(read: Callable[[K], T], key: K) -> T | None:
    """Read a list that a forge may lack. The repository itself was read a moment ago, so a 404 means that it does."""
    try:
        return read(key)
    except ForgeDeniedError as error:
        if error.code != "forge_not_found":
            raise
        return None


def _is_named(run: WorkflowRun, workflow: str | None) -> bool:
    return workflow in (None, run.name, run.file, PurePosixPath(run.file).stem)


def _of_run(run: WorkflowRun) -> Fact:
    key = f"{EventKind.VERDICT} {run.id} {run.attempt}"
    detail = f"{run.name} {run.conclusion} on {run.commit[:12]}"
    return Fact(EventKind.VERDICT, key, run.completed_at, detail, run.url)


def _of_checks(checks: list[Check], commit: str) -> Iterator[Fact]:
    for check in checks:
        if check.completed_at:
            key = f"{EventKind.VERDICT} {check.name} {commit} {check.state} {check.completed_at.timestamp():.0f}"
            detail = f"{check.name} {check.state} on {commit[:12]}"
            yield Fact(EventKind.VERDICT, key, check.completed_at, detail, check.url)


def _ending(issue: Issue) -> Fact | None:
    kind = _ENDINGS.get(issue.state)
    return Fact(kind, f"{kind} {issue.number}", _ended_at(issue), issue.title, issue.url) if kind else None


def _ended_at(issue: Issue) -> datetime:
    return issue.closed_at or issue.updated_at


def _comments(forge: HostedForge, issue: Issue) -> Iterator[Fact]:
    def fact(series: str, comment: Comment) -> Fact:
        detail = f"{comment.author}: {comment.body}"
        return Fact(EventKind.COMMENT, f"{series} {comment.id}", comment.created_at, detail, comment.url)

    yield from (fact("comment", comment) for comment in forge.comments(issue.number))
    if issue.is_pull:
        yield from (fact("inline", comment) for comment in forge.review_comments(issue.number))
        yield from (fact("review", summary) for summary in _offered(forge.review_summaries, issue.number) or ())
