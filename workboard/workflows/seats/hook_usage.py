"""What a hook does for usage: it marks the edges of each turn, and at its end has the transcript counted.

A tool call never comes here. Nor does the board hear from a seat that has had no lease lately.
"""

from workboard.core.settings import Settings
from workboard.vendors.hooks import HookEvent, HookKind
from workboard.vendors.program import Program, Table
from workboard.workflows.seats import hook_log
from workboard.workflows.usage import marks


def note_turn(settings: Settings, seat: str, vendor: str, program: Program, payload: Table, event: HookEvent) -> None:
    transcript, kind = program.transcript_path(payload), _kind_of_mark(program, payload, event)
    if not (transcript and kind):
        return
    if kind == marks.START:  # for the last conversation, whose agent may have been killed in the middle of its turn
        is_due = marks.has_news(settings.home, seat)
    else:
        is_due = kind == marks.TURN_END and marks.has_unread(settings.home, seat, transcript)
    marks.leave_at_turn(settings.home, seat, kind, vendor, transcript, settings.instance)
    if is_due:
        _collect(settings, seat)


def note_cost(settings: Settings, seat: str, vendor: str, program: Program, payload: Table) -> None:
    """Take the dollars from a status line, which is given a turn's last ones only after the turn has ended."""
    transcript, usd = program.transcript_path(payload), program.running_cost(payload)
    if not (transcript and isinstance(usd, int | float) and 0 < usd < 1e9):
        return
    if marks.leave_cost(settings.home, seat, vendor, transcript, settings.instance, usd):
        turn = hook_log.read(settings.home, seat, settings.instance).turn
        if turn and turn.kind is HookKind.TURN_END:
            _collect(settings, seat)


def _kind_of_mark(program: Program, payload: Table, event: HookEvent) -> str | None:
    if event.kind is HookKind.TURN_END:
        return marks.TURN_END
    if event.kind is HookKind.RECEIPT:
        return None if (event.text or "").startswith(program.own_prompts) else marks.RECEIPT
    source = payload.get("source")
    return None if source == "compact" else marks.RESUME if source in ("resume", "fork") else marks.START


def _collect(settings: Settings, seat: str) -> None:
    if marks.has_worked_lately(settings.home, seat):
        from workboard.workflows.seats import hook_board

        hook_board.collect_usage(settings, seat)
