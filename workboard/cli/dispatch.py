"""`workboard dispatch`: sending rows to seats."""

from collections.abc import Sequence
from typing import Annotated

import typer

from workboard.cli import output
from workboard.cli.frame import session
from workboard.cli.options import DryRun, RowIds, WaiveGates, WaiverReason
from workboard.cli.output import Shown, Styled, Table
from workboard.core.dispatches import Send, SendOutcome
from workboard.core.errors import InvalidError
from workboard.core.units import to_minute
from workboard.workflows.dispatch import dispatch as dispatching
from workboard.workflows.dispatch.next import dispatch_next
from workboard.workflows.dispatch.pending import pending
from workboard.workflows.gates import registry

_STYLES = {SendOutcome.STARTED: "green", SendOutcome.WOULD_SEND: "green", SendOutcome.STOPPED: "red"}


def dispatch(
    ids: RowIds = None,
    to: Annotated[
        list[str] | None,
        typer.Option(
            "--to", metavar="SEAT", help="A seat for each row, or several to race for one. Default: idle ones."
        ),
    ] = None,
    next_rows: Annotated[
        bool, typer.Option("--next", help="Send as many free rows as there are idle seats for.")
    ] = False,
    dry_run: DryRun = False,
    follow_up: Annotated[bool, typer.Option("--pending", help="List the sends that no take has answered.")] = False,
    waive: WaiveGates = None,
    reason: WaiverReason = None,
) -> None:
    """Send rows to idle seats, each in a new conversation, if the gates pass. Reports what it saw."""
    if follow_up:
        if ids or to or next_rows or dry_run or waive:
            raise InvalidError("usage", "--pending takes no rows, seats or other options")
        _show_pending()
        return
    if next_rows:
        if ids or to or waive:
            raise InvalidError("usage", "--next chooses its own rows and seats, and waives no gate")
        _send_next(dry_run=dry_run)
        return
    report = dispatching.dispatch(
        session(), ids or (), to or (), waiver=registry.waiver(waive or (), reason), dry_run=dry_run
    )
    output.warn(*report.warnings)
    data: dict[str, object] = {"seats": report.seats, "warnings": report.warnings}
    if dry_run:
        data["gates"] = report.gates
    output.reply_or_raise(report.error, data, *_tables(report))


def _tables(report: dispatching.DispatchReport) -> list[Shown]:
    if report.gates:
        verdicts = [(each.row, each.seat, each.gate, each.verdict, each.detail) for each in report.gates]
        return [Table(("ROW", "SEAT", "GATE", "VERDICT", "WHY"), verdicts, wide="WHY")]
    return _sends_table(report.seats)


def _sends_table(seats: Sequence[Send]) -> list[Shown]:
    sends = [
        (
            each.seat,
            each.row,
            Styled(each.outcome, _STYLES.get(each.outcome, "yellow")),
            each.gate,
            each.clear,
            each.detail,
        )
        for each in seats
    ]
    return [Table(("SEAT", "ROW", "OUTCOME", "GATE", "CLEAR", "SEEN"), sends, wide="SEEN")] if sends else []


def _send_next(*, dry_run: bool) -> None:
    report = dispatch_next(session(), dry_run=dry_run)
    shown = _sends_table(report.seats) or ["nothing to send: no free row suits an idle seat, or new work is paused"]
    shown += [f"skipped: {each.detail}" for each in report.skipped]
    shown += [f"{each.seat}: {each.detail}" for each in report.held_back]
    data = {"seats": report.seats, "warnings": (), "skipped": report.skipped, "held_back": report.held_back}
    output.reply_or_raise(report.error, data, *shown)


def _show_pending() -> None:
    found = pending(session())
    lines = [(each.seat, each.row, each.outcome, to_minute(each.at), each.advice) for each in found]
    table = Table(("SEAT", "ROW", "OUTCOME", "SENT", "NEXT"), lines, wide="NEXT")
    output.reply({"pending": found}, table if found else "nothing to follow up")
