"""Who may read the page, and what a browser may do with it."""

import base64
import hmac
import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.]+))(?::[0-9]{1,5})?")
_HEADERS = {
    # Templates escape row text. Were one ever to slip, this still lets nothing inline run and nothing leave.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache, private",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """With a token, only a request that carries it passes. Without, only one that names loopback as its host.

    A site can point its own name at 127.0.0.1 and have a browser read the page, but it then sends that name as Host.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._refusal(Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        if self._token is None:
            host = _HOST.fullmatch(headers.get("host", "").lower())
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
