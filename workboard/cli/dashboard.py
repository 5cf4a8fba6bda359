"""Commands that show the whole board: `top` in a terminal, and `web` in a browser."""

import os
import sys
from typing import Annotated

import typer

from workboard.cli.frame import session
from workboard.cli.output import Table, exit_now, reply, wants_json
from workboard.core.answers import plain
from workboard.core.errors import InvalidError
from workboard.core.units import format_duration, to_minute
from workboard.workflows.dashboard import pairing
from workboard.workflows.dashboard.overview import snapshot
from workboard.workflows.seats.permissions import note_shown

_PORT = 8377


def top(once: Annotated[bool, typer.Option("--once", help="Print one snapshot, as in a pipe.")] = False) -> None:
    """Watch what needs you, then the seats, leases, queues, budgets and memory. Press q to leave."""
    from workboard.cli import top as screen  # it loads Rich

    if once or wants_json() or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        overview = snapshot(session())
        note_shown(session(), overview.needs)
        reply(plain(overview), *screen.printed(overview))
    else:
        screen.show(session())
        exit_now()


def web(
    port: Annotated[
        int | None,
        typer.Option(
            "--port", metavar="N", min=0, max=65535, help=f"The port, or 0 for any free one. Default: {_PORT}."
        ),
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            "--host", metavar="ADDRESS", help="The address to listen on. Any but loopback needs WORKBOARD_WEB_TOKEN."
        ),
    ] = "127.0.0.1",
    pair: Annotated[
        bool,
        typer.Option("--pair", help="Print a one-time link that lets a browser act as you, and serve if need be."),
    ] = False,
    sessions: Annotated[bool, typer.Option("--sessions", help="List the paired browsers and unused links.")] = False,
    revoke: Annotated[str | None, typer.Option(metavar="ID", help="End one of those, or all.")] = None,
) -> None:
    """Serve a live page of the board. It is read-only until a browser is paired."""
    if pair + sessions + (revoke is not None) > 1:
        raise InvalidError("usage", "give only one of --pair, --sessions and --revoke")
    if sessions:
        _list_sessions()
    elif revoke is not None:
        ended = pairing.revoke(session().settings.home, revoke)
        reply({"revoked": ended}, f"revoked {', '.join(each.id for each in ended) or 'nothing'}")
    else:
        _serve(host, port, pair=pair)


def _serve(host: str, port: int | None, *, pair: bool) -> None:
    from workboard.web import server

    def reply_with_link(url: str, *more: str) -> None:
        offered, code = pairing.offer(session())
        link, term = server.pairing_link(url, code), format_duration(pairing.LINK_TERM)
        said = f"To act as {offered.seat}, open this link within {term}. It works once:"
        reply({"link": link, "url": url, **vars(offered)}, said, link, *more)

    home = session().settings.home
    if pair and (url := server.running_at(home, port)):
        reply_with_link(url)
        return
    token = os.environ.get("WORKBOARD_WEB_TOKEN") or None  # not an option, which anyone could read with ps
    with server.listen(host, _PORT if port is None else port, token) as listener, server.announced(home, listener):
        session().board.query("select")  # a board that can't be read is an error now, not on the first request
        url = server.address(listener)
        serving = f"The board is at {url} (Ctrl-C stops it)"
        if pair:
            reply_with_link(url, serving)
        else:
            reply({"url": url}, serving)
        server.serve(session(), listener, token)
    exit_now()


def _list_sessions() -> None:
    found = pairing.listed(session().settings.home)
    lines = [
        (each.id, each.seat, each.paired_at and to_minute(each.paired_at), to_minute(each.expires_at), each.browser)
        for each in found
    ]
    table = Table(("ID", "SEAT", "PAIRED", "EXPIRES", "BROWSER"), lines, wide="BROWSER")
    reply({"sessions": found}, table if found else "no browser is paired")
