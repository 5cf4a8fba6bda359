"""The terminal of the night's agent: an input box, a transcript and a permission prompt. It has no hooks."""

import os
import re
import textwrap
import time
import tty
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Event, RLock, Thread

from chaos.night import journal

QUESTION = "May I run this?"

SCREEN_RULES = f"""
box_top = '^={{10,}}$'
box_bottom = '^={{10,}}$'
input = '^>\\s?'
entry = '^[*>] '
footer = ['^  (ready|working)$']
busy = ['^  working$']
prompt = ['^{re.escape(QUESTION)}']
"""

_THINKING = 0.5  # seconds before a turn's first command, so that the turn can be seen
_PASTE_BRACKETS = re.compile(r"\x1b\[20[01]~")


class Terminal:
    """A thread reads the keys, so that the turns can have the main thread, which the commands need."""

    def __init__(self, stage: Path, seat: str, first_prompt: str) -> None:
        self.stage = stage
        self.seat = seat
        self.transcript: list[str] = []
        self.draft = first_prompt
        self.turns = 0
        self.lines: SimpleQueue[str] = SimpleQueue()
        self.permitted = Event()
        self.permitted.set()
        self.lock = RLock()
        tty.setraw(0)
        os.write(1, b"\x1b[?2004h")
        self.submit()
        self.draw()
        Thread(target=self.read_keys, daemon=True).start()

    def next_line(self) -> str:
        line = self.lines.get()
        time.sleep(_THINKING)
        return line

    def end_turn(self, words: str) -> None:
        with self.lock:
            self.transcript.append(f"* {words}")
            self.turns -= 1
            self.draw()

    def permit(self) -> None:
        """Show a permission prompt until any key is pressed."""
        with self.lock:
            journal.write(self.stage, "prompt", seat=self.seat)
            self.permitted.clear()
            self.draw()
        self.permitted.wait()

    def read_keys(self) -> None:
        with suppress(OSError):
            while keys := os.read(0, 4096).decode(errors="replace"):
                with self.lock:
                    self.receive(keys)
                    self.draw()
        os._exit(1)  # the terminal has gone

    def receive(self, keys: str) -> None:
        if not self.permitted.is_set():
            journal.write(self.stage, "prompt_answered", seat=self.seat, keys=keys)
            self.permitted.set()
            return
        for key in _PASTE_BRACKETS.sub("", keys):
            if key == "\r":
                self.submit()
            elif key in "\x03\x15":  # Ctrl-C, Ctrl-U
                self.draft = ""
            elif key == "\x7f":
                self.draft = self.draft[:-1]
            elif key.isprintable():
                self.draft += key

    def submit(self) -> None:
        line, self.draft = self.draft.strip(), ""
        if line == "/clear":
            self.transcript.clear()
        elif line:
            self.transcript.append(f"> {line}")
            self.turns += 1
            self.lines.put(line)

    def draw(self) -> None:
        width, height = os.get_terminal_size(1)

        def wrapped(line: str) -> list[str]:
            return textwrap.wrap(line, width - 1, subsequent_indent="  ")

        rows = [row for line in ("* The night's agent.", *self.transcript) for row in wrapped(line)]
        if self.permitted.is_set():
            footer = "  working" if self.turns else "  ready"
            rows += ["", "=" * width, *wrapped(f"> {self.draft}"), "=" * width, footer]
        else:
            rows += ["", "make install", QUESTION, "  1. Yes", "  2. No"]
        os.write(1, ("\x1b[H" + "\r\n".join(f"\x1b[2K{row}" for row in rows[-height:]) + "\x1b[J").encode())
