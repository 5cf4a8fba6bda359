"""The pages: each parses its address, reads the board and fills a template. None of them writes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from graphlib import TopologicalSorter
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self, TypeVar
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
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.core.rows import Kind, Row, is_id
from workboard.core.waits import Reason
from workboard.web.markdown import Prose
from workboard.web.rendering import render
from workboard.workflows.dashboard.overview import Refresher
from workboard.workflows.work.session import Session

Choice = TypeVar("Choice", bound=StrEnum)
_IN_A_COLUMN = 20
_ON_A_PAGE = 120
NODE_WIDTH, NODE_HEIGHT = 164, 68
_ACROSS, _DOWN = NODE_WIDTH + 36, NODE_HEIGHT + 14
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
        lane = _choice("state", state, Lane)
        return cls(q, repo, _choice("kind", kind, Kind), label, lane, int(page) if page and lane else None)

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


def _choice(name: str, given: str | None, choices: type[Choice]) -> Choice | None:
    try:
        return choices(given) if given else None
    except ValueError:
        raise InvalidError("usage", f"{name} must be one of {', '.join(choices)}") from None


class Node(NamedTuple):
    row: Row
    x: int
    y: int


class Graph(NamedTuple):
    """A drawing of dependencies. `arrows` are SVG paths."""

    nodes: list[Node]
    arrows: list[str]
    width: int
    height: int
    node_width: int = NODE_WIDTH
    node_height: int = NODE_HEIGHT


def lay_out(rows: Sequence[Row], edges: Sequence[tuple[int, int]]) -> Graph:
    """Place a row's dependencies from left to right: each row stands to the right of all that it waits for."""
    awaited = {row.id: [first for first, second in edges if second == row.id] for row in rows}
    depth: dict[int, int] = {}
    upstream: dict[int, set[int]] = {}
    for row_id in TopologicalSorter(awaited).static_order():
        # An arrow that a longer path implies says nothing, and would run behind the rows on that path.
        implied = {earlier for first in awaited[row_id] for earlier in upstream[first]}
        upstream[row_id] = implied.union(awaited[row_id])
        awaited[row_id] = [first for first in awaited[row_id] if first not in implied]
        depth[row_id] = max((depth[first] + 1 for first in awaited[row_id]), default=0)
    columns = defaultdict(list)
    for row in rows:
        columns[depth[row.id]].append(row)

    tallest = max(map(len, columns.values()))
    placed: dict[int, Node] = {}
    for place, column in sorted(columns.items()):
        # Level with what it waits for, so that few arrows cross.
        column.sort(key=lambda row: (fmean([placed[first].y for first in awaited[row.id]] or [0]), row.id))
        top = (tallest - len(column)) * _DOWN // 2
        placed |= {row.id: Node(row, place * _ACROSS, top + line * _DOWN) for line, row in enumerate(column)}
    nodes = list(placed.values())
    arrows = [_arrow(placed[first], node) for node in nodes for first in awaited[node.row.id]]
    return Graph(nodes, arrows, max(node.x for node in nodes) + NODE_WIDTH, max(node.y for node in nodes) + NODE_HEIGHT)


def _arrow(start: Node, end: Node) -> str:
    x1, y1, x2, y2 = start.x + NODE_WIDTH, start.y + NODE_HEIGHT // 2, end.x - 7, end.y + NODE_HEIGHT // 2
    middle = (x1 + x2) // 2
    return f"M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}"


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
        status = _status(error)
        passing = status == 503 and request.method == "GET"
        return render(request, "error.html", status, message=error.message, hint=error.hint, passing=passing)

    own = [Route("/", board), Route("/rows/{id}", row), Mount("/static", StaticFiles(directory=_HERE / "static"))]
    return Starlette(routes=[*own, *routes], exception_handlers={WorkboardError: failed, 404: failed})


def _status(error: WorkboardError) -> int:
    if isinstance(error, InvalidError):
        return 404 if error.code == "unknown_row" else 400
    return 503 if isinstance(error, UnavailableError) else 500
