"""Answer one hook call. With nothing due this touches only local files, and imports the rest when it is needed."""

import time
from contextlib import suppress

from workboard.core.files import LockBusyError
from workboard.core.json_objects import object_or_empty
from workboard.core.settings import Settings
from workboard.vendors import hooks
from workboard.vendors.hooks import HookCall, HookKind, HookReply
from workboard.workflows.seats import hook_log
from workboard.workflows.work import lease_notes


def handle(settings: Settings, vendor: str, payload: bytes) -> HookReply:
    data = object_or_empty(payload)
    if vendor == "claude" and hooks.is_status_line(data):
        from workboard.vendors import claude

        return HookReply(claude.record(settings.home, settings.seat, data))
    call = hooks.parse(data, at=time.time(), instance=settings.instance)
    if call is None:
        return HookReply()
    # Hooks are installed for the user, so they also fire in conversations that are no seat's.
    seat = settings.seat if settings.seat and "/" not in settings.seat else None
    if seat:
        with suppress(OSError, LockBusyError):  # a full disk is no reason to drop the guard or the lease
            hook_log.record(settings.home, seat, call.event)
    if refusal := _guard(call):
        return hooks.refusal(refusal)
    if seat and (news := _news(settings, seat, call)):
        return hooks.telling(call, news)
    return HookReply()


def _guard(call: HookCall) -> str | None:
    command = call.command or ""
    if not (call.event.kind is HookKind.TOOL and "work-task" in command and "release" in command):
        return None
    from workboard.workflows.seats import release_guard

    return release_guard.REFUSAL if release_guard.chains_release(command) else None


def _news(settings: Settings, seat: str, call: HookCall) -> str:
    is_due = bool(lease_notes.due(settings.home, seat, settings.instance))
    is_start = _starts_conversation(settings, seat, call)
    if not (is_due or is_start):
        return ""
    from workboard.workflows.seats import hook_renewal

    losses = hook_renewal.renew_due(settings, seat, call.event.session, can_tell=hooks.can_tell(call)) if is_due else ""
    return "\n\n".join(filter(None, [losses, hook_renewal.primer(settings) if is_start else ""]))


def _starts_conversation(settings: Settings, seat: str, call: HookCall) -> bool:
    if call.name == "BeforeAgent":  # Gemini CLI drops what the hook of a clear says, so its next prompt carries it
        newest = hook_log.read(settings.home, seat, settings.instance).events[-2:]
        return [event.kind for event in newest] == [HookKind.CLEAR, HookKind.RECEIPT]
    return call.event.kind in (HookKind.START, HookKind.CLEAR)
