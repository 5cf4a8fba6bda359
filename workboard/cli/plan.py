"""The command that files a plan."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from workboard.board.intake import PlanAction
from workboard.cli import options
from workboard.cli.frame import session
from workboard.cli.output import Shown, Styled, reply, warn
from workboard.core.leases import name_rows
from workboard.workflows.intake import plans
from workboard.workflows.intake.plan_file import parse_values
from workboard.workflows.intake.plans import PlanReport, PlanRowReport

_DEEPEST = 12


def plan(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file, with a [rows.KEY] table for each row.")],
    repo: Annotated[str | None, typer.Option(metavar="NAME", help="The repository of rows that name none.")] = None,
    values: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="The value of ${NAME} in the plan.")
    ] = None,
    dry_run: options.DryRun = False,
) -> None:
    """File a campaign and its rows, all or nothing. Filing it again updates the rows that nobody has touched."""
    report = plans.file_plan(session(), plans.load(file), parse_values(values or ()), repo=repo, dry_run=dry_run)
    warn(*(f"the plan has no ${{{name}}}" for name in report.unused_values))
    reply(vars(report), *_tree(report), *_waves(report), _summary(report))


def _tree(report: PlanReport) -> Iterator[Shown]:
    """Draw each row under the last that it comes after."""
    yield Styled(f"campaign {report.campaign}: {report.title}" if report.campaign else report.title, "bold")
    places = {row.key: place for place, row in enumerate(report.rows)}
    under: dict[str | None, list[PlanRowReport]] = defaultdict(list)
    for row in report.rows:
        keys = (other for other in row.after if isinstance(other, str))
        under[max(keys, key=places.__getitem__, default=None)].append(row)
    stack = [(row, 1) for row in reversed(under[None])]
    while stack:
        row, depth = stack.pop()
        stack += ((later, depth + 1) for later in reversed(under[row.key]))
        yield from _row_lines(row, "  " * min(depth, _DEEPEST))


def _row_lines(row: PlanRowReport, indent: str) -> Iterator[Shown]:
    action = "kept as it is, since someone has touched it" if row.action is PlanAction.KEPT else row.action
    after = f"; after {', '.join(map(str, row.after))}" if row.after else ""
    yield f"{indent}{f'{row.id} ' if row.id else ''}{row.key} [{row.state}] {row.title} ({action}{after})"
    yield from (Styled(f"{indent}  its brief is refused: {problem}", "red") for problem in row.problems)
    yield from (Styled(f"{indent}  warning: {warning}", "yellow") for warning in row.warnings)


def _waves(report: PlanReport) -> Iterator[Shown]:
    if report.dry_run:
        yield Styled("\nThe rows of each line can run side by side", "bold")
        for wave in sorted({row.wave for row in report.rows}):
            yield f"{wave}. {', '.join(row.key for row in report.rows if row.wave == wave)}"


def _summary(report: PlanReport) -> str:
    counts = f"{report.created} created, {report.updated} updated"
    dropped = f". No longer in the plan, and left on the board: {name_rows(report.dropped)}" if report.dropped else ""
    return f"\n{'Nothing was filed. It would be: ' if report.dry_run else ''}{counts}{dropped}"
