"""The stand-in's terminal: raw keys in, a screen out. Its shape is described in the profile `scripted.toml`."""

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

from workboard.core.settings import Settings
from workboard.workflows.dispatch.scripted.acts import Act
from workboard.workflows.dispatch.scripted.agent import Agent

_BANNER = "● Scripted seat: a stand-in for a coding agent. No model is running."
_INPUT = re.compile(
    r"\x1b\[200~(?P<paste>.*?)\x1b\[201~|\x1b\[(?!200~)[0-9;]*[@-~]|(?!\x1b\[200~)(?P<key>.)", re.DOTALL
)
_FRAME = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description="A stand-in for a coding agent's terminal.")
    parser.add_argument("--model", default="none")
    parser.add_argument("--effort", default="none")
    options = parser.parse_args()
    woken, wake = os.pipe()
    signal.signal(signal.SIGWINCH, lambda *_: os.write(wake, b"."))
    agent = Agent(Settings.from_env(), options.model, options.effort, lambda: os.write(wake, b"."))
    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin)
    print("\x1b[?2004h", end="")  # ask for pastes to be bracketed
    try:
        _serve(agent, woken)
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
        print("\x1b[?2004l")


def _serve(agent: Agent, woken: int) -> None:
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


def _draw(agent: Agent) -> None:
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
