"""Running an operation on many seats at once, each on its own machine: in threads here, and over SSH elsewhere."""

import json
import shlex
import sysconfig
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, Protocol, Self, TypeVar

import msgspec

from workboard.board.dispatches import DispatchLog
from workboard.board.location import recorded
from workboard.core import state
from workboard.core.answers import plain
from workboard.core.decoding import convert
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, UnconfirmedError, WorkboardError
from workboard.core.files import write_whole
from workboard.core.process import Finished, run
from workboard.core.roster.model import Host
from workboard.core.settings import Settings
from workboard.workflows.work.session import Session

MAX_REQUEST_BYTES = 32 * 2**20

_ANSWER_PREFIX = "workboard-answer:"  # a login shell may print a greeting first
_REMOTE_TIMEOUT = 300
_MAX_THREADS = 128
_ERRORS = (RefusedError, InvalidError, UnavailableError, UnconfirmedError)
_SSH_FAILED = 255
_HOMEBREW = "/opt/homebrew/bin:/usr/local/bin"  # where a Mac has tmux, and most agent programs
_NOT_FOUND = 127
# Nobody is there to type a password, and a connection that half-dies must not hang the other seats' report.
_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3")


class ForSeat(Protocol):
    @property
    def seat(self) -> str: ...


Order = TypeVar("Order", bound=ForSeat)
Result = TypeVar("Result")
Item = TypeVar("Item")


@dataclass(frozen=True)
class Failure:
    """An error that ended one seat's operation, and leaves the others going."""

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
    """Something done for a seat on its own machine. Its name, and the fields of its types, go between releases."""

    name: str
    order: type[Order]
    result: type[Result]
    do: Callable[[Session, Order], Result]
    needs_board: bool = True
    once_a_machine: Callable[[Session, Sequence[Order]], None] | None = None


class RemoteRequest(msgspec.Struct, frozen=True):
    """The head of what goes to another machine. The settings are used only where that machine has none of its own."""

    operation: str = msgspec.field(name="errand")  # the key that every release sends
    roster: str
    url: str | None = None
    board: str | None = None
    tmux_socket: str | None = None
    polling: bool = False  # the board may be that machine's private server


def run_on_seats(
    session: Session, operation: Operation[Order, Result], orders: Sequence[Order]
) -> list[Result | Failure]:
    """Run each order on its seat's machine, and return the results in order. Each seat appears in one order at most."""
    if not orders:
        return []
    by_host: dict[str | None, list[Order]] = {}
    for order in orders:
        by_host.setdefault(session.roster.seat(order.seat).host, []).append(order)
    # Made here, since the session's parts are opened on first use and threads would race to do it.
    url = session.board.url if operation.needs_board else None
    request = RemoteRequest(
        operation.name,
        session.roster.text,
        url,
        DispatchLog(session.board).identity() if url and any(by_host) else None,
        str(session.settings.tmux_socket or "") or None,
        session.polling,
    )

    def run_on(host: str | None) -> list[Result | Failure]:
        if host is None:
            return run_here(session, operation, by_host[host])
        try:
            return _run_there(session, host, operation, request, by_host[host])
        except WorkboardError as error:
            return [Failure("host", error.message, error.hint, UnavailableError.exit_code)] * len(by_host[host])

    results = {
        order.seat: result
        for group, answers in zip(by_host.values(), _at_once(run_on, list(by_host)), strict=True)
        for order, result in zip(group, answers, strict=True)
    }
    return [results[order.seat] for order in orders]


def run_on_seat(session: Session, operation: Operation[Order, Result], order: Order, *, about: str = "") -> Result:
    """Run one order on its seat's machine. A failure is raised, as being `about` the seat unless another is given."""
    (result,) = run_on_seats(session, operation, [order])
    if isinstance(result, Failure):
        raise result.error(about or order.seat)
    return result


def run_here(session: Session, operation: Operation[Order, Result], orders: Sequence[Order]) -> list[Result | Failure]:
    def attempt(order: Order) -> Result | Failure:
        try:
            return operation.do(session, order)
        except WorkboardError as error:
            return Failure.of(error)
        except OSError as error:
            return Failure("os_error", str(error), "", UnavailableError.exit_code)

    if operation.once_a_machine:
        operation.once_a_machine(session, orders)
    return _at_once(attempt, orders)


def _run_there(
    session: Session, host: str, operation: Operation[Order, Result], request: RemoteRequest, orders: Sequence[Order]
) -> list[Result | Failure]:
    """Run a host's orders over one connection: sshd drops connections that come in a crowd."""
    message = json.dumps({"request": msgspec.to_builtins(request), "orders": plain(orders)})
    done = run_workboard(session.roster.hosts[host], ["seat", "serve"], stdin=message, timeout=_REMOTE_TIMEOUT)
    _, answered, rest = done.stdout.partition(_ANSWER_PREFIX)
    if not answered:
        raise UnavailableError("host", f"on host {host}: {done.complaint}")
    try:
        return [
            convert(answer["failure"], Failure) if "failure" in answer else convert(answer["result"], operation.result)
            for answer, _ in zip(json.loads(rest.partition("\n")[0]), orders, strict=True)
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise UnavailableError("host", f"can't read the answer of host {host}: {error}") from None


def serve(settings: Settings, stream: BinaryIO, operations: Iterable[Operation[Any, Any]]) -> str:
    """Answer another machine's call of one of these operations. This is `workboard seat serve`."""
    message = stream.read(MAX_REQUEST_BYTES + 1)
    if len(message) > MAX_REQUEST_BYTES:
        raise InvalidError("bad_request", f"the request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes")
    try:
        sent = json.loads(message)  # msgspec's parser refuses the surrogates of a path that isn't UTF-8
        request = convert(sent["request"], RemoteRequest)
        operation = {each.name: each for each in operations}[request.operation]
        orders = [convert(order, operation.order) for order in sent["orders"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        hint = "It is for workboard's own use over SSH, with the same version on both machines."
        raise InvalidError("bad_request", "seat serve can't read its request", hint) from None

    session = Session(_adopt_settings(settings, request))
    session.polling = request.polling
    if request.board and DispatchLog(session.board).identity() != request.board:
        hint = "Point it at the dispatcher's: workboard init --url URL"
        raise InvalidError("other_board", "this machine is set up for another board", hint)
    answers = [
        {"failure" if isinstance(each, Failure) else "result": each} for each in run_here(session, operation, orders)
    ]
    return _ANSWER_PREFIX + json.dumps(plain(answers))


def _adopt_settings(settings: Settings, request: RemoteRequest) -> Settings:
    """Take on the caller's roster, which is the only one. Seats here read a copy that every call refreshes."""
    copy = state.dispatcher_roster(settings.home)
    write_whole(copy, request.roster)
    socket = Path(request.tmux_socket) if request.tmux_socket else None
    return Settings(
        home=settings.home,
        roster_path=copy,
        url=settings.url or (None if recorded(settings.home) else request.url),
        tmux_socket=settings.tmux_socket or (socket if socket and socket.parent.is_dir() else None),
    )


def _at_once(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    pool = ThreadPoolExecutor(_MAX_THREADS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C the caller has things to call off first


def run_workboard(host: Host, words: Sequence[str], *, stdin: str = "", timeout: float) -> Finished:
    """Run `workboard WORDS…` over SSH. Anything secret belongs in `stdin`, which no process list shows."""
    # A command over SSH gets a bare PATH, so also look where installers put programs and where this one lives.
    path = f'"$PATH:$HOME/.local/bin:{_HOMEBREW}":{shlex.quote(sysconfig.get_path("scripts"))}'
    script = f"export PATH={path}; {host.command} {shlex.join(words)}"
    options = [word for option in _SSH_OPTIONS for word in ("-o", option)]
    command = shlex.join(["sh", "-c", script])  # the login shell there may be fish or csh
    done = run(["ssh", "-T", *options, "--", host.ssh, command], stdin=stdin, timeout=timeout)
    if done.code == _SSH_FAILED:
        hint = f"`ssh {host.ssh} true` must work without a question."
        raise UnavailableError("host", f"can't reach host {host.name}: {done.complaint}", hint)
    if done.code == _NOT_FOUND:
        hint = f"Install workboard there, or set `command` under [hosts.{host.name}] in the roster."
        raise UnavailableError("host", f"host {host.name} can't run workboard: {done.complaint}", hint)
    return done
