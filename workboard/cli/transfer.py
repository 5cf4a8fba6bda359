"""Commands that bring a backlog in, and write the board out."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import session
from workboard.cli.output import Shown, Styled, reply
from workboard.core.answers import plain
from workboard.core.backlog import UNCHANGED, Remark
from workboard.core.errors import UnavailableError
from workboard.core.text import one_line
from workboard.workflows.transfer.export import export_board
from workboard.workflows.transfer.importing import ImportReport, Progress, import_backlog

_PATHS = "Beads, Backlog.md, Task Master, GitHub's JSON, CSV or an export; or forge:REPO for its issues."


def import_(
    path: Annotated[Path, typer.Argument(metavar="PATH", help=_PATHS)],
    repo: Annotated[str | None, typer.Option("--repo", metavar="NAME", help="The repository of every row.")] = None,
    dry_run: options.DryRun = False,
    trust_briefs: Annotated[
        bool, typer.Option("--trust-briefs", help="Make open records ready without the brief check.")
    ] = False,
) -> None:
    """Bring a backlog onto the board. Importing it again makes no duplicates."""
    with _collector_off(), _progress_bar() as progress:
        report = import_backlog(
            session(), path, repo=repo, dry_run=dry_run, trust_briefs=trust_briefs, progress=progress
        )
    reply(plain(report), *_shown(report))


@contextmanager
def _collector_off() -> Iterator[None]:
    """Turn garbage collection off: records form no cycles, and each pass would walk all those read so far."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda step, done, total: None
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        tasks: dict[str, rich.progress.TaskID] = {}

        def advance(step: str, done: int, total: int | None) -> None:
            if step not in tasks:
                for finished in tasks.values():
                    bar.remove_task(finished)
                tasks.clear()
                tasks[step] = bar.add_task(step, total=total)
            bar.update(tasks[step], completed=done)

        yield advance


def _shown(report: ImportReport) -> Iterator[Shown]:
    noteworthy = [remark for remark in report.skipped if not remark.unchanged]
    yield from _section("Changed on the way in", report.changes)
    yield from _section("Ready, with a warning", report.warnings)
    yield from _section("Skipped", noteworthy)
    counts = f"created {report.created:,}, updated {report.updated:,}, skipped {len(report.skipped):,}"
    if unchanged := len(report.skipped) - len(noteworthy):
        counts += f" ({unchanged:,} {UNCHANGED})"
    yield Styled(f"dry run, nothing changed: would have {counts}" if report.dry_run else counts, "bold")


def _section(heading: str, remarks: Sequence[Remark]) -> Iterator[Shown]:
    """List each reason once, with every record that it applies to."""
    records: dict[str, list[str]] = {}
    for remark in remarks:
        records.setdefault(remark.reason, []).append(remark.source_id)
    if records:
        yield Styled(heading, "bold")
        yield from (one_line(f"- {reason} [{', '.join(ids)}]") for reason, ids in records.items())
        yield ""


def export() -> None:
    """Write every row, with its notes, links and history, as JSON Lines. `workboard import` restores them."""
    try:
        sys.stdout.writelines(f"{line}\n" for line in export_board(session()))
        sys.stdout.flush()
    except OSError as error:
        # What is still buffered would fail again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UnavailableError("cut_short", f"the export is incomplete: {error.strerror}") from None
