"""Listening, and serving the page until told to stop."""

import os
import re
import signal
import socket
from contextlib import suppress

import uvicorn

from workboard.core.errors import InvalidError
from workboard.web.guard import Guard, is_loopback
from workboard.web.pages import application
from workboard.workflows.dashboard.overview import Refresher
from workboard.workflows.work.session import Session

MIN_TOKEN = 16

_HOST = re.compile(r"[\w.:%-]{1,253}", re.ASCII)
_MAKE_ONE = "Make one: export WORKBOARD_WEB_TOKEN=$(openssl rand -hex 16)"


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


def serve(session: Session, listener: socket.socket, token: str | None) -> None:
    refresher = Refresher(session.settings)
    session.board.patience = 1  # the page asks again by itself
    app = Guard(application(session, refresher), token)
    config = uvicorn.Config(
        app,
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
