"""Answer one hook call. With nothing due this touches only local files, and imports the rest when it is needed."""

import os
import time
from contextlib import suppress

from workboard.core.files import LockBusyError
from workboard.core.json_objects import object_or_empty
from workboard.core.settings import Settings
from workboard.vendors import hooks
from workboard.vendors.hooks import HookCall, HookKind, HookReply
from workboard.vendors.program import Program, Table, find_program, programs
from workboard.workflows.seats import hook_log
from workboard.workflows.work import lease_notes

_EDGES_OF_A_TURN = (HookKind.START, HookKind.CLEAR, HookKind.RECEIPT, HookKind.TURN_END)


def handle(settings: Settings, vendor: str, payload: bytes) -> HookReply:
    data = object_or_empty(payload)
    program = find_program(vendor) or _program_with_event(data)
    # Hooks are installed for the user, so they also fire in conversations that are no seat's.
    seat = settings.seat if settings.seat and "/" not in settings.seat else None
    if program.has_status_line and data and "hook_event_name" not in data:
        line = program.status_line(settings.home, settings.seat, data)
        if seat and program.running_cost(data):
            from workboard.workflows.seats import hook_usage

            hook_usage.note_cost(settings, seat, vendor, program, data)
        return HookReply(line)
    call = hooks.parse(program, data, at=time.time(), instance=settings.instance)
    if call is None:
        return program.answer_unrecorded(data) if seat else HookReply()
    # A headless agent has no pane, and nobody would see it wait.
    if seat and "TMUX_PANE" in os.environ and program.takes_permission_reply(call, data, os.environ):
        from workboard.workflows.seats import hook_permission

        return hook_permission.ask_operator(settings, seat, program, call, data)
    if seat:
        with suppress(OSError, LockBusyError):  # a full disk is no reason to drop the guard or the lease
            hook_log.record(settings.home, seat, call.event)
    if seat and call.event.kind in _EDGES_OF_A_TURN and program.transcript_path(data):
        from workboard.workflows.seats import hook_usage

        hook_usage.note_turn(settings, seat, vendor, program, data, call.event)
    if refusal := _guard(call):
        return program.refuse(refusal)
    if seat and (news := _news(settings, seat, program, call)):
        return program.tell(call, news)
    return HookReply()


def _program_with_event(data: Table) -> Program:
    """Choose how to read hooks that a user wrote for a program of their own: as a shipped one with that event."""
    name = hooks.event_name(data) or ""
    return next((program for program in programs().values() if program.event_kind(name, data)), Program())


def _guard(call: HookCall) -> str | None:
    command = call.command or ""
    if not (call.event.kind is HookKind.TOOL and "work-task" in command and "release" in command):
        return None
    from workboard.workflows.seats import release_guard

    return release_guard.REFUSAL if release_guard.chains_release(command) else None


def _news(settings: Settings, seat: str, program: Program, call: HookCall) -> str:
    is_due = bool(lease_notes.due(settings.home, seat, settings.instance))
    is_start = _starts_conversation(settings, seat, program, call)
    can_tell = program.can_tell(call)
    tells_main = can_tell and not call.event.subagent  # what a subagent is told, the main agent may never hear
    has_mail = tells_main and hook_log.take_unread_flag(settings.home, seat) and not is_start
    may_remind = _ends_turn_with_lease(settings, seat, program, call)
    if not (is_due or is_start or has_mail or may_remind):
        return ""
    from workboard.workflows.seats import hook_board

    conversation = call.event.session
    news = [
        hook_board.renew_due(settings, seat, conversation, tells_main=tells_main) if is_due else "",
        hook_board.primer(settings) if is_start else "",
        hook_board.unread(settings, seat) if has_mail else "",
    ]
    if may_remind and not any(news):
        return hook_board.reminder(settings, seat, conversation)
    return "\n\n".join(filter(None, news)) if can_tell or is_start else ""


def _ends_turn_with_lease(settings: Settings, seat: str, program: Program, call: HookCall) -> bool:
    """Whether the agent is about to go idle with a lease that it may be reminded of. A background task wakes it."""
    if call.name not in program.turn_extenders or call.event.background:
        return False
    return any(
        note.expires_at > time.time()
        and settings.instance in (None, note.instance)
        and lease_notes.may_remind(settings.home, seat, note.fence)
        for note in lease_notes.read(settings.home, seat)
    )


def _starts_conversation(settings: Settings, seat: str, program: Program, call: HookCall) -> bool:
    if program.drops_context_on_clear and call.event.kind is HookKind.RECEIPT:
        newest = hook_log.read(settings.home, seat, settings.instance).events[-2:]
        return [event.kind for event in newest] == [HookKind.CLEAR, HookKind.RECEIPT]
    return call.event.kind in (HookKind.START, HookKind.CLEAR)
