"""A real agent program in a seat of a real board, worked by the operator's commands and the mock model."""

import json
import re
import shlex
import time
from contextlib import contextmanager

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.rig import open_rig
from tests.support.world import GIT_ENV, World, run_in_process
from workboard.core.files import write_whole
from workboard.vendors.program import programs
from workboard.workflows.demo.stage import ANY_HOST

SEAT = "agent"
PATIENCE = 90

# The operator's own permissions: these programs run unasked, and any other brings up a prompt.
ALLOWED = ("work-task", "git", "echo")
# Copilot CLI keeps its own rules by folder, and a hook holds in all of them.
APPROVE = f"""grep -qE '"({"|".join(ALLOWED)}) |"workboard[-/]' && echo '{{"behavior":"allow"}}' || true"""
PERMISSIONS = {
    ".copilot/hooks/allowed.json": json.dumps(
        {"version": 1, "hooks": {"permissionRequest": [{"type": "command", "bash": APPROVE}]}}
    ),
    ".claude/settings.json": json.dumps(
        {"permissions": {"allow": ["mcp__workboard", *(f"Bash({name}:*)" for name in ALLOWED)]}}
    ),
    ".gemini/policies/allowed.toml": (
        f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = {json.dumps(ALLOWED)}\n'
        'decision = "allow"\npriority = 100\n'
        '[[rule]]\nmcpName = "workboard"\ntoolName = "*"\ndecision = "allow"\npriority = 100\n'
    ),
}
PROFILES = """
[vendors]
claude.command = "claude --permission-mode manual"
copilot.unmetered = true
gemini.unmetered = true
opencode.unmetered = true
grok.unmetered = true
"""


class Pane:
    """What a person at the terminal can do."""

    def __init__(self, rig, pane):
        self.rig = rig
        self.id = pane

    def screen(self):
        return self.rig.tmux("capture-pane", "-p", "-t", self.id)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline, f"{self.screen().rstrip()}\n{self.rig.model.results()}"
            time.sleep(0.2)
        return found

    def press(self, key):
        self.rig.tmux("send-keys", "-t", self.id, key)
        time.sleep(0.5)

    def choose(self, option, *, until):
        """Pick from a dialog. Each key is repeated until it shows, since one that has just opened drops keys."""
        selected = re.compile(rf"[❯›●] +(\d\. )?{option}")
        self.until(lambda: re.search(option, self.screen()))
        self.until(lambda: selected.search(self.screen()) or self.press("Down"))
        self.until(lambda: until() or self.press("Enter"))

    def press_until(self, key, condition):
        """Press again only after a long wait, since two in quick succession may mean something else."""
        again_at = 0

        def holds():
            nonlocal again_at
            if not (held := condition()) and time.monotonic() > again_at:
                self.press(key)
                again_at = time.monotonic() + 20
            return held

        self.until(holds)

    def say(self, line):
        self.rig.tmux("set-buffer", line, ";", "paste-buffer", "-p", "-d", "-t", self.id)
        self.until(lambda: line in self.screen())
        time.sleep(0.3)  # an Enter that follows at once counts as part of the paste
        self.press("Enter")

    def run(self, *commands):
        """Have the model run each command as a tool call of its own, and return what it was shown for each."""
        cue = f"Errand {time.monotonic_ns()}."
        self.rig.model.on(cue, *commands)
        self.tell_model(cue)
        return self.results(cue, len(commands))

    def tell_model(self, line):
        """Say it until the model has it. A busy agent reads the paste late, and takes the Enter for part of it."""

        def heard():
            return any(turn.mentions(line) for turn in self.rig.model.turns())

        self.say(line)
        again_at = time.monotonic() + 20
        self.until(lambda: heard() or time.monotonic() > again_at)
        self.until(lambda: heard() or self.press("Enter"))

    def results(self, cue, count):
        return self.until(lambda: len(results := self.rig.model.results(after=cue)) >= count and results)


class RealSeat:
    def __init__(self, rig, world, vendor, name=SEAT):
        self.rig, self.world, self.vendor, self.name = rig, world, vendor, name
        self.model = rig.model
        self.pane = None

    def workboard(self, *argv, code=0):
        return self._answer(self._run(*argv), code)

    def dispatch(self, row, *flags, code=0):
        return self._answer(self._dispatch(row, *flags, patient=code == 0), code)

    def launch_row(self, row):
        """Dispatch by launch. On a loaded machine the receipt can come after the sender has stopped waiting."""
        done = self._dispatch(row, patient=True)
        self.pane = Pane(self.rig, self.workboard("seat", "status", self.name)["seats"][0]["pane"])
        return self._answer(done, 75 if '"unknown"' in done.stdout else 0)["seats"][0]

    def _dispatch(self, row, *flags, patient):
        """An agent can redraw or spin well after its turn. The gate then stops the send, with no key pressed."""
        deadline = time.monotonic() + PATIENCE
        while True:
            done = self._run("dispatch", row, "--to", self.name, *flags)
            sends = json.loads(done.stdout).get("seats", [])
            was_busy = any(
                each["gate"] == "screen" and "busy: " in each["detail"] and not each["clear"] for each in sends
            )
            if not (patient and was_busy) or time.monotonic() > deadline:
                return done

    def _run(self, *argv):
        return self.rig.run("workboard", *argv, "--as", "operator", "--json")

    def _answer(self, done, code):
        assert done.returncode == code, f"{done.stdout}{done.stderr}\n{self.pane and self.pane.screen()}"
        return json.loads(done.stdout)

    def launch(self):
        """Set up and launch. `setup` leaves the program nothing to ask."""
        if self.vendor in programs():
            self.workboard("setup", self.vendor)
        self.pane = Pane(self.rig, self.workboard("seat", "launch", self.name)["seats"][0]["pane"])
        self.await_state("idle")

    def state(self):
        """Read in this process: a new one for each poll would take a core from the agent."""
        result = run_in_process("workboard", ["seat", "status", self.name, "--as", "operator", "--json"], self.rig.env)
        assert result.code == 0, result
        return result.json["seats"][0]["state"]

    def await_state(self, state):
        self.pane.until(lambda: self.state() == state)

    def start_by_hand(self):
        """A second agent under the same seat name, with no token from the launcher."""
        argv = self.world.session().roster.vendor(self.vendor).launch_argv(None, None)
        env = self.rig.env | {"WORKBOARD_SEAT": self.name}
        command = shlex.join(["env", *(f"{name}={value}" for name, value in env.items()), *argv])
        where = ["-c", self.world.home / "worktrees", "-x", 120, "-y", 40]
        pane = Pane(self.rig, self.rig.tmux("new-session", "-d", "-P", "-F", "#{pane_id}", *where, command).strip())
        capture = self.rig.folder / "capture"

        def is_idle():
            capture.write_text(self.rig.tmux("capture-pane", "-p", "-e", "-t", pane.id))
            return self.world.workboard("seat", "classify", capture, "--vendor", self.vendor).out.startswith("idle")

        pane.until(is_idle)
        return pane


@contextmanager
def real_seat(vendor, board_url, monkeypatch, keys="", *, by_keys=False):
    """A seat that is not launched yet. `keys` are further roster keys for it, each after a comma."""
    with real_board([vendor], board_url, monkeypatch) as (rig, world):
        world.configure(f'{vendor}.deliver = "keys"' if by_keys else "", seats={SEAT: f'vendor = "{vendor}"{keys}'})
        yield RealSeat(rig, world, vendor)


@contextmanager
def real_board(vendors, board_url, monkeypatch, permissions=PERMISSIONS):
    """A rig with these vendors' programs, and a world that they can reach."""
    if not conninfo_to_dict(board_url).get("host", "/").startswith("/"):
        pytest.skip("only a board on a Unix socket can be reached from the agents' network namespace")
    with open_rig(*vendors) as rig:
        (rig.folder / "board").mkdir()
        with World(board_url, rig.folder / "board", monkeypatch) as world:
            world.configure(ANY_HOST + PROFILES)
            rig.env |= world.env | GIT_ENV
            for name, text in permissions.items():
                write_whole(rig.home / name, text)
            yield rig, world
