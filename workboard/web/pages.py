"""The pages: each parses its address, reads the board and fills a template. None of them writes."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from workboard.board import dashboards, history, rows
from workboard.board.dashboards import Lane
from workboard.board.rows import Filter
from workboard.core import text
from workboard.core.errors import InvalidError, WorkboardError
from workboard.core.rows import Kind, is_id, member
from workboard.core.waits import Reason
from workboard.web.graph import lay_out
from workboard.web.markdown import Prose
from workboard.web.rendering import http_status, render
from workboard.workflows.dashboard.overview import Refresher
from workboard.workflows.work.session import Session

_IN_A_COLUMN = 20
_ON_A_PAGE = 120
_HERE = Path(__file__).parent


class Query(NamedTuple):
    """The search and filters in the board page's address. With a `state`, it shows that column alone, in pages."""

    q: str | None = None
    repo: str | None = None
    kind: Kind | None = None
    label: str | None = None
    state: Lane | None = None
    page: int | None = None

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> Self:
        q, repo, kind, label, state, page = (
            text.checked(f"value of {name}", given.get(name, ""), text.MAX_TITLE).strip() or None
            for name in cls._fields
        )
        if page and not (page.isdecimal() and 1 <= int(page) <= 1_000_000):
            raise InvalidError("usage", "page must be a number from 1 to 1,000,000")
        lane = member("state", state, Lane) if state else None
        return cls(
            q, repo, member("kind", kind, Kind) if kind else None, label, lane, int(page) if page and lane else None
        )

    @property
    def lanes(self) -> list[Lane]:
        return [self.state] if self.state else list(Lane)

    @property
    def narrows(self) -> bool:
        return any(self)

    @property
    def size(self) -> int:
        return _ON_A_PAGE if self.state else _IN_A_COLUMN

    @property
    def skip(self) -> int:
        return ((self.page or 1) - 1) * self.size

    @property
    def filter(self) -> Filter:
        return Filter(
            self.q, repo=self.repo, kind=self.kind, labels=[self.label] if self.label else [], limit=self.size
        )

    def within(self, total: int) -> Self:
        """Turn a page past the end into the last one."""
        return self._replace(page=min(self.page, max(1, ceil(total / self.size)))) if self.page else self

    def link(self, **changes: object) -> str:
        kept = self._asdict() | {"page": None} | changes
        return "/?" + urlencode({name: value for name, value in kept.items() if value})


def application(session: Session, refresher: Refresher, routes: Sequence[BaseRoute] = ()) -> Starlette:
    """Serve the pages, and any other `routes`, whose errors are shown in the same way."""

    def board(request: Request) -> Response:
        query = Query.parse(request.query_params)
        if query.q and query.q.startswith("#") and is_id(query.q[1:]):
            return RedirectResponse(f"/rows/{int(query.q[1:])}", 303)
        columns = dashboards.columns(session.board, query.lanes, query.filter, skip=query.skip)
        if (last := query.within(columns[0].total)) != query:
            query, columns = last, dashboards.columns(session.board, last.lanes, last.filter, skip=last.skip)
        unfinished = [row.id for column in columns for row in column.rows if not row.state.finished]
        overview = refresher.overview(session)
        month = refresher.month(session, overview.now)
        return render(
            request,
            "board.html",
            kinds=list(Kind),
            query=query,
            columns=columns,
            waits=refresher.waits(session, unfinished),
            overview=overview,
            scores=month.scores,
            trends=month.trends,
        )

    def row(request: Request) -> Response:
        wanted = request.path_params["id"]
        if not is_id(wanted):
            raise HTTPException(404)
        shown, around = rows.show(session.board, int(wanted)), dashboards.surroundings(session.board, int(wanted))
        wait = refresher.waits(session, [shown.id]).get(shown.id)
        # Markdown can hide text, as in a link's title, and the agent would read what the person had not.
        is_unread = wait is not None and wait.reason is Reason.TRIAGE
        return render(
            request,
            "row.html",
            row=shown,
            wait=wait,
            is_unread=is_unread,
            around=around,
            graph=lay_out(around.rows, around.edges),
            history=history.read(session.board, shown.id),
            prose=Prose(plain=is_unread or "plain" in request.query_params),
        )

    def failed(request: Request, error: Exception) -> Response:
        if not isinstance(error, WorkboardError):
            return render(request, "error.html", 404, message="there is no such page", hint="")
        status = http_status(error)
        passing = status == 503 and request.method == "GET"
        return render(request, "error.html", status, message=error.message, hint=error.hint, passing=passing)

    own = [Route("/", board), Route("/rows/{id}", row), Mount("/static", StaticFiles(directory=_HERE / "static"))]
    return Starlette(routes=[*own, *routes], exception_handlers={WorkboardError: failed, 404: failed})
