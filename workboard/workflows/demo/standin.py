"""The scripted stand-in for an agent: a terminal of the shape in `scripted.toml`, with no model behind it."""

import argparse
import codecs
import os
import re
import select
import signal
import sys
import termios
import textwrap
import time
import tty
from collections import deque
from collections.abc import Callable
from enum import StrEnum
from threading import Thread
from uuid import uuid4

from workboard.core.settings import Settings
from workboard.core.text import inert, one_line
from workboard.vendors.hooks import HookEvent, HookKind
from workboard.workflows.seats import hook_log

_ROW = re.compile(r"(?:^|work-task take )([0-9]+)\b")
_THINKING = 1.0  # seconds, so that a turn can be seen on screen

_BANNER = "● Scripted seat: a stand-in for a coding agent. No model is running."
_INPUT = re.compile(
    r"\x1b\[200~(?P<paste>.*?)\x1b\[201~|\x1b\[(?!200~)[0-9;]*[@-~]|(?!\x1b\[200~)(?P<key>.)", re.DOTALL
)
_FRAME = 0.1


class Act(StrEnum):
    """A way in which real terminals misbehave. Typing `/act NAME` makes the stand-in do it; `/act` ends them."""

    DIALOG = "dialog"  # ask for permission now
    DIALOG_ON_PASTE = "dialog-on-paste"  # ask between the next paste and its Enter
    DIALOG_ON_ROW = "dialog-on-row"  # the same, but let the clear through
    SWALLOW_ENTER = "swallow-enter"
    SWALLOW_ONE_ENTER = "swallow-one-enter"
    SWALLOW_ROW = "swallow-row"  # obey the clear, and ignore Enter on anything else
    SILENT = "silent"  # accept a row and show nothing until `/act`
    SPINNER = "spinner"  # a sign of work that no profile knows
    SUGGEST = "suggest"  # dim text in the empty input box
    BACKGROUND = "background"  # report a task that would outlive a clear
    LATE_CLEAR = "late-clear"  # report a clear only with the next prompt
    CLEAR_AFTER_PROMPT = "clear-after-prompt"  # report a clear only a moment after the next row's prompt
    NO_HOOKS = "no-hooks"
    EXIT_ON_CLEAR = "exit-on-clear"
    HOLD = "hold"  # take the row and keep it
    FAIL = "fail"  # take the row and give it back


class StandIn:
    """An input box, a few slash commands, and the hook records that a real agent leaves."""

    def __init__(self, settings: Settings, model: str, effort: str, redraw: Callable[[], object]) -> None:
        self.model = model
        self.effort = effort
        self.draft = ""
        self.transcript: deque[str] = deque(maxlen=200)
        self.acts: set[Act] = set()
        self.working = False
        self._settings = settings
        self._redraw = redraw
        self._conversation = str(uuid4())
        self._unreported_clear = False
        self._silent_rows: list[str] = []
        self._report(HookKind.START)

    def paste(self, text: str) -> None:
        self.draft += one_line(text)
        on_row = Act.DIALOG_ON_ROW in self.acts and _ROW.search(text)
        if on_row or Act.DIALOG_ON_PASTE in self.acts:
            self.acts -= {Act.DIALOG_ON_PASTE, Act.DIALOG_ON_ROW}
            self.acts.add(Act.DIALOG)
            self._report(HookKind.PROMPT)

    def press(self, key: str) -> None:
        if Act.DIALOG in self.acts:
            self.acts.remove(Act.DIALOG)
            self.transcript.append("● Approved." if key in "\r1" else "● Denied.")
            self._report(HookKind.TURN_END)
        elif key == "\r":
            self._enter()
        elif key == "\x7f":
            self.draft = self.draft[:-1]
        elif key in "\x03\x15":  # Ctrl-C, Ctrl-U
            self.draft = ""
        elif key.isprintable():
            self.draft += key

    def _enter(self) -> None:
        if self._swallows_enter():
            return
        line, self.draft = self.draft.strip(), ""
        match line.split():
            case []:
                pass
            case ["/exit"]:
                raise SystemExit
            case ["/act", *names] if all(name in tuple(Act) for name in names):
                self._act({Act(name) for name in names})
            case ["/model", model]:
                self.model = model
            case ["/effort", effort]:
                self.effort = effort
            case _ if self.working:
                self.draft = line
            case ["/clear"]:
                self._clear()
            case _:
                self.submit(line)

    def _swallows_enter(self) -> bool:
        if self.draft.startswith("/act"):
            return False
        if Act.SWALLOW_ONE_ENTER in self.acts:
            self.acts.remove(Act.SWALLOW_ONE_ENTER)
            return True
        return Act.SWALLOW_ENTER in self.acts or (Act.SWALLOW_ROW in self.acts and self.draft != "/clear")

    def _act(self, acts: set[Act]) -> None:
        self.acts = acts
        self._report(HookKind.PROMPT if Act.DIALOG in acts else HookKind.TURN_END)
        if self._silent_rows:
            self._start(self._silent_rows)
            self._silent_rows = []

    def _clear(self) -> None:
        if Act.EXIT_ON_CLEAR in self.acts:
            raise SystemExit
        self.transcript.clear()
        self._conversation = str(uuid4())
        self._unreported_clear = True
        if not self.acts & {Act.LATE_CLEAR, Act.CLEAR_AFTER_PROMPT}:
            self._report_clear()

    def _report_clear(self) -> None:
        if self._unreported_clear:
            self._unreported_clear = False
            self._report(HookKind.CLEAR)

    def submit(self, line: str) -> None:
        rows = _ROW.findall(line)
        if rows and Act.SILENT in self.acts:
            self._silent_rows = rows
            return
        if Act.CLEAR_AFTER_PROMPT not in self.acts:
            self._report_clear()
        self.transcript.append(f"❯ {line}")
        self._report(HookKind.RECEIPT, line)
        if rows:
            self._start(rows)
        else:
            self._say("I understand only a row id, /clear, /model, /effort, /act and /exit.")
            self._report(HookKind.TURN_END)

    def _start(self, rows: list[str]) -> None:
        self.working = True
        Thread(target=self._work, args=(rows,), daemon=True).start()

    def _work(self, rows: list[str]) -> None:
        try:
            time.sleep(_THINKING)
            self._report_clear()
            from workboard.workflows.demo.scripted_work import work_on  # not before the first screen is drawn

            for row in rows:
                work_on(row, self._say, give_up=Act.FAIL in self.acts, hold=Act.HOLD in self.acts)
        finally:
            self._report(HookKind.TURN_END)
            self.working = False
            self._redraw()

    def _say(self, text: str) -> None:
        self.transcript.append(f"● {inert(one_line(text))}")
        self._redraw()

    def _report(self, kind: HookKind, text: str | None = None) -> None:
        if self._settings.seat and Act.NO_HOOKS not in self.acts:
            background = int(Act.BACKGROUND in self.acts) if kind is HookKind.TURN_END else None
            event = HookEvent(
                kind, time.time(), self._settings.instance, self._conversation, text, background=background
            )
            hook_log.record(self._settings.home, self._settings.seat, event)


def main() -> None:
    parser = argparse.ArgumentParser(description="A stand-in for a coding agent's terminal.")
    parser.add_argument("--model", default="none")
    parser.add_argument("--effort", default="none")
    parser.add_argument("prompt", nargs="?", help="a first line, as if it were typed")
    options = parser.parse_args()
    woken, wake = os.pipe()
    signal.signal(signal.SIGWINCH, lambda *_: os.write(wake, b"."))
    agent = StandIn(Settings.from_env(), options.model, options.effort, lambda: os.write(wake, b"."))
    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin)
    print("\x1b[?2004h", end="")  # ask for pastes to be bracketed
    try:
        if options.prompt:
            agent.submit(options.prompt)
        _serve(agent, woken)
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
        print("\x1b[?2004l")


def _serve(agent: StandIn, woken: int) -> None:
    keyboard = sys.stdin.fileno()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    unread = ""
    while True:
        _draw(agent)
        ready, _, _ = select.select([keyboard, woken], [], [], _FRAME if Act.SPINNER in agent.acts else None)
        if woken in ready:
            os.read(woken, 1024)
        if keyboard in ready:
            if not (data := os.read(keyboard, 4096)):
                return
            unread += decoder.decode(data)
            while found := _INPUT.match(unread):  # a paste whose end is still to come stays unread
                unread = unread[found.end() :]
                if found["paste"]:
                    agent.paste(found["paste"])
                elif found["key"]:
                    agent.press(found["key"])


def _draw(agent: StandIn) -> None:
    width, height = os.get_terminal_size()

    def wrapped(line: str) -> list[str]:
        return textwrap.wrap(line, max(width - 1, 10), subsequent_indent="  ")

    rows = [row for line in (_BANNER, *agent.transcript) for row in wrapped(line)]
    if Act.SPINNER in agent.acts:
        rows.append(f"  Pondering {time.monotonic():.1f}")
    if Act.DIALOG in agent.acts:
        rows += ["", "Do you want to proceed?", "  1. Yes", "  2. No"]
    else:
        suggestion = "\x1b[2mTry a row id\x1b[0m" if Act.SUGGEST in agent.acts else ""
        box = wrapped(f"❯ {agent.draft}") if agent.draft else [f"❯ {suggestion}"]
        hint = "working" if agent.working else "stand-in"
        rows += ["", "─" * width, *box, "─" * width, f"  {hint} · model: {agent.model} · effort: {agent.effort}"]
    # Rows are overwritten rather than wiped first, so that a capture never finds a blank screen.
    print("\x1b[H" + "\r\n".join(f"\x1b[2K{row}" for row in rows[-height:]), end="\x1b[J", flush=True)


if __name__ == "__main__":
    main()
