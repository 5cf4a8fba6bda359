"""Commands for what a seat is told: questions, messages, memories and `prime`."""

from textwrap import indent
from typing import Annotated

import typer

from workboard.board.inbox import Message
from workboard.cli import options
from workboard.cli.frame import session
from workboard.cli.output import Table, reply
from workboard.core.errors import InvalidError
from workboard.core.leases import name_rows
from workboard.core.units import to_minute
from workboard.workflows.work import inbox as inboxes
from workboard.workflows.work import prime as priming


def ask(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The question. Its first line is its title.")],
    row: Annotated[int | None, options.row_option("The row to block. Default: the rows that you hold.")] = None,
    unit: options.Unit = None,
) -> None:
    """File a question for the operator, and block your row on it."""
    asked = inboxes.ask(session(), text, row=row, unit=unit)
    holding = f", which holds back {name_rows(asked.blocked)}" if asked.blocked else ""
    wait = "The answer will come to your inbox. An agent should end its turn now, and is woken for it."
    reply(asked._asdict(), f"asked as question {asked.row.id}{holding}", wait)


def answer(
    question: Annotated[int, typer.Argument(metavar="ID", parser=options.row_id, help="The question's row.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The answer.")],
) -> None:
    """Answer a question: its rows are unblocked, and the asker is told and woken."""
    from workboard.workflows.seats import tell  # `inbox` and `prime` need no terminals

    answered, wakes = tell.answer(session(), question, text)
    said = [f"question {question} is answered"]
    said += [f"unblocked {name_rows(answered.unblocked)}"] if answered.unblocked else []
    said += [f"told {', '.join(answered.woken)}"] if answered.woken else []
    reply(answered._asdict() | {"wakes": wakes}, "; ".join(said), *(wake.summary for wake in wakes))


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
        reply(found._asdict(), *(map(_message_line, found.messages) if found.messages else ["no messages"]), *more)
    elif text is None or to is None or history:
        raise InvalidError("usage", "to send a message, give --send TEXT and --to SEAT, without --all")
    else:
        reply({"message": inboxes.send(session(), to, text)}, f"sent to {to}")


def _message_line(message: Message) -> str:
    about = f" on row {message.row}" if message.row else ""
    # Indented, so that no line of a message can pass for another message.
    text = indent(message.text, "  ").lstrip()
    return f"{to_minute(message.at)} {message.sender or message.kind}{about}: {text}"


def prime() -> None:
    """Show what a seat needs after a clear: who it is, its work, its inbox and the rules."""
    primer = priming.prime(session())
    reply(primer._asdict(), primer.text)


def remember(
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="What to save. Without it, list what is saved.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--everyone", help="Save it for every seat.")] = False,
    forget: Annotated[int | None, typer.Option(metavar="N", parser=options.number, help="Drop this memory.")] = None,
) -> None:
    """Save something for `prime` to tell the seat after a clear."""
    if (text is None and everyone) or (text is not None and forget is not None):
        raise InvalidError("usage", "give TEXT, with or without --everyone, or else --forget N")
    if text is not None:
        memory = priming.remember(session(), text, everyone=everyone)
        reply({"memory": memory}, f"remembered as {memory.id}")
    elif forget is not None:
        reply({"memory": priming.forget(session(), forget)}, f"forgot {forget}")
    else:
        saved = priming.memories(session())
        lines = [(each.id, "everyone" if each.everyone else each.seat, each.text) for each in saved.memories]
        reply(saved._asdict(), Table(("N", "FOR", "TEXT"), lines, wide="TEXT") if lines else "nothing is saved")
