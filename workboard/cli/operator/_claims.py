"""The options that `run` and `claim` share. Each overrides a key of the roster's `[claims]`."""

from datetime import timedelta
from typing import Annotated

import typer

from workboard.core.units import parse_duration

Remote = Annotated[str | None, typer.Option("--remote", metavar="URL", help="The git remote that keeps the claims.")]
Ttl = Annotated[str | None, typer.Option("--ttl", metavar="DURATION", help="How long a claim lasts. Default: 15m.")]
Skew = Annotated[str | None, typer.Option("--skew", metavar="DURATION", help="How far clocks may differ. Default: 2m.")]
Prefix = Annotated[
    str | None,
    typer.Option("--ref-prefix", metavar="PREFIX", help="Where the claims' refs lie. Default: refs/workboard/claims/."),
]


def duration(text: str | None) -> timedelta | None:
    return None if text is None else parse_duration(text)
