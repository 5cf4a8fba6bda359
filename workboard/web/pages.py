"""The pages: each parses its address, reads the board and fills a template. None of them writes."""

from datetime import timedelta
from pathlib import Path

import jinja2
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from workboard.board import dashboards, rows
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.core.rows import Kind, is_id
from workboard.core.text import inert
from workboard.core.units import to_minute
from workboard.web import graph
from workboard.web.query import Query
from workboard.workflows.dashboard.overview import Refresher
from workboard.workflows.work.session import Session

TREND_DAYS = 30

_HERE = Path(__file__).parent


def application(session: Session, refresher: Refresher) -> Starlette:
    templates = _templates()

    def render(name: str, status: int = 200, **values: object) -> Response:
        return HTMLResponse(templates.get_template(name).render(values), status)

    def board(request: Request) -> Response:
        query = Query.parse(request.query_params)
        if query.q and query.q.startswith("#") and query.q[1:].isdecimal():
            return RedirectResponse(f"/rows/{int(query.q[1:])}", 303)
        return render(
            "board.html",
            query=query,
            columns=dashboards.columns(session.board, query.lanes, query.filter, skip=query.skip),
            overview=refresher.overview(session),
            trends=dashboards.trends(session.board, TREND_DAYS),
        )

    def row(request: Request) -> Response:
        wanted = request.path_params["id"]
        if not is_id(wanted):
            raise HTTPException(404)
        shown, around = rows.show(session.board, int(wanted)), dashboards.surroundings(session.board, int(wanted))
        return render("row.html", row=shown, around=around, graph=graph.lay_out(around.rows, around.edges))

    def failed(request: Request, error: Exception) -> Response:
        if not isinstance(error, WorkboardError):
            return render("error.html", 404, message="there is no such page", hint="")
        return render("error.html", _status(error), message=error.message, hint=error.hint)

    routes = [Route("/", board), Route("/rows/{id}", row), Mount("/static", StaticFiles(directory=_HERE / "static"))]
    return Starlette(routes=routes, exception_handlers={WorkboardError: failed, 404: failed})


def _status(error: WorkboardError) -> int:
    if isinstance(error, InvalidError):
        return 404 if error.code == "unknown_row" else 400
    return 503 if isinstance(error, UnavailableError) else 500


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        # Escaping keeps text from being markup. This keeps it from reordering what stands beside it.
        finalize=lambda value: inert(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "rough": _rough,
        "moment": to_minute,
        "number": "{:,}".format,
        "words": lambda name: name.replace("_", " "),
    }
    environment.tests["web_address"] = lambda url: url.startswith(("https://", "http://"))
    environment.globals |= {"kinds": list(Kind), "node_width": graph.WIDTH, "node_height": graph.HEIGHT}
    return environment


def _rough(span: timedelta) -> str:
    """One unit and no seconds, so that a part of the page with nothing new in it stays the same and is left alone."""
    minutes = max(0, span // timedelta(minutes=1))
    if minutes >= 48 * 60:
        return f"{minutes // (24 * 60)}d"
    return f"{minutes // 60}h" if minutes >= 120 else f"{minutes}m" if minutes else "<1m"
