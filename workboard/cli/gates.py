"""The options of the commands that pass gates."""

from typing import Annotated

import typer

WaiveGates = Annotated[
    list[str] | None, typer.Option("--waive", metavar="GATE", help="Pass over a gate that protects no live terminal.")
]
WaiverReason = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Why it is waived. This is logged.")]
