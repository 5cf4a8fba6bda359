"""The stand-in's behaviour: an input box, a few slash commands, and the hook records that a real agent leaves."""

import re
import time
from collections import deque
from collections.abc import Callable
from threading import Thread

from workboard.adapters.hooks import records
from workboard.adapters.hooks.events import Event, Kind
from workboard.core.settings import Settings
from workboard.core.text import inert, one_line
from workboard.workflows.dispatch.scripted.acts import Act
from workboard.workflows.dispatch.scripted.job import work_on

_ROW = re.compile(r"(?:^|work-task take )([0-9]+)\b")
_THINKING = 1.0  # seconds before the first command, as a model takes, so that a turn can be seen on screen


class Agent:
    def __init__(self, settings: Settings, model: str, effort: str, redraw: Callable[[], object]) -> None:
        self.model = model
        self.effort = effort
        self.draft = ""
        self.transcript: deque[str] = deque(maxlen=200)
        self.acts: set[Act] = set()
        self.working = False
        self._settings = settings
        self._redraw = redraw
        self._unreported_clear = False
        self._silent_rows: list[str] = []
        self._report(Kind.START)

    def paste(self, text: str) -> None:
        self.draft += one_line(text)
        on_row = Act.DIALOG_ON_ROW in self.acts and _ROW.search(text)
        if on_row or Act.DIALOG_ON_PASTE in self.acts:
            self.acts -= {Act.DIALOG_ON_PASTE, Act.DIALOG_ON_ROW}
            self.acts.add(Act.DIALOG)
            self._report(Kind.PROMPT)

    def press(self, key: str) -> None:
        if Act.DIALOG in self.acts:
            self.acts.remove(Act.DIALOG)
            self.transcript.append("● Approved." if key in "\r1" else "● Denied.")
            self._report(Kind.TURN_END)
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
                self._submit(line)

    def _swallows_enter(self) -> bool:
        if self.draft.startswith("/act"):
            return False
        if Act.SWALLOW_ONE_ENTER in self.acts:
            self.acts.remove(Act.SWALLOW_ONE_ENTER)
            return True
        return Act.SWALLOW_ENTER in self.acts or (Act.SWALLOW_ROW in self.acts and self.draft != "/clear")

    def _act(self, acts: set[Act]) -> None:
        self.acts = acts
        self._report(Kind.PROMPT if Act.DIALOG in acts else Kind.TURN_END)
        if self._silent_rows:
            self._start(self._silent_rows)
            self._silent_rows = []

    def _clear(self) -> None:
        if Act.EXIT_ON_CLEAR in self.acts:
            raise SystemExit
        self.transcript.clear()
        self._unreported_clear = Act.LATE_CLEAR in self.acts
        if not self._unreported_clear:
            self._report(Kind.CLEAR)

    def _submit(self, line: str) -> None:
        rows = _ROW.findall(line)
        if rows and Act.SILENT in self.acts:
            self._silent_rows = rows
            return
        if self._unreported_clear:
            self._unreported_clear = False
            self._report(Kind.CLEAR)
        self.transcript.append(f"❯ {line}")
        self._report(Kind.RECEIPT, line)
        if rows:
            self._start(rows)
        else:
            self._say("I understand only a row id, /clear, /model, /effort, /act and /exit.")
            self._report(Kind.TURN_END)

    def _start(self, rows: list[str]) -> None:
        self.working = True
        Thread(target=self._work, args=(rows,), daemon=True).start()

    def _work(self, rows: list[str]) -> None:
        try:
            time.sleep(_THINKING)
            for row in rows:
                work_on(row, self._say, give_up=Act.FAIL in self.acts, hold=Act.HOLD in self.acts)
        finally:
            self._report(Kind.TURN_END)
            self.working = False
            self._redraw()

    def _say(self, text: str) -> None:
        self.transcript.append(f"● {inert(one_line(text))}")
        self._redraw()

    def _report(self, kind: Kind, text: str | None = None) -> None:
        if self._settings.seat and Act.NO_HOOKS not in self.acts:
            background = int(Act.BACKGROUND in self.acts) if kind is Kind.TURN_END else None
            event = Event(kind, time.time(), self._settings.instance, text=text, background=background)
            records.record(self._settings.home, self._settings.seat, event)
