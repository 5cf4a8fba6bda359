"""Judging what a seat is doing: from its pane, screen and hooks together, or from a saved capture."""

import sys
from dataclasses import replace
from pathlib import Path

from workboard.adapters.terminal.classify import Screen, classify
from workboard.adapters.terminal.tmux import Pane
from workboard.core.dispatches import SeatState, TerminalReading
from workboard.core.errors import InvalidError
from workboard.core.roster.load import load_roster
from workboard.core.roster.vendor import shipped_vendor
from workboard.core.settings import Settings
from workboard.core.text import NotTextError, decode
from workboard.vendors.hooks import HookKind
from workboard.workflows.seats.hook_log import Reports
from workboard.workflows.seats.launches import Launch, LaunchStage

# Esc and some API errors end a turn without a hook, so a hook's "working" can't outweigh the screen for ever.
HOOK_VETO = 30.0

_MID_TURN = (HookKind.RECEIPT, HookKind.TOOL, HookKind.TOOL_END, HookKind.PROMPT)

MAX_CAPTURE_BYTES = 1_000_000


def combine(pane: Pane, screen: Screen, reports: Reports, launch: Launch | None, now: float) -> TerminalReading:
    """Make one reading of all the evidence. Any disagreement is not idle."""
    look = TerminalReading(
        screen.state,
        screen.reason,
        draft=screen.text,
        working=screen.state is SeatState.BUSY and not screen.background,
        fresh=screen.fresh,
        background=screen.background or bool(reports.background),
        model=screen.model or reports.model or (launch.model if launch else None),
        effort=screen.effort or reports.effort or (launch.effort if launch else None),
    )
    if pane.dead:
        return TerminalReading(SeatState.EXITED, "the agent has exited", dead=True, vacant=True)
    if launch and launch.pid == pane.pid and launch.stage is LaunchStage.TAKING:
        return TerminalReading(SeatState.BUSY, "its launcher is making the row's worktree")
    if launch and launch.pid == pane.pid and launch.stage is LaunchStage.WAITING:
        return TerminalReading(SeatState.IDLE, "no agent runs, and one is started for each row", vacant=True)
    if obstacle := _obstacle(pane):
        return replace(look, state=SeatState.UNKNOWN, reason=obstacle)
    if look.state is SeatState.IDLE and reports.background:
        reason = "its hook reports background tasks that would outlive a clear"
        return replace(look, state=SeatState.BUSY, reason=reason)
    # A draft is no sign of rest either: some agents hide that they are working while there is text in the box.
    at_rest = look.state in (SeatState.IDLE, SeatState.TYPED)
    if at_rest and (turn := reports.turn) and turn.kind in _MID_TURN and now - turn.at < HOOK_VETO:
        reason = f"the screen shows no work, but its hook reported a turn in progress {now - turn.at:.0f}s ago"
        return replace(look, state=SeatState.BUSY, reason=reason)
    return look


def unseen_idle(look: TerminalReading, pane: Pane, reports: Reports, launch: Launch | None) -> TerminalReading:
    """Go by the hooks alone for a launched agent whose profile can't read its input box."""
    unread = look.state in (SeatState.UNKNOWN, SeatState.EXITED) and not (look.dead or look.background or pane.in_mode)
    is_launched = launch and launch.prompt and launch.pid == pane.pid
    if unread and is_launched and reports.turn and reports.turn.kind is HookKind.TURN_END:
        return replace(look, state=SeatState.IDLE, reason="its hook reported the end of its turn")
    if is_launched and look.state is SeatState.EXITED and not look.dead:  # the agent may be a shell script
        return replace(look, state=SeatState.UNKNOWN, reason="the process that was launched for its row still runs")
    return look


def _obstacle(pane: Pane) -> str | None:
    if pane.in_mode:
        return "the pane is in copy mode, or another tmux mode"
    if pane.input_off:
        return "tmux has input to the pane turned off"
    if pane.synchronized:
        return "synchronize-panes is on, so keys would reach other panes too"
    return None


def classify_file(
    settings: Settings, path: Path, vendor: str, *, title: str | None = None, command: str | None = None
) -> Screen:
    """Judge a saved capture, to debug a profile. It needs no board, and a roster only for its own vendors."""
    has_roster = settings.roster_path.exists()
    profile = load_roster(settings.roster_path).vendor(vendor) if has_roster else shipped_vendor(vendor)
    return classify(_read_capture(path), profile.screen, title=title, command=command)


def _read_capture(path: Path) -> str:
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_CAPTURE_BYTES + 1)
    except OSError as error:
        raise InvalidError("bad_capture", f"can't read the capture {path}: {error.strerror}") from None
    if len(data) > MAX_CAPTURE_BYTES:
        message = f"the capture {path} is larger than the limit of {MAX_CAPTURE_BYTES:,} bytes"
        raise InvalidError("bad_capture", message, "Save one screen: tmux capture-pane -p -e")
    try:
        return decode(data).text
    except NotTextError as error:
        raise InvalidError("bad_capture", f"{path}, line {error.line}: {error}") from None
