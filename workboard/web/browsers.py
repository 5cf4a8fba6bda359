"""Paired browsers: the link that pairs one, its cookies, and the gate before all that only it may do.

A browser sends a host's cookies to every port, so to any server that an agent runs on loopback too. The cookie that
can act is therefore kept to the path `PAIRED`, which an ordinary visit to another server never asks for.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from workboard.board import autopilot
from workboard.board.autopilot import AutopilotRecords
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.rows import FullRow
from workboard.core.waits import Need
from workboard.web.rendering import render
from workboard.workflows.dashboard import pairing
from workboard.workflows.dashboard.pairing import PAIR_AGAIN, SESSION_TERM, BrowserSession
from workboard.workflows.work.session import Session

PAIRED = "/act"
# Chat programs fetch a link to draw its preview, and say who they are.
_PREVIEWER = re.compile(r"bot\b|preview|facebookexternalhit|whatsapp|synapse", re.IGNORECASE)


@dataclass
class Unseen:
    """What a browser has yet to see: the result of its last action, and what it typed into refused forms, by path."""

    notice: str | None = None
    drafts: dict[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Browser:
    """The paired browser behind a request, as the actions and `actions.html` use it."""

    pairing: BrowserSession
    may_act: bool
    unseen: Unseen
    server: Session

    def take_notice(self) -> str | None:
        notice, self.unseen.notice = self.unseen.notice, None
        return notice

    def draft(self, path: str) -> Mapping[str, str]:
        return self.unseen.drafts.get(path, {})

    def autopilot(self) -> AutopilotRecords:
        return autopilot.records(self.server.board)

    @staticmethod
    def stamp(shown: FullRow | Need) -> str:
        """Sum up what a person judged a row or a need by. A form sends it back, and is refused if it has changed."""
        if isinstance(shown, Need):
            facts: tuple[object, ...] = (shown.kind, shown.row, shown.title, shown.detail)
        else:
            facts = (shown.revision, shown.state, shown.reason, shown.head_commit, shown.lease and shown.lease.fence)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def browser_of(request: Request) -> Browser:
    browser: Browser = request.scope["browser"]
    return browser


class Browsers:
    """Pairs browsers, and knows them again. A session is looked up on every request, so a revocation holds at once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._home = session.settings.home
        self._unseen: dict[str, Unseen] = defaultdict(Unseen)
        # Two boards may be served on one host.
        board = hashlib.sha256(os.fsencode(self._home.resolve())).hexdigest()[:8]
        self._acting, self._showing = f"workboard-{board}", f"workboard-{board}-forms"

    def recognising(self, app: ASGIApp) -> ASGIApp:
        """Wrap an app so that a paired browser's requests have its `browser`, and its seat as `paired`."""

        async def recognise(scope: Scope, receive: Receive, send: Send) -> None:
            cookies = Request(scope).cookies
            acting = pairing.find(self._home, cookies.get(self._acting, ""), acting=True)
            if found := acting or pairing.find(self._home, cookies.get(self._showing, ""), acting=False):
                scope["browser"] = Browser(found, bool(acting), self._unseen[found.id], self._session)
                scope["paired"] = found.seat
            await app(scope, receive, send)

        return recognise

    def pair(self, request: Request) -> Response:
        """Spend the link, unless it is only being fetched for a preview or ahead of time."""
        agent = request.headers.get("user-agent", "")
        unattended = "sec-purpose" in request.headers or _PREVIEWER.search(agent)
        if request.method == "HEAD" or (unattended and "now" not in request.query_params):
            return render(request, "pair.html")
        try:
            keys = pairing.accept(self._home, request.path_params["code"], agent)
        except WorkboardError as error:
            return refusal(request, error, 403)
        response = RedirectResponse("/", 303)
        term, secure = int(SESSION_TERM.total_seconds()), request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(
            self._acting, keys.acting, term, path=PAIRED, secure=secure, httponly=True, samesite="strict"
        )
        # Lax, so that the page has its forms when a link in a notification opens it.
        response.set_cookie(self._showing, keys.showing, term, secure=secure, httponly=True, samesite="lax")
        return response

    def unpair(self, request: Request) -> Response:
        pairing.revoke(self._home, browser_of(request).pairing.id)
        response = RedirectResponse("/", 303)
        response.delete_cookie(self._acting, PAIRED)
        response.delete_cookie(self._showing)
        return response


def paired_only(app: ASGIApp) -> ASGIApp:
    """Wrap an app so that only a paired browser reaches it, and writes only from the page's own forms."""

    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope), app
        if not ("browser" in scope and browser_of(request).may_act):
            answer = refusal(request, RefusedError("not_paired", "this browser is not paired", PAIR_AGAIN), 403)
        elif request.method not in ("GET", "HEAD") and not _is_own_origin(request):
            hint = "Behind a proxy, pass the Host header on as it came."
            answer = refusal(request, RefusedError("origin", "this request did not come from the page", hint), 403)
        await answer(scope, receive, send)

    return gate


def refusal(request: Request, error: WorkboardError, status: int, typed: Mapping[str, str] = {}) -> Response:
    """The page that says why something was not done, with what was `typed` for it."""
    return render(request, "refused.html", status, error=error, typed=typed, back=own_page(typed.get("back")))


def own_page(address: str | None) -> str:
    """An address that a form gave, if it is one of ours; or else the board's."""
    return address if address and re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/"


def _is_own_origin(request: Request) -> bool:
    """SameSite is not enough: to a browser, another port of this host is the same site."""
    host = request.headers.get("host", "").lower()
    named = request.headers.get("origin") in (f"http://{host}", f"https://{host}")
    return named and request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
