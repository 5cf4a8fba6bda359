"""Everything that a command prints: one JSON object, or Rich on a terminal, or plain text in a pipe."""

import io
import json as jsonlib
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn, TextIO

from workboard.core import answers
from workboard.core.errors import UnconfirmedError, WorkboardError
from workboard.core.text import inert, one_line


class Styled(NamedTuple):
    """Text with a Rich style, which only a terminal shows. It is never read as markup."""

    text: str
    style: str


class Table(NamedTuple):
    """Rows under headers. On a terminal the column `wide`, if any, takes the width that the others leave."""

    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    wide: str | None = None


Shown = str | Styled | Table


class _Mode:
    json = False


def begin(*, json: bool) -> None:
    _Mode.json = json
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def wants_json() -> bool:
    return _Mode.json


def reply(data: Mapping[str, object], *shown: Shown) -> None:
    """Answer a command that succeeded: `data` under --json, else what is `shown`."""
    if _Mode.json:
        _write(sys.stdout, jsonlib.dumps(answers.success(data)))
    else:
        say(*shown)


def reply_or_raise(error: WorkboardError | None, data: Mapping[str, object], *shown: Shown) -> None:
    """Answer a command that reports on each of several things, and gives the same report if one of them failed."""
    if error:
        say(*shown)
        error.details.update(data)
        raise error
    reply(data, *shown)


def say(*shown: Shown) -> None:
    """Print for a reader, unless the answer is to be JSON."""
    if _Mode.json:
        return
    for part in shown:
        if sys.stdout.isatty() and not isinstance(part, str):
            _with_rich(part)
        elif isinstance(part, Table):
            _write(sys.stdout, _plain_table(part))
        else:
            _write(sys.stdout, inert(_text(part)))


def warn(*messages: str) -> None:
    for message in messages:
        _write(sys.stderr, inert(f"warning: {message}"))


def fail(error: WorkboardError) -> int:
    if _Mode.json:
        with suppress(UnconfirmedError):  # the exit code still tells
            _write(sys.stdout, jsonlib.dumps(answers.failure(error)))
    else:
        _write(sys.stderr, inert(f"{error.prefix}: {error.with_hint}"))
    return error.exit_code


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(UnconfirmedError):
            _write(stream, "", end="")


def exit_now() -> NoReturn:
    """Exit without waiting for the readings under way: a host that is down takes long to say so."""
    flush()
    os._exit(0)


def _write(stream: TextIO, text: str, end: str = "\n") -> None:
    try:
        stream.write(text + end)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader that has all it wants, as with `| head`, is no failure of the command.
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            _Mode.json = False  # standard error is all that is left
            raise UnconfirmedError("no_output", f"the command ran, but its output is lost: {error.strerror}") from None


def _text(value: object) -> str:
    return value.text if isinstance(value, Styled) else "-" if value is None else str(value)


def _cell(value: object) -> str:
    return inert(one_line(_text(value)))


def _plain_table(table: Table) -> str:
    lines = [[_cell(value) for value in row] for row in (table.headers, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _with_rich(part: Styled | Table) -> None:
    import rich.console
    import rich.table
    from rich.text import Text

    console = rich.console.Console(highlight=False)
    if isinstance(part, Styled):
        console.print(Text(inert(part.text), style=part.style), soft_wrap=True)
        return
    table = rich.table.Table(box=None, pad_edge=False, header_style="bold dim", expand=part.wide is not None)
    for header in part.headers:
        wide = header == part.wide
        table.add_column(header, ratio=1 if wide else None, no_wrap=part.wide is not None and not wide, overflow="fold")
    for row in part.rows:
        table.add_row(*(Text(_cell(value), style=value.style if isinstance(value, Styled) else "") for value in row))
    console.print(table)
