"""Doing one thing to many seats at once, each on its own machine: in threads here, and over SSH elsewhere."""

import json
import shlex
import sysconfig
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Generic, Protocol, Self, TypeVar, get_args, get_origin, get_type_hints

from workboard.board.dispatches import DispatchLog
from workboard.core.answers import plain
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, UnconfirmedError, WorkboardError
from workboard.core.process import Finished, run
from workboard.core.roster.model import Host
from workboard.workflows.work.session import Session

ANSWER_MARK = "workboard-answer:"  # a login shell may print a greeting first

_REMOTE_TIMEOUT = 300
_MAX_THREADS = 128
_ERRORS = (RefusedError, InvalidError, UnavailableError, UnconfirmedError)


class ForSeat(Protocol):
    @property
    def seat(self) -> str: ...


Order = TypeVar("Order", bound=ForSeat)
Result = TypeVar("Result")
Item = TypeVar("Item")


@dataclass(frozen=True)
class Failure:
    """An error that ended one seat's errand, and leaves the others going."""

    code: str
    message: str
    hint: str
    exit_code: int

    @classmethod
    def of(cls, error: WorkboardError) -> Self:
        return cls(error.code, error.message, error.hint, error.exit_code)

    def error(self, about: str) -> WorkboardError:
        kind = next((kind for kind in _ERRORS if kind.exit_code == self.exit_code), WorkboardError)
        return kind(self.code, f"{about}: {self.message}", self.hint)

    def __str__(self) -> str:
        return f"{self.message}. {self.hint}" if self.hint else self.message


@dataclass(frozen=True)
class Operation(Generic[Order, Result]):
    name: str
    order: type[Order]
    result: type[Result]
    do: Callable[[Session, Order], Result]
    needs_board: bool = True
    once_a_machine: Callable[[Session, Sequence[Order]], None] | None = None


@dataclass(frozen=True)
class RemoteRequest:
    """The head of what goes to another machine. The settings are used only where that machine has none of its own."""

    errand: str
    roster: str
    url: str | None = None
    board: str | None = None
    tmux_socket: str | None = None


def run_on_seats(session: Session, errand: Operation[Order, Result], orders: Sequence[Order]) -> list[Result | Failure]:
    """One result for each order, in order. Each seat appears in one order at most."""
    if not orders:
        return []
    by_host: dict[str | None, list[Order]] = {}
    for order in orders:
        by_host.setdefault(session.roster.seat(order.seat).host, []).append(order)
    # Made here, since the session's parts are opened on first use and threads would race to do it.
    url = session.board.url if errand.needs_board else None
    request = RemoteRequest(
        errand.name,
        session.roster.text,
        url,
        DispatchLog(session.board).identity() if url and any(by_host) else None,
        str(session.settings.tmux_socket or "") or None,
    )

    def serve(host: str | None) -> list[Result | Failure]:
        if host is None:
            return run_here(session, errand, by_host[host])
        try:
            return _run_there(session, host, errand, request, by_host[host])
        except WorkboardError as error:
            return [Failure("host", error.message, error.hint, UnavailableError.exit_code)] * len(by_host[host])

    results = {
        order.seat: result
        for group, answers in zip(by_host.values(), _at_once(serve, list(by_host)), strict=True)
        for order, result in zip(group, answers, strict=True)
    }
    return [results[order.seat] for order in orders]


def run_here(session: Session, errand: Operation[Order, Result], orders: Sequence[Order]) -> list[Result | Failure]:
    def attempt(order: Order) -> Result | Failure:
        try:
            return errand.do(session, order)
        except WorkboardError as error:
            return Failure.of(error)
        except OSError as error:
            return Failure("os_error", str(error), "", UnavailableError.exit_code)

    if errand.once_a_machine:
        errand.once_a_machine(session, orders)
    return _at_once(attempt, orders)


def _run_there(
    session: Session, host: str, errand: Operation[Order, Result], request: RemoteRequest, orders: Sequence[Order]
) -> list[Result | Failure]:
    """One connection for all the seats of a host: sshd drops connections that come in a crowd."""
    message = dumps({"request": request, "orders": orders})
    done = run_workboard(session.roster.hosts[host], ["seat", "serve"], stdin=message, timeout=_REMOTE_TIMEOUT)
    try:
        answers = json.loads(done.stdout.partition(ANSWER_MARK)[2].partition("\n")[0])
    except ValueError:
        raise UnavailableError("host", f"on host {host}: {done.complaint}") from None
    return [
        build(Failure, answer["failure"]) if "failure" in answer else build(errand.result, answer["result"])
        for answer in answers
    ]


def _at_once(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    pool = ThreadPoolExecutor(_MAX_THREADS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C the caller has things to call off first


# Dataclasses as JSON, for the trip to another machine.


def dumps(value: object) -> str:
    return json.dumps(plain(value))


def build(kind: Any, data: Any) -> Any:
    """Rebuild a value of the annotated type. Keys that this version doesn't know are dropped."""
    if data is None:
        return None
    if get_origin(kind) is UnionType:
        return build(next(arm for arm in get_args(kind) if arm is not NoneType), data)
    if get_origin(kind) is tuple:
        return tuple(build(get_args(kind)[0], item) for item in data)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(
            **{each.name: build(hints[each.name], data[each.name]) for each in fields(kind) if each.name in data}
        )
    if kind is datetime:
        return datetime.fromisoformat(data)
    return kind(data) if isinstance(kind, type) and issubclass(kind, Enum) else data


# Running `workboard` on another machine.


_SSH_FAILED = 255
_NOT_FOUND = 127
# Nobody is there to type a password, and a connection that half-dies must not hang the other seats' report.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3")


def run_workboard(host: Host, words: Sequence[str], *, stdin: str = "", timeout: float) -> Finished:
    """Run `workboard WORDS…` there. Anything secret belongs in `stdin`, which no process list shows."""
    # A command over SSH gets a bare PATH, so also look where installers put programs and where this one lives.
    path = f'"$PATH:$HOME/.local/bin":{shlex.quote(sysconfig.get_path("scripts"))}'
    script = f"export PATH={path}; {host.command} {shlex.join(words)}"
    options = [word for option in _OPTIONS for word in ("-o", option)]
    command = shlex.join(["sh", "-c", script])  # the login shell there may be fish or csh
    done = run(["ssh", "-T", *options, "--", host.ssh, command], stdin=stdin, timeout=timeout)
    if done.code == _SSH_FAILED:
        hint = f"`ssh {host.ssh} true` must work without a question."
        raise UnavailableError("host", f"can't reach host {host.name}: {done.complaint}", hint)
    if done.code == _NOT_FOUND:
        hint = f"Install workboard there, or set `command` under [hosts.{host.name}] in the roster."
        raise UnavailableError("host", f"host {host.name} can't run workboard: {done.complaint}", hint)
    return done
