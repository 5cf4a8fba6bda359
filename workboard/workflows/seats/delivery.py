"""Getting one line to one seat's agent, by launch or by keys, without harming it. This runs on the seat's own machine.

Enter is the dangerous key: on a permission prompt it approves. So each step is recorded, then the screen is looked at,
and only then is Enter pressed. A row id is never sent twice. A restart or a wake types its line by the same steps,
which need the seat's sender lock.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import (
    Clear,
    LaunchOptions,
    Route,
    SeatState,
    Send,
    SendOutcome,
    SendStep,
    TerminalReading,
)
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.process import until
from workboard.vendors.hooks import HookKind
from workboard.workflows.gates.registry import (
    CLEAR,
    EFFORT,
    GATES,
    SCREEN,
    SENDER,
    ModelChoice,
    TerminalCase,
    not_ready,
)
from workboard.workflows.machines.calls import Failure, Operation
from workboard.workflows.seats import agents, by_launch
from workboard.workflows.seats.launches import FirstPrompt, LaunchStage
from workboard.workflows.seats.route import launch_options
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.session import Session

# Seconds. Each wait ends as soon as what it waits for is seen.
_ENTER_TAKES = 2
_CLEAR_REPORTED = 3
_SETTLES = 15
_PASTE_SHOWS = 5
_START_SHOWS = 5

_PAST_WAITING = (SeatState.PROMPT, SeatState.ABSENT, SeatState.EXITED)


@dataclass(frozen=True)
class SendOrder:
    seat: str
    row: int
    dispatch: int
    wish: ModelChoice  # named as other machines' releases expect it
    repo: str | None = None  # NO_REPO for a row without one. An earlier release sends None, and expects keys


def line_for(row: int) -> str:
    """Write the line that gives a seat a row. Only the id travels: a terminal would obey parts of a brief."""
    return f'Row {row}: run "work-task take {row}". If it is yours, do what "work-task show {row}" says.'


class _Sender:
    def __init__(self, session: Session, order: SendOrder) -> None:
        self.session = session
        self.order = order
        self.route = Route.KEYS
        self.log = DispatchLog(session.board)
        self.terminal = Terminal(session, order.seat)
        self.began = time.time()
        self.clear: Clear | None = None
        self.submitted = False

    def run(self) -> Send:
        # The outcome is recorded under the lock, so that the next sender finds the seat spoken for.
        with self.terminal.sender_lock(wait=0.1) as won:
            try:
                SENDER.enforce(TerminalCase(sender_busy=not won))
                options = launch_options(self.terminal)
                outcome, detail = self._launch(options) if self.order.repo in options.repos else self._type()
            except WorkboardError as error:
                gate = error.code if error.code in (gate.name for gate in GATES) else SCREEN.name
                return self._close(SendOutcome.STOPPED, str(Failure.of(error)), gate)
            return self._close(outcome, detail)

    def _launch(self, options: LaunchOptions) -> tuple[SendOutcome, str]:
        """Replace the agent with one that starts in the row's worktree, with the line as its first prompt."""
        self.route, terminal, line = Route.LAUNCH, self.terminal, line_for(self.order.row)
        case = TerminalCase(terminal.patient_look(), wanted=self.order.wish, launch=options)
        SCREEN.enforce(case)
        EFFORT.enforce(case)
        with _under_gate(CLEAR.name):
            prompt = FirstPrompt(line, self.order.row) if self.order.repo else FirstPrompt(line, None, given=True)
            plan = agents.prepare(terminal, prompt, self.order.wish)
        SCREEN.enforce(TerminalCase(self._look_after(SendStep.SUBMITTING, Terminal.patient_look), launch=options))
        self.submitted = True
        take = partial(by_launch.take_for_launcher, self.session, self.order.seat, self.order.row)
        try:
            with _under_gate(CLEAR.name):
                agents.spawn(terminal, plan, take if prompt.given else None)
            self.clear = Clear.CONFIRMED
            return by_launch.await_start(self.session, terminal, line, self.began)
        except RefusedError as failed:
            by_launch.give_back(self.session, terminal, failed.message, self.began)
            self.submitted = False
            raise

    def _type(self) -> tuple[SendOutcome, str]:
        SCREEN.enforce(TerminalCase(self.terminal.patient_look()))
        EFFORT.enforce(TerminalCase(self._clear(), wanted=self.order.wish))
        return self._send_row()

    def _clear(self) -> TerminalReading:
        """Clear the conversation, and return the screen of the new one."""
        self.began = time.time()
        self._announce(SendStep.CLEARING)
        vendor = self.terminal.vendor
        restarts = vendor.clear_by == "restart" or self.terminal.serves_one_row
        look = self._restart() if restarts else self._submit_clear(vendor.clear_command)
        if not look.shows(vendor.clear_command):
            look = settled(self.terminal)
        CLEAR.enforce(TerminalCase(look, clear_command=vendor.clear_command))
        seen = restarts or (vendor.clear_confirmed_by == "screen" and look.fresh) or self._await_clear_hook()
        self.clear = Clear.CONFIRMED if seen else Clear.UNCONFIRMED
        return look

    def _restart(self) -> TerminalReading:
        with _under_gate(CLEAR.name):
            return agents.start(self.terminal)

    def _submit_clear(self, command: str) -> TerminalReading:
        look = paste(self.terminal, command)
        for _ in range(2):  # the look that ends the first wait is the one that allows the second Enter
            if look.shows(command):
                self.terminal.press_enter()
                look = self.terminal.wait_for(lambda look: not look.shows(command), _ENTER_TAKES)
        return look

    def _await_clear_hook(self) -> bool:
        """Wait for the hook to report the clear, unless there are no hooks or it comes only with the next prompt."""
        if self.terminal.vendor.clear_confirmed_by == "hook" and self.terminal.reports().events:
            return until(self._hook_reported_clear, _CLEAR_REPORTED)
        return self._hook_reported_clear()

    def _hook_reported_clear(self) -> bool:
        vouches = self.terminal.vendor.clear_confirmed_by in ("hook", "next-prompt")
        return vouches and self.terminal.reports().since(self.began).before(line_for(self.order.row)).cleared

    def _send_row(self) -> tuple[SendOutcome, str]:
        line = line_for(self.order.row)
        SCREEN.enforce(TerminalCase(self._look_after(SendStep.PASTING, settled)))
        paste(self.terminal, line)
        require_shown(line, self._look_after(SendStep.SUBMITTING, partial(_await_shown, text=line)))
        self.submitted = True
        look = submit(self.terminal, line, self.began)
        if self.clear is not Clear.CONFIRMED and (at_work(look) or self.terminal.received(line, self.began)):
            self._await_late_hooks(line)
        if self._hook_reported_clear():
            self.clear = Clear.CONFIRMED
        return outcome_of(self.terminal, line, self.began, look)

    def _await_late_hooks(self, line: str) -> None:
        """Wait for the hooks of an agent that has started: its screen can be ahead of them.

        A clear that comes with the prompt may be reported before it or after it, but not once the turn has moved on.
        """
        with_prompt = self.terminal.vendor.clear_confirmed_by == "next-prompt"

        def have_reported() -> bool:
            reports = self.terminal.reports().since(self.began)
            moved_on = reports.turn and reports.turn.kind is not HookKind.RECEIPT
            return reports.received(line) and bool(reports.cleared or moved_on or not with_prompt)

        if self.terminal.reports().events:
            until(have_reported, _SETTLES if with_prompt else _CLEAR_REPORTED)

    def _look_after(self, step: SendStep, wait: Callable[[Terminal], object]) -> TerminalReading:
        """Announce a step, and look again, since the board may have kept us waiting.

        A new conversation may begin to load only now. That is waited for, and then the board is asked again.
        """
        self._announce(step)
        if (look := self.terminal.look()).state is not SeatState.BUSY:
            return look
        wait(self.terminal)
        self._announce(step)
        return self.terminal.look()

    def _announce(self, step: SendStep) -> None:
        self.log.step(self.order.dispatch, step, began=self.began, clear=self.clear, route=self.route)

    def _close(self, outcome: SendOutcome, detail: str, gate: str | None = None) -> Send:
        send = Send(self.order.seat, self.order.row, outcome, gate, detail, self.clear)
        return self.log.close(self.order.dispatch, send, certain=not self.submitted)


SEND = Operation("send", SendOrder, Send, lambda session, order: _Sender(session, order).run())


@contextmanager
def _under_gate(name: str) -> Iterator[None]:
    try:
        yield
    except WorkboardError as error:
        raise RefusedError(name, error.message, error.hint) from error


def settled(terminal: Terminal) -> TerminalReading:
    """Wait for a new conversation to be ready. Its box empties earlier, and text pasted then can be lost."""
    deadline = time.monotonic() + _SETTLES
    while (look := terminal.steady_look()).state not in (SeatState.IDLE, *_PAST_WAITING):
        if time.monotonic() >= deadline:
            break
        time.sleep(0.2)
    return look


def send_line(terminal: Terminal, line: str) -> tuple[SendOutcome, str]:
    """Give a line to an agent that was just seen to be idle, and clear nothing. Raises if Enter is withheld."""
    began = time.time()
    paste(terminal, line)
    return outcome_of(terminal, line, began, submit(terminal, line, began))


def paste(terminal: Terminal, text: str) -> TerminalReading:
    """Paste, and return once Enter is safe: one that follows too closely is taken for part of the paste."""
    if not terminal.vendor.screen.has_box or (terminal.launch and terminal.launch.stage is LaunchStage.WAITING):
        raise RefusedError(SCREEN.name, "it has no input box to type in")
    terminal.paste(text)
    look = _await_shown(terminal, text)
    require_shown(text, look)
    return look


def _await_shown(terminal: Terminal, text: str) -> TerminalReading:
    deadline = time.monotonic() + _PASTE_SHOWS
    while True:
        time.sleep(max(terminal.vendor.paste_wait.total_seconds(), 0.05))
        look = terminal.look()
        if look.shows(text) or look.state in _PAST_WAITING or time.monotonic() >= deadline:
            return look


def require_shown(text: str, look: TerminalReading) -> None:
    if not look.shows(text):
        message, hint = not_ready(look)
        raise RefusedError(SCREEN.name, f"text was pasted and Enter withheld, because it is {message}", hint)


def submit(terminal: Terminal, line: str, began: float) -> TerminalReading:
    """Press Enter, and wait for a sign of what came of it."""
    terminal.press_enter()
    return terminal.wait_for(
        lambda look: terminal.received(line, began) or at_work(look) or look.dead or look.state is SeatState.ABSENT,
        _START_SHOWS,
    )


def outcome_of(terminal: Terminal, line: str, began: float, look: TerminalReading) -> tuple[SendOutcome, str]:
    if terminal.received(line, began):
        return SendOutcome.STARTED, "its hook reported the line"
    if at_work(look):
        return SendOutcome.STARTED, "its screen shows it working"
    if look.shows(line):
        return SendOutcome.NOT_STARTED, "the line is still in its input box"
    return SendOutcome.UNKNOWN, f"no sign of a start; the terminal is {not_ready(look).message}"


def at_work(look: TerminalReading) -> bool:
    return look.working and not look.draft
