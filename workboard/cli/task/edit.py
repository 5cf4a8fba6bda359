from typing import Annotated, Any

import typer

from workboard.cli import options, render
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.errors import InvalidError
from workboard.core.rows import Draft, Kind
from workboard.workflows.work import rows

app = commands()


@app.command()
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
    revision: Annotated[int | None, typer.Option(metavar="N", help="Refuse if the row is past this revision.")] = None,
    waive_brief: options.Waiver = None,
) -> None:
    """Change a row's fields."""
    body = options.read_body(body, body_file)
    given = {"title": title, "body": body, "kind": kind, "priority": priority, "shared": shared}
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    values |= {name: value or None for name, value in (("repo", repo), ("parent", parent)) if value is not None}
    lists = (label, remove_label, after, remove_after, path, remove_path)
    if not (values or any(lists) or waive_brief is not None):
        raise InvalidError("usage", "nothing to change was given", "See: work-task edit --help")

    def change(draft: Draft) -> Draft:
        return draft._replace(
            labels=_changed(draft.labels, label, remove_label),
            after=_changed(draft.after, after, remove_after),
            paths=_changed(draft.paths, path, [rows.repo_path(gone) for gone in remove_path or ()]),
            **values,
        )

    edited = rows.edit(session(), row, change, revision=revision, waiver=waive_brief)
    reply({"row": edited}, render.row_line(edited))


def _changed(items: tuple[Any, ...], added: list[Any] | None, removed: list[Any] | None) -> tuple[Any, ...]:
    return tuple(item for item in (*items, *(added or ())) if item not in (removed or ()))
