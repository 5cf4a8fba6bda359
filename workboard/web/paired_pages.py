"""The pages that only a paired browser may read: a change's diff, a seat's screen, a row's log, and two of forms."""

from collections.abc import Callable

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.diff import DiffLexer
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from workboard.board import leases
from workboard.core.rows import FullRow, Kind, is_id
from workboard.core.text import inert
from workboard.web.browsers import browser_of
from workboard.web.rendering import render
from workboard.workflows.dashboard import pairing
from workboard.workflows.review import diffs
from workboard.workflows.seats import screen_text
from workboard.workflows.usage.log import FIRST_FEW, read_log
from workboard.workflows.work import rows
from workboard.workflows.work.session import Session


def _log(request: Request, session: Session) -> Response:
    row = _row(request, session)
    return render(request, "log.html", row=row, log=read_log(session, row.id), first_few=FIRST_FEW)


def _seat(request: Request, session: Session) -> Response:
    seat = session.roster.seats.get(request.path_params["seat"])
    if seat is None or seat.is_human:
        raise HTTPException(404)
    held = [row for lease in leases.live(browser_of(request).server.board, seat.name) for row in lease.rows]
    return render(request, "seat.html", seat=seat, screen=screen_text.read(session, seat.name), held=held)


def _this_browser(request: Request, session: Session) -> Response:
    return render(request, "browser.html", pairing=browser_of(request).pairing)


def _new_row(request: Request, session: Session) -> Response:
    return render(request, "new_row.html", kinds=list(Kind), repos=list(session.roster.repos))


def _diff(request: Request, session: Session) -> Response:
    row = _row(request, session)
    # A review row stands for the change that it is to read.
    diff = diffs.read(session, row.change.rows[0] if row.kind is Kind.REVIEW and row.change else row.id)
    limits = {"most_bytes": diffs.MAX_BYTES, "most_lines": diffs.MAX_LINES}
    return render(request, "diff.html", diff=diff, change=diff.readiness.change, highlighted=_highlighted, **limits)


def _highlighted(patch: str) -> Markup:
    # Inert first: the lexer takes a lone carriage return for a new line, which could then pass for a removed one.
    return Markup(highlight(inert(patch), DiffLexer(stripnl=False), HtmlFormatter(nowrap=True)))


def _row(request: Request, session: Session) -> FullRow:
    if not is_id(request.path_params["row"]):
        raise HTTPException(404)
    return rows.show(session, int(request.path_params["row"])).row


def _route(path: str, page: Callable[[Request, Session], Response]) -> Route:
    def endpoint(request: Request) -> Response:
        browser = browser_of(request)
        with pairing.acting_as(browser.server, browser.pairing) as session:
            response = page(request, session)
        response.headers["Cache-Control"] = "no-store"  # or it could be read from the disk after a revocation
        return response

    return Route(path, endpoint)


ROUTES = [
    _route("/browser", _this_browser),
    _route("/rows/new", _new_row),
    _route("/rows/{row}/diff", _diff),
    _route("/rows/{row}/log", _log),
    _route("/seats/{seat}", _seat),
]
