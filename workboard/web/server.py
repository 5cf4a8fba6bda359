"""The web server: where it listens, who may read the page, and what a browser may do with it."""

import base64
import hmac
import ipaddress
import os
import re
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workboard.core import state
from workboard.core.errors import InvalidError
from workboard.core.files import LockBusyError, locked
from workboard.web import actions, paired_pages
from workboard.web.browsers import PAIRED, Browsers, paired_only
from workboard.web.pages import application
from workboard.workflows.dashboard.overview import Refresher
from workboard.workflows.work.session import Session

_HOST_HEADER = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.]+))(?::[0-9]{1,5})?")
_HEADERS = {
    # Templates escape row text. Were one ever to slip, this still lets nothing inline run and nothing leave.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, the page's own forms would have the Origin "null"
    "X-Content-Type-Options": "nosniff",
}
MIN_TOKEN = 16
_HOST = re.compile(r"[\w.:%-]{1,253}", re.ASCII)
_MAKE_ONE = "Make one: export WORKBOARD_WEB_TOKEN=$(openssl rand -hex 16)"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """Lets a request through if it carries the token or, where there is none, names loopback as its host.

    A site can point its own name at 127.0.0.1 and have a browser read the page, but it then sends that name as Host.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache, private")
            await send(message)

        answer = self._refusal(Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        if self._token is None:
            host = _HOST_HEADER.fullmatch(headers.get("host", "").lower())
            if host and is_loopback(host["v6"] or host["name"]):
                return None
            return PlainTextResponse("Open this page as localhost, or start it with WORKBOARD_WEB_TOKEN.\n", 403)
        if hmac.compare_digest(_offered(headers.get("authorization", "")), self._token.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="workboard", charset="UTF-8"'}
        return PlainTextResponse("Give the page's token as the password, with any user name.\n", 401, challenge)


def _offered(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.encode("latin-1")
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if not _HOST.fullmatch(host):
        raise InvalidError("bad_host", f"{host[:60]!r} is no address or host name", "Give one like 127.0.0.1.")
    if token is None and not is_loopback(host):
        raise InvalidError(
            "needs_token", f"other machines could read the board at {host!r}: it needs a token", _MAKE_ONE
        )
    if token is not None and not (len(token) >= MIN_TOKEN and token.isascii() and token.isprintable()):
        raise InvalidError("weak_token", f"the token must be {MIN_TOKEN} or more printable ASCII characters", _MAKE_ONE)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        number = error.errno or 0
        why = os.strerror(number) if number > 0 else "there is no such address"
        hint = "Choose another --host or --port; --port 0 takes any that is free."
        raise InvalidError("cannot_listen", f"can't listen on {host} port {port}: {why}", hint) from None
    # Connections inherit it. Without it, each answer on a kept connection waits 40 ms between headers and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def pairing_link(url: str, code: str) -> str:
    """The link for a server at `url`. One that listens on every address is given this machine's name."""
    return re.sub(r"(?<=//)(0\.0\.0\.0|\[::\])(?=:)", socket.gethostname(), url) + f"pair/{code}"


@contextmanager
def announced(home: Path, listener: socket.socket) -> Iterator[None]:
    """Let `running_at` find this server until the block ends."""
    with ExitStack() as held:
        with suppress(OSError, LockBusyError):  # a state folder that can't be written is no bar to reading
            record = held.enter_context(locked(state.web_servers(home) / str(listener.getsockname()[1]), wait=1))
            record.truncate(0)
            print(address(listener), file=record, flush=True)
        yield


def running_at(home: Path, port: int | None) -> str | None:
    """The address of a server of this state folder, on that port or any. Records of those that ended are removed."""
    for record in sorted(state.web_servers(home).glob("*" if port is None else str(port))):
        try:
            with locked(record, wait=0):
                record.unlink()
        except LockBusyError:
            return record.read_text().strip()
    return None


def site(session: Session, refresher: Refresher, token: str | None) -> ASGIApp:
    """Everything that is served. All that writes, or shows more than the board, is mounted behind one gate."""
    browsers = Browsers(session)
    guarded = [*actions.ROUTES, *paired_pages.ROUTES, Route("/unpair", browsers.unpair, methods=["POST"])]
    routes = [Route("/pair/{code}", browsers.pair), Mount(PAIRED, routes=guarded, middleware=[Middleware(paired_only)])]
    app = application(session, refresher, routes)
    app.add_middleware(browsers.recognising)
    return Guard(app, token)


def serve(session: Session, listener: socket.socket, token: str | None) -> None:
    session.polling = True
    refresher = Refresher(session.settings)
    session.board.retry_for = 1  # the page asks again by itself
    config = uvicorn.Config(
        site(session, refresher, token),
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it has stopped
    with suppress(KeyboardInterrupt), refresher.running():
        uvicorn.Server(config).run([listener])
