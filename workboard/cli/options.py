"""Arguments and options that several commands share, so that each is spelt and explained once."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from workboard.core.errors import InvalidError
from workboard.core.rows import is_id
from workboard.core.text import MAX_BRIEF, NotTextError, decode


def number(given: str | int) -> int:
    """Parse a whole number that the board can store. Typer's own range would print its bounds in the help."""
    if not is_id(str(given)):
        raise typer.BadParameter(f"{given!r:.80} is not a whole number of up to 18 digits")
    return int(given)


def row_id(word: str) -> int:
    if not is_id(word):
        raise InvalidError("usage", f"{word[:80]!r} is not a row's number", "Find it: work-task ls --all WORDS")
    return int(word)


RowId = Annotated[int, typer.Argument(metavar="ID", parser=row_id, show_default=False, help="The row.")]
RowIds = Annotated[list[int] | None, typer.Argument(metavar="[ID]...", parser=row_id, help="The rows.")]
Repo = Annotated[str | None, typer.Option("--repo", metavar="NAME", help="A repository from the roster.")]
RepoFilter = Annotated[str | None, typer.Option("--repo", metavar="NAME", help="Only this repository.")]
Body = Annotated[
    str | None, typer.Option("--body", metavar="TEXT", help="The brief: what to do, and how to tell it is done.")
]
BodyFile = Annotated[
    Path | None,
    typer.Option("--body-file", metavar="FILE", help="Read the brief from this file, or - for standard input."),
]
Waiver = Annotated[
    str | None, typer.Option("--waive-brief", metavar="REASON", help="Skip the brief check. The reason is logged.")
]
Reason = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Why. Needed for blocked and cancelled.")]
Evidence = Annotated[
    str | None, typer.Option("--evidence", metavar="TEXT", help="What shows that work without code is done.")
]
Commit = Annotated[
    str | None, typer.Option("--commit", metavar="SHA", help="The work's last commit, if it was made elsewhere.")
]
PullRequest = Annotated[str | None, typer.Option("--pr", metavar="URL", help="The work's pull request.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Fence = Annotated[
    int | None, typer.Option("--fence", metavar="N", parser=number, help="Act only on the lease with this fence.")
]
Unit = Annotated[
    str | None, typer.Option("--unit", metavar="NAME", envvar="WORKBOARD_UNIT", help="One of a lead's several leases.")
]
WaiveGates = Annotated[
    list[str] | None, typer.Option("--waive", metavar="GATE", help="Pass over a gate that protects no live terminal.")
]
WaiverReason = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Why it is waived. This is logged.")]


def row_option(help: str) -> Any:
    return typer.Option(metavar="ID", parser=row_id, help=help)


def read_body(body: str | None, file: Path | None) -> str | None:
    if file is None:
        return body
    if body is not None:
        raise InvalidError("usage", "give --body or --body-file, not both")
    most = 4 * MAX_BRIEF + 4  # bytes: the longest brief in the widest encoding
    if str(file) == "-":
        data = sys.stdin.buffer.read(most + 1)
    else:
        with file.open("rb") as opened:
            data = opened.read(most + 1)
    if len(data) > most:
        raise InvalidError("too_long", f"{file} is past the limit for a brief, {MAX_BRIEF:,} characters")
    try:
        return decode(data).text
    except NotTextError as error:
        raise InvalidError("bad_text", f"{file}, line {error.line}: {error}") from None
