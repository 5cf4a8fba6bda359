from textwrap import indent
from typing import Annotated

import typer

from workboard.board.inbox import Message
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.errors import InvalidError
from workboard.core.units import to_minute
from workboard.workflows.work import inbox as inboxes

app = commands()


@app.command()
def inbox(
    history: Annotated[
        bool, typer.Option("--all", help="Show the newest messages, read or not, and mark none.")
    ] = False,
    text: Annotated[
        str | None, typer.Option("--send", metavar="TEXT", help="Send this message, and read none.")
    ] = None,
    to: Annotated[str | None, typer.Option("--to", metavar="SEAT", help="The seat to send it to.")] = None,
) -> None:
    """Read the seat's unread messages, or send one to another seat."""
    if text is None and to is None:
        found = inboxes.read(session(), history=history)
        more = [f"{found.unread} unread: work-task inbox"] if found.unread else []
        reply(found._asdict(), *(map(_shown, found.messages) if found.messages else ["no messages"]), *more)
    elif text is None or to is None or history:
        raise InvalidError("usage", "to send a message, give --send TEXT and --to SEAT, without --all")
    else:
        reply({"message": inboxes.send(session(), to, text)}, f"sent to {to}")


def _shown(message: Message) -> str:
    about = f" on row {message.row}" if message.row else ""
    # Indented, so that no line of a message can pass for another message.
    text = indent(message.text, "  ").lstrip()
    return f"{to_minute(message.at)} {message.sender or message.kind}{about}: {text}"
