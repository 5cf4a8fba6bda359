"""Commands that add, change and read rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workboard.board.recall import CAMPAIGN_LIMIT
from workboard.board.rows import DEFAULT_LIMIT, Filter
from workboard.cli import options, render
from workboard.cli.frame import session
from workboard.cli.output import Shown, Styled, reply, say, warn
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.leases import name_rows
from workboard.core.rows import Draft, Kind, Proof, Row, State
from workboard.core.text import one_line
from workboard.core.units import format_duration, parse_when, to_minute
from workboard.workflows.usage import rows as usage_rows
from workboard.workflows.work import rows, triage

if TYPE_CHECKING:
    from workboard.workflows.work.campaign import Campaign

_DEEPEST = 12
_NOT_BEFORE = "It is not free until then: a duration from now, or an ISO date or time."
_WRITE_ONE = 'Write one on each: work-task note ID "next: …"'


def add(
    title: Annotated[str, typer.Argument(metavar="TITLE", help="One line that names the work.")],
    body: options.Body = None,
    body_file: options.BodyFile = None,
    kind: Annotated[Kind, typer.Option(help="The kind of work. The first three change code.")] = Kind.FEATURE,
    repo: options.Repo = None,
    priority: Annotated[int, typer.Option(metavar="0-4", help="0 is the most urgent.")] = 2,
    label: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A label. needs:X asks for a seat that can X.")
    ] = None,
    after: Annotated[list[int] | None, options.row_option("A row to wait for.")] = None,
    parent: Annotated[int | None, options.row_option("The row that this one is part of.")] = None,
    path: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A file or folder to reserve.")] = None,
    shared: Annotated[bool, typer.Option("--shared", help="It changes shared code, so it runs alone.")] = False,
    not_before: Annotated[str | None, typer.Option(metavar="WHEN", help=_NOT_BEFORE)] = None,
    ready: Annotated[bool, typer.Option("--ready", help="Check the brief, and add it as ready.")] = False,
    waive_brief: options.Waiver = None,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Add it even if a row has nearly its title.")
    ] = False,
) -> None:
    """Add a row."""
    draft = Draft(
        title=title,
        body=options.read_body(body, body_file) or "",
        kind=kind,
        repo=repo,
        priority=priority,
        labels=tuple(label or ()),
        after=tuple(after or ()),
        parent=parent,
        paths=tuple(path or ()),
        shared=shared,
        not_before=parse_when(not_before) if not_before else None,
    )
    _reply_with_warnings(rows.add(session(), draft, ready=ready, waiver=waive_brief, allow_duplicate=allow_duplicate))


def _reply_with_warnings(row: Row, *, checked: bool = True) -> None:
    from workboard.workflows.work import briefs

    warnings = briefs.warnings(session(), row) if checked else []
    warn(*warnings)
    reply({"row": row, "warnings": warnings}, render.row_line(row))


def edit(
    row: options.RowId,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A new title.")] = None,
    body: options.Body = None,
    body_file: options.BodyFile = None,
    kind: Annotated[Kind | None, typer.Option(help="A new kind.")] = None,
    repo: Annotated[str | None, typer.Option(metavar="NAME", help="A new repository, or '' for none.")] = None,
    priority: Annotated[int | None, typer.Option(metavar="0-4", help="0 is the most urgent.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Add a label.")] = None,
    remove_label: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Remove a label.")] = None,
    after: Annotated[list[int] | None, options.row_option("Also wait for this row.")] = None,
    remove_after: Annotated[list[int] | None, options.row_option("Stop waiting for this row.")] = None,
    parent: Annotated[int | None, options.row_option("A new parent, or 0 for none.")] = None,
    path: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Also reserve this path.")] = None,
    remove_path: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Stop reserving this path.")] = None,
    shared: Annotated[bool | None, typer.Option("--shared/--no-shared", help="Whether it runs alone.")] = None,
    not_before: Annotated[str | None, typer.Option(metavar="WHEN", help=f"{_NOT_BEFORE} '' lifts it.")] = None,
    revision: Annotated[int | None, typer.Option(metavar="N", help="Refuse if the row is past this revision.")] = None,
    waive_brief: options.Waiver = None,
) -> None:
    """Change a row's fields."""
    body = options.read_body(body, body_file)
    given = {"title": title, "body": body, "kind": kind, "priority": priority, "shared": shared}
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    values |= {name: value or None for name, value in (("repo", repo), ("parent", parent)) if value is not None}
    if not_before is not None:
        values["not_before"] = parse_when(not_before) if not_before else None
    lists = (label, remove_label, after, remove_after, path, remove_path)
    if not (values or any(lists) or waive_brief is not None):
        raise InvalidError("usage", "nothing to change was given", "See: work-task edit --help")

    def change(draft: Draft) -> Draft:
        return draft._replace(
            labels=rows.edited_list(draft.labels, label, remove_label, str.lower),
            after=rows.edited_list(draft.after, after, remove_after, int),
            paths=rows.edited_list(draft.paths, path, [rows.repo_path(gone) for gone in remove_path or ()], str),
            **values,
        )

    edited = rows.edit(session(), row, change, revision=revision, waiver=waive_brief)
    _reply_with_warnings(edited, checked=body is not None)


def move(
    row: options.RowId,
    state: Annotated[State, typer.Argument(metavar="STATE", help=f"One of {', '.join(State)}.")],
    pr: options.PullRequest = None,
    reason: options.Reason = None,
    evidence: options.Evidence = None,
    commit: options.Commit = None,
    waive_brief: options.Waiver = None,
) -> None:
    """Change the state of a row that nobody holds."""
    moved = rows.move(session(), row, state, Proof(reason, evidence, head_commit=commit, pr_url=pr, waiver=waive_brief))
    _reply_with_warnings(moved)


def note(row: options.RowId, text: Annotated[str, typer.Argument(metavar="TEXT", help="The note.")]) -> None:
    """Leave a note on a row, for whoever reads it next."""
    reply({"note": rows.note(session(), row, text)}, f"noted on row {row}")


def ls(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORDS]", help="Only rows with these words in the title or brief.")
    ] = None,
    state: Annotated[list[State] | None, typer.Option(help="Only this state.")] = None,
    repo: options.RepoFilter = None,
    kind: Annotated[Kind | None, typer.Option(help="Only this kind.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Only rows with this label.")] = None,
    parent: Annotated[int | None, options.row_option("Only the rows that are directly part of this one.")] = None,
    free: Annotated[bool, typer.Option("--free", help="Only what can be taken now.")] = False,
    mine: Annotated[bool, typer.Option("--mine", help="Only what the acting seat holds.")] = False,
    finished: Annotated[bool, typer.Option("--all", help="Done and cancelled rows too.")] = False,
    limit: Annotated[
        int, typer.Option(metavar="N", parser=options.number, help="The most rows to list, or 0 for all.")
    ] = DEFAULT_LIMIT,
) -> None:
    """List unfinished rows, the most urgent first."""
    states = state or rows.default_states(finished=finished)
    wanted = Filter(" ".join(words or ()), states, repo, kind, label or (), free, limit=limit or None, parent=parent)
    found = rows.ls(session(), wanted, mine=mine)
    more = [f"{len(found.rows)} of {found.total} rows; --limit 0 shows all"] if found.total > len(found.rows) else []
    reply(found._asdict(), render.row_table(found.rows) if found.rows else "no rows", *more)


def show(
    row: options.RowId,
    history: Annotated[bool, typer.Option("--history", help="Also tell who has done what to it.")] = False,
) -> None:
    """Show a row: its brief, notes, earlier attempts and next step."""
    shown = usage_rows.show(session(), row)
    triage.note_shown(session(), shown.row)
    answer, lines = shown._asdict(), list(render.full_row(shown.row))
    if history:
        from workboard.board import history as board_history

        answer["history"] = board_history.read(session().board, row)[::-1]
        lines += render.history(answer["history"])
    reply(answer, *lines, *([f"\nNext: {shown.next}"] if shown.next else []))


def why(row: options.RowId) -> None:
    """Say what a row waits for, who can act on that, and how."""
    from workboard.workflows.waits import waits

    found = waits.why(session(), row)
    if found.request:
        from workboard.workflows.seats.permissions import note_shown

        note_shown(session(), [found])
    lines: list[Shown] = [f"Row {row}: {found.message}"]
    if found.actor and found.since and found.now:
        until = f", until {to_minute(found.until)}" if found.until else ""
        waited = format_duration(found.now - found.since)
        lines += [f"Waits for: {found.actor} ({found.reason}), for {waited}{until}", f"Next: {found.next}"]
    reply(vars(found), *lines, *(Styled(f"warning: {problem}", "yellow") for problem in found.problems))


def campaign(
    root: Annotated[
        int | None, typer.Argument(metavar="[ID]", parser=options.row_id, help="The campaign. Default: every open one.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if open work has no next step. Run it before a clear.")
    ] = False,
    limit: Annotated[
        int, typer.Option(metavar="N", parser=options.number, help="The most unfinished rows to list, or 0 for all.")
    ] = CAMPAIGN_LIMIT,
) -> None:
    """Show a campaign's tree, what is in flight and blocked, and the next steps."""
    from workboard.workflows.work import campaign as campaigns

    if not check:
        found = campaigns.campaign(session(), root, limit=limit or None)
        reply(found._asdict(), *(_campaign_lines(found) if found.rows else ["no open campaign"]))
    elif lacking := campaigns.without_next_step(session(), root):
        listed = lacking[: limit or None]
        ids, left_out = tuple(row.id for row in listed), len(lacking) - len(listed)
        say(*(f"{row.id} {row.title}" for row in listed))
        message = f"no next step is written down for {name_rows(ids)}" + (f", and {left_out} more" if left_out else "")
        raise RefusedError("no_next_step", message, _WRITE_ONE, without_next_step=ids, total=len(lacking))
    else:
        reply({"without_next_step": ()}, "all open work has a next step")


def _campaign_lines(found: "Campaign") -> Iterator[Shown]:
    depths: dict[int | None, int] = {}
    for row in found.rows:
        depths[row.id] = min(depths.get(row.under, -1) + 1, _DEEPEST)
        yield f"{'  ' * depths[row.id]}{row.id} [{row.state}] {row.title}"
    yield "In all: " + ", ".join(f"{count} {state}" for state, count in found.counts.items())
    if not found.whole:
        totals = f"{found.totals['in_flight']} are in flight and {found.totals['blocked']} blocked"
        yield f"Of those, {totals}. Only the most urgent of each are listed; --limit 0 shows all."

    rows = {row.id: row for row in found.rows}
    sections = {
        "In flight": [
            (row, f"held by {rows[row].holder}" if rows[row].holder else "in review") for row in found.in_flight
        ],
        "Blocked": [
            (row, rows[row].reason or f"waits for {name_rows(rows[row].waiting_for)}") for row in found.blocked
        ],
        "Next steps": [(step.row, step.step) for step in found.next_steps],
    }
    for heading, lines in sections.items():
        if lines:
            yield Styled(f"\n{heading}", "bold")
            yield from (f"- {row}: {one_line(words)}" for row, words in lines)
    if found.without_next_step:
        yield Styled(f"\nNo next step is written down for {name_rows(found.without_next_step)}. {_WRITE_ONE}", "yellow")
