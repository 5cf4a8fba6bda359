"""A seat's terminal, on the machine where it lives: finding its pane, reading it and typing in it."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath

import psutil

from workboard.adapters.host.processes import if_readable, is_dead
from workboard.adapters.terminal.classify import classify, is_agent
from workboard.adapters.terminal.tmux import Pane, Tmux, TmuxError
from workboard.core import state
from workboard.core.dispatches import ABSENT, SeatState, TerminalReading
from workboard.core.errors import InvalidError
from workboard.core.files import LockBusyError, locked
from workboard.core.roster.vendor import ScreenRules
from workboard.core.settings import Settings
from workboard.workflows.seats import hook_log, permission_requests
from workboard.workflows.seats.launches import Launch, read_launch
from workboard.workflows.seats.permission_requests import PermissionRequest
from workboard.workflows.seats.screen import combine, unseen_idle
from workboard.workflows.work import lease_notes
from workboard.workflows.work.launch_tokens import launched_process
from workboard.workflows.work.session import Session

# Uneven, so that no spinner's cycle brings the same frame round for every look.
_PAUSES = (0.13, 0.24)
_LONGER_PAUSES = (0.29, 0.41, 0.53)
_START_UP = 60  # seconds from its launch

_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|[Pp]ython[\d.]*")


@dataclass(frozen=True)
class SeatPane:
    pane: Pane | None
    by_hand_at: float | None = None  # when its agent started, if somebody other than workboard started it
    why_none: str | None = None  # if an agent runs there that can't be taken for the seat's


class Terminal:
    def __init__(self, session: Session, seat: str) -> None:
        self.settings = settings = session.settings
        self.roster = session.roster
        self.seat = self.roster.seat(seat)
        self.vendor = self.roster.vendor(self.seat.vendor)
        self.tmux = Tmux(settings.tmux_socket)
        # Two boards may share a tmux server and a seat's name.
        self.tag = f"{seat}@{hashlib.sha256(os.fsencode(settings.home.resolve())).hexdigest()[:8]}"

    @cached_property
    def _found(self) -> SeatPane:
        """Find the pane once, so that every look and key of one send goes to the same pane."""
        return _find_pane(self.tmux.all_panes(), self.tag, self.seat.name, self.settings.home, self.vendor.screen)

    @property
    def pane(self) -> Pane | None:
        return self._found.pane

    @property
    def started_by_hand(self) -> bool:
        return self._found.by_hand_at is not None

    @property
    def launch(self) -> Launch | None:
        return None if self.started_by_hand else read_launch(self.settings.home, self.seat.name)

    @property
    def has_process(self) -> bool:
        """Whether the process that was last launched for the seat may still run, on whatever tmux server."""
        launch = self.launch
        return launch is not None and not is_dead(launched_process(launch.instance))

    @property
    def serves_one_row(self) -> bool:
        """Whether the pane's process was launched with a row's folder, instructions and model, which a clear keeps."""
        launch = self.launch
        return launch is not None and launch.prompt is not None

    def received(self, line: str, began: float) -> bool:
        """Whether the agent has the line: by its hook's word or, if it was launched with it, by its first command."""
        launch = self.launch
        was_launched_with_it = launch and launch.started_with(line, began)
        if was_launched_with_it and lease_notes.has_run_command(self.settings.home, self.seat.name):
            return True
        return self.reports().since(began).received(line)

    def find_again(self, launched: Pane | None = None) -> None:
        """Forget the pane that was found, and go by the one just `launched` if it is given."""
        self.__dict__.pop("_found", None)
        if launched:
            self._found = SeatPane(launched)

    def reports(self) -> hook_log.Reports:
        """Read what this agent's hooks have said, and not those of the seat's earlier ones."""
        launch = self.launch
        reports = hook_log.read(self.settings.home, self.seat.name, launch.instance if launch else None)
        return reports.since(self._found.by_hand_at or 0)

    def requests(self) -> list[PermissionRequest]:
        """List the permission requests that the operator can answer through this agent's hooks, the newest first."""
        return self._still_asked(self._read_screen()[0])

    def _still_asked(self, look: TerminalReading) -> list[PermissionRequest]:
        if look.state is SeatState.ABSENT or look.dead:
            return []
        return [
            request
            for request in permission_requests.waiting(self.settings.home, self.seat.name)
            if (self.launch is None or request.instance == self.launch.instance)
            and not (request.has_dialog and look.working)  # a Yes in the terminal, whose command is still running
            and not request.is_answered_in_terminal(self.reports())
        ]

    @contextmanager
    def sender_lock(self, wait: float = 0) -> Iterator[bool]:
        """Take the right to type here, and yield whether it was won. It never expires: keys can't be fenced."""
        with ExitStack() as held:
            try:
                held.enter_context(locked(state.seat_file(self.settings.home, self.seat.name, "lock"), wait=wait))
                won = True
            except LockBusyError:
                won = False
            yield won

    def look(self) -> TerminalReading:
        return self._read()[0]

    def steady_look(self) -> TerminalReading:
        """Read the terminal, calling idle only a screen that stands still: an unknown spinner still moves."""
        look, picture = self._read()
        for pauses in (_PAUSES, _LONGER_PAUSES):  # one change may be a notice fading, and earns a longer look
            before = picture
            for pause in pauses:
                if look.state is SeatState.IDLE and picture == before:
                    time.sleep(pause)
                    look, picture = self._read()
            if look.state is not SeatState.IDLE or picture == before:
                return look
        return replace(look, state=SeatState.BUSY, reason="the screen keeps changing beside an empty input box")

    def patient_look(self) -> TerminalReading:
        """Take a steady look, and wait for an agent that is busy starting up.

        Codex draws an empty input box, and only then connects to its MCP servers.
        """
        while (look := self.steady_look()).state is SeatState.BUSY and self._is_starting_up():
            time.sleep(0.2)
        return look

    def _is_starting_up(self) -> bool:
        launch = self.launch
        is_new = launch and not launch.prompt and time.time() - launch.at < _START_UP
        return bool(
            is_new and not (self.reports().turn or lease_notes.has_run_command(self.settings.home, self.seat.name))
        )

    def wait_for(self, condition: Callable[[TerminalReading], bool], seconds: float) -> TerminalReading:
        """Poll the terminal, and return the first reading that meets the condition, or else the last."""
        deadline = time.monotonic() + seconds
        pause = 0.05
        while True:
            time.sleep(pause)
            look = self.look()
            if condition(look) or time.monotonic() >= deadline:
                return look
            pause = min(pause * 1.5, 0.3)

    def paste(self, text: str) -> None:
        self.tmux.paste(self._pane_id, text)

    def press_enter(self) -> None:
        self.tmux.press_enter(self._pane_id)

    @property
    def _pane_id(self) -> str:
        if self.pane is None:
            raise TmuxError("tmux", f"{self.seat.name} has no terminal")
        return self.pane.id

    def _read(self) -> tuple[TerminalReading, str]:
        look, picture = self._read_screen()
        if look.state is not SeatState.PROMPT and self._still_asked(look):
            look = replace(look, state=SeatState.PROMPT, working=False, reason="its hook waits for permission")
        return look, picture

    def _read_screen(self) -> tuple[TerminalReading, str]:
        if self.pane is None:
            why = self._found.why_none
            return replace(ABSENT, reason=why or ABSENT.reason, vacant=not (why or self.has_process)), ""
        try:
            pane, capture = self.tmux.capture(self.pane.id)
        except TmuxError as error:
            return replace(ABSENT, reason=f"its pane has closed ({error.message})"), ""
        # A new tmux server numbers its panes from zero again.
        if pane.tag != self.pane.tag or (self.started_by_hand and pane.pid != self.pane.pid):
            return ABSENT, ""
        rules = self.vendor.screen
        screen = classify(capture, rules, title=pane.title, command=_command_of(pane, rules))
        reports, launch = self.reports(), self.launch
        look = combine(pane, screen, reports, launch, time.time())
        return look if rules.has_box else unseen_idle(look, pane, reports, launch), pane.title + capture


def _find_pane(panes: Sequence[Pane], tag: str, seat: str, home: Path, rules: ScreenRules) -> SeatPane:
    """Find the pane launched for the seat; else the only agent that acts as the seat, in a session of its name.

    The name alone is not enough. It may be somebody's own conversation, which a dispatch would clear, and which could
    not take the row afterwards.
    """
    if launched := next((pane for pane in panes if pane.tag == tag), None):
        return SeatPane(launched)
    named = {pane.id: pane for pane in panes if pane.session == seat and not (pane.tag or pane.dead)}
    agents = [pane for pane in named.values() if is_agent(_command_of(pane, rules), rules)]
    seated = [SeatPane(pane, at) for pane in agents if (at := _seated_at(pane, seat, home, rules))]
    if len(seated) == 1:
        return seated[0]
    if seated:
        return SeatPane(None, why_none=f"{len(seated)} panes of tmux session {seat} could be its agent")
    if agents:
        why = f"the agent in tmux session {seat} was not started with WORKBOARD_SEAT={seat} and this WORKBOARD_HOME"
        return SeatPane(None, why_none=why)
    return SeatPane(None)


def _command_of(pane: Pane, rules: ScreenRules) -> str:
    """Name the program in a pane. tmux names a job's leader, which behind a wrapper script is the wrapper's shell."""
    if pane.dead or is_agent(pane.command, rules):
        return pane.command
    for process in _processes(pane):
        with if_readable():
            # An interactive shell gives each job a group of its own, so a suspended agent is not found here.
            if os.getpgid(process.pid) == pane.pid and (name := _agent_name(process, rules)):
                return name
    return pane.command


def _seated_at(pane: Pane, seat: str, home: Path, rules: ScreenRules) -> float | None:
    for process in _processes(pane):
        with if_readable(), suppress(InvalidError):
            settings = Settings.from_env(process.environ())
            if settings.seat == seat and settings.home.resolve() == home.resolve() and _agent_name(process, rules):
                return process.create_time()
    return None


def _agent_name(process: psutil.Process, rules: ScreenRules) -> str | None:
    """Name a process that can be the agent. A script goes by its own name too, if the profile lists `commands`."""
    names = [PurePath(word).name for word in process.cmdline()[:2]]
    is_script = bool(rules.commands and names and _INTERPRETER.fullmatch(names[0]))
    return next((name for name in names[: 2 if is_script else 1] if is_agent(name, rules)), None)


def _processes(pane: Pane) -> list[psutil.Process]:
    """List a pane's processes, parents first."""
    with if_readable():
        root = psutil.Process(pane.pid)
        return [root, *root.children(recursive=True)]
    return []
