"""Permission requests that a hook is waiting on, as files on the seat's own machine.

The hook keeps `ID.request` locked, so a request has gone once its hook has. An answer renames the file, and the hook
takes it by deleting it. Giving up, on either side, is also a delete: of two that race, exactly one succeeds.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from workboard.core import state
from workboard.core.json_objects import parse_object
from workboard.core.text import masked_command
from workboard.vendors.hooks import ANSWER_WAIT, HookEvent, HookKind
from workboard.workflows.seats import hook_log

MAX_COMMAND = 4000  # characters

_SUFFIXES = {True: ".allow", False: ".deny"}
_POLL = 0.1
_TAKEN_WITHIN = 10.0
_SHELL_SYNTAX = ("$(", "`", ";", "|", "&", "<", ">")
_MOVING_ON = (HookKind.PROMPT, HookKind.TOOL_END, HookKind.TURN_END)


class PermissionRequest(NamedTuple):
    id: str
    at: float
    command: str
    instance: str | None
    subagent: str | None
    has_dialog: bool  # the terminal asks too, and the hook is not told of a Yes there

    def is_answered_in_terminal(self, reports: hook_log.Reports) -> bool:
        """Whether the agent that asked has moved on since."""
        return self.has_dialog and any(
            event.kind is HookKind.CLEAR or (event.kind in _MOVING_ON and event.subagent == self.subagent)
            for event in reports.events
            if event.at > self.at
        )


def new_request(event: HookEvent, words: str, *, has_dialog: bool) -> PermissionRequest | None:
    """Make a request. None if the operator would not be shown all that it does, so that only the terminal asks."""
    shown = masked_command(words.strip().replace("\n", " ⏎ "), 2 * MAX_COMMAND)
    is_cut = max(len(words), len(shown)) > MAX_COMMAND
    if is_cut or not shown or any(shown.count(mark) != words.count(mark) for mark in _SHELL_SYNTAX):
        return None
    return PermissionRequest(os.urandom(4).hex(), event.at, shown, event.instance, event.subagent, has_dialog)


@contextmanager
def published(home: Path, seat: str, request: PermissionRequest) -> Iterator[None]:
    """Offer the request to the operator for the length of the block."""
    path = _path(home, seat, request.id)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for left in path.parent.glob("*.request"):
        if not _read_if_locked(left):  # its hook was killed
            _delete(left)
    with path.with_suffix(".draft").open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(json.dumps(request._asdict()), file=file, flush=True)
        path.with_suffix(".draft").rename(path)
        try:
            yield
        finally:
            _delete(path)


def await_answer(home: Path, seat: str, request: PermissionRequest, parent: int) -> bool | None:
    """Wait for the operator's answer: True allows. None if none came while the agent, our `parent`, wanted one."""
    path, log = _path(home, seat, request.id), state.hook_log(home, seat)
    deadline, log_size = time.monotonic() + ANSWER_WAIT, 0
    while path.exists():
        if os.getppid() != parent or time.monotonic() > deadline:
            return None
        earlier_size, log_size = log_size, log.stat().st_size
        if log_size != earlier_size and request.is_answered_in_terminal(hook_log.read(home, seat, request.instance)):
            return None
        time.sleep(_POLL)
    return next((allow for allow, suffix in _SUFFIXES.items() if _delete(path.with_suffix(suffix))), None)


def waiting(home: Path, seat: str) -> list[PermissionRequest]:
    """List the requests whose hooks still wait, the newest first."""
    found = map(_read_if_locked, state.permission_requests(home, seat).glob("*.request"))
    return sorted(filter(None, found), key=lambda request: -request.at)


def answer(home: Path, seat: str, request: PermissionRequest, *, allow: bool) -> bool:
    """Hand an answer to the request's hook, and say whether it took it."""
    path = _path(home, seat, request.id)
    try:
        answered = path.rename(path.with_suffix(_SUFFIXES[allow]))
    except FileNotFoundError:
        return False
    deadline = time.monotonic() + _TAKEN_WITHIN
    while _read_if_locked(answered) and time.monotonic() < deadline:
        time.sleep(_POLL / 5)
    return not _delete(answered)


def _path(home: Path, seat: str, request_id: str) -> Path:
    return state.permission_requests(home, seat) / f"{request_id}.request"


def _read_if_locked(path: Path) -> PermissionRequest | None:
    with suppress(OSError, ValueError, TypeError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, or two readers would take each other for a hook
        except BlockingIOError:
            return PermissionRequest(**parse_object(file.read()))
    return None


def _delete(path: Path) -> bool:
    try:
        path.unlink()
    except FileNotFoundError:
        return False
    return True
