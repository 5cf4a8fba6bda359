"""tmux, addressed by pane id alone: it matches names by prefix, so `seat-1` would find `seat-10`."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workboard.core.errors import UnavailableError
from workboard.core.process import Finished, run
from workboard.core.text import last_lines

_TIMEOUT = 20
_SIZE = ("-x", "120", "-y", "40")
_TAG = "@workboard_seat"
# The title comes last, since it is the one field that a program in the pane can fill with anything.
_FIELDS = (
    "pane_id", _TAG, "pane_pid", "pane_dead", "pane_in_mode", "pane_input_off", "pane_synchronized",
    "window_activity", "session_name", "pane_current_command", "pane_title",
)  # fmt: skip
_FORMAT = "\t".join(f"#{{{name}}}" for name in _FIELDS)
_NO_SERVER = re.compile(r"no server running|No such file or directory|Connection refused|server exited|no current")


class TmuxError(UnavailableError):
    """tmux refused a command: most often the pane, or the whole server, has gone."""


@dataclass(frozen=True)
class Pane:
    id: str
    tag: str
    pid: int
    dead: bool
    in_mode: bool
    input_off: bool
    synchronized: bool
    command: str
    title: str
    session: str = ""
    activity: int = 0  # when its window last had output, in epoch seconds, rounded up


@dataclass(frozen=True)
class Tmux:
    """One tmux server. Without a socket it is the user's own."""

    socket: Path | None = None

    def panes(self) -> dict[str, Pane]:
        """List the tagged panes, by tag. A tag is a pane option, so a split beside the pane doesn't share it."""
        return {pane.tag: pane for pane in self.all_panes() if pane.tag}

    def all_panes(self) -> list[Pane]:
        done = self._try(["list-panes", "-a", "-F", _FORMAT])
        if not done.ok and not _NO_SERVER.search(done.stderr):
            raise TmuxError("tmux", f"tmux can't list its panes: {done.complaint}")
        return [_pane(line) for line in done.stdout.split("\n") if line]

    def capture(self, pane_id: str, *, scrollback: int = 0) -> tuple[Pane, str]:
        """Read the pane and its styled screen, in one call so that they describe the same moment."""
        capture = ["capture-pane", "-p", "-e", "-S", str(-scrollback), "-t", pane_id]
        line, _, screen = self._run(_describe(pane_id), capture).partition("\n")
        return _pane(line), screen

    def last_words(self, pane_id: str) -> str:
        """Read the end of what a pane has shown, scrollback included, on one line."""
        return last_lines(self._run(["capture-pane", "-p", "-J", "-S", "-50", "-t", pane_id]), 6)[-400:]

    def paste(self, pane_id: str, text: str) -> None:
        """Send a bracketed paste: typed keys can answer a dialog, and pasted text can't."""
        buffer = f"workboard-{os.urandom(6).hex()}"
        # Before 3.4, a paste into a dead pane crashes the server, and every seat with it. So tmux itself looks first.
        refuse, paste = "display-message -p dead", f"paste-buffer -p -b {buffer} -t {pane_id}"
        if self._run(
            ["set-buffer", "-b", buffer, "--", text],
            ["if-shell", "-F", "-t", pane_id, "#{pane_dead}", refuse, paste],
            ["delete-buffer", "-b", buffer],
        ):
            raise TmuxError("tmux", f"the program in pane {pane_id} has exited")

    def press_enter(self, pane_id: str) -> None:
        self._run(["send-keys", "-t", pane_id, "Enter"])

    def erase(self, pane_id: str, characters: int) -> None:
        self._run(["send-keys", "-t", pane_id, *["BSpace"] * characters])

    def open(self, name: str, tag: str) -> str:
        """Make a tagged pane, in a session called `name`, that waits for `start`. Returns its id."""
        window = ["-d", "-P", "-F", "#{pane_id}", "-n", name]
        placeholder = ["sleep", "60"]
        if self.socket:
            self.socket.parent.mkdir(0o700, parents=True, exist_ok=True)  # tmux refuses its own folder if it is open
        if self._try(["has-session", "-t", f"={name}"]).ok:
            pane_id = self._run(["new-window", *window, "-t", f"={name}:", *placeholder]).strip()
        else:
            # In the same call, or a user's `destroy-unattached on` would end the session first.
            keep = ["set-option", "-t", f"={name}:", "destroy-unattached", "off"]
            pane_id = self._run(["new-session", *window, "-s", name, *_SIZE, *placeholder], keep).strip()
        if not pane_id:  # tmux 3.3 exits 0 when it can't create its socket
            raise TmuxError("tmux", f"tmux could not start a server on {self.socket or 'its default socket'}")
        option = ["set-option", "-p", "-t", pane_id]
        # A pane that outlives its program shows why the program ended.
        self._run([*option, _TAG, tag], [*option, "remain-on-exit", "on"])
        return pane_id

    def start(self, pane_id: str, argv: Sequence[str]) -> Pane:
        """Run a program in the pane, in place of whatever runs there. No shell reads `argv`."""
        respawn = ["respawn-pane", "-k", "-t", pane_id, "--", *argv]
        return _pane(self._run(respawn, _describe(pane_id)).removesuffix("\n"))

    def disown(self, pane_id: str) -> None:
        option = ["set-option", "-p", "-u", "-t", pane_id]
        self._run([*option, _TAG], [*option, "remain-on-exit"])

    def close(self, pane_id: str) -> None:
        self._run(["kill-pane", "-t", pane_id])

    def start_bare_server(self) -> None:
        """Start a server that reads none of the user's configuration, and stays until `kill_server`."""
        self._run(["-f", os.devnull, "start-server"], ["set-option", "-s", "exit-empty", "off"])

    def kill_server(self) -> None:
        if self.socket is None:
            raise ValueError("the user's own tmux server is not workboard's to end")
        self._try(["kill-server"])

    def _run(self, *commands: Sequence[str]) -> str:
        done = self._try(*commands)
        if not done.ok:
            raise TmuxError("tmux", f"tmux: {done.complaint}")
        return done.stdout

    def _try(self, *commands: Sequence[str]) -> Finished:
        # Without -u, a client in the C locale prints tabs and every glyph as underscores.
        argv = ["tmux", "-u", *(["-S", str(self.socket)] if self.socket else [])]
        for command in commands:
            # tmux ends a command at any word that ends in a semicolon.
            argv += [*(re.sub(r";\Z", r"\\;", word) for word in command), ";"]
        # Any call may start the server, and every later pane would inherit the caller's seat and board from it.
        env = {name: value for name, value in os.environ.items() if not name.startswith("WORKBOARD_")}
        return run(argv[:-1], timeout=_TIMEOUT, env=env)


def _describe(pane_id: str) -> list[str]:
    return ["display-message", "-p", "-t", pane_id, _FORMAT]


def _pane(line: str) -> Pane:
    fields = line.split("\t", len(_FIELDS) - 1)
    pane_id, tag, pid, dead, in_mode, input_off, synchronized, activity, session, command, title = fields
    return Pane(
        id=pane_id,
        tag=tag,
        pid=int(pid or 0),
        dead=dead == "1",
        in_mode=in_mode not in ("", "0"),
        input_off=input_off == "1",
        synchronized=synchronized == "1",
        command=command,
        title=title,
        session=session,
        activity=int(activity) + 1 if activity else 0,
    )
