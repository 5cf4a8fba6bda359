"""The hook's part in a permission request: waiting for the operator's answer, and giving it to the agent."""

import os
import time
from contextlib import suppress

from workboard.core.files import LockBusyError
from workboard.core.settings import Settings
from workboard.vendors import hooks
from workboard.vendors.hooks import HookCall, HookKind, HookReply
from workboard.vendors.program import Program, Table
from workboard.workflows.seats import hook_log, permission_requests


def ask_operator(settings: Settings, seat: str, program: Program, call: HookCall, payload: Table) -> HookReply:
    """Record the prompt and wait. A reply with no answer leaves the request to the terminal's dialog."""
    parent, words = os.getppid(), call.command or hooks.tool_call(payload)
    request = permission_requests.new_request(call.event, words, has_dialog=program.asks_while_hook_waits)
    if request is None:
        hook_log.record(settings.home, seat, call.event)
        return HookReply()
    with permission_requests.published(settings.home, seat, request):
        hook_log.record(settings.home, seat, call.event)  # only now, or it would first be told as the terminal's
        if not _is_seen(settings, seat):
            return HookReply()
        allow = permission_requests.await_answer(settings.home, seat, request, parent)
    if allow is None:
        return HookReply()
    with suppress(OSError, LockBusyError):
        hook_log.record(settings.home, seat, call.event._replace(kind=HookKind.TOOL, at=time.time(), command=None))
    return program.permission_reply(allow=allow)


def _is_seen(settings: Settings, seat: str) -> bool:
    """Whether this agent is in the seat's own pane. The request of any other would never reach the operator."""
    from workboard.workflows.seats.terminal import Terminal
    from workboard.workflows.work.session import Session

    terminal = Terminal(Session(settings), seat)
    in_pane = terminal.pane is not None and terminal.pane.id == os.environ.get("TMUX_PANE")
    return in_pane and (terminal.launch is None or terminal.launch.instance == settings.instance)
