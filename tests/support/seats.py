"""Scripted seats in a private tmux server, on the test's own board."""

import json
import shlex

from tests.support.jobs import PressureFiles
from tests.support.world import wait_for
from workboard.workflows.seats.terminal import Terminal


class Floor:
    """The machine's memory reads as calm, whatever else runs on it, until a test says otherwise."""

    def __init__(self, world, tmux, monkeypatch):
        self.world = world
        self.tmux = tmux
        monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmux.socket))
        self._pressure = PressureFiles(world.home)
        world.configure(self._pressure.toml)

    def set_memory(self, percent_free):
        self._pressure.set(available=percent_free)

    def run(self, code, *argv):
        result = self.world.workboard(*argv, "--json")
        assert result.code == code, result
        return result.json

    def launch(self, *seats):
        self.run(0, "seat", "launch", *seats)
        for seat in seats:
            self.await_state(seat, "idle")

    def dispatch(self, code, row, *seats, flags=()):
        rows = row if isinstance(row, list) else [row]
        return self.run(code, "dispatch", *rows, *(word for seat in seats for word in ("--to", seat)), *flags)

    def terminal(self, seat):
        return Terminal(self.world.session(), seat)

    def await_state(self, seat, state):
        terminal = self.terminal(seat)
        wait_for(lambda: terminal.look().state == state)

    def act(self, seat, *acts):
        """Make a stand-in misbehave, and wait until it has heard."""
        self.tmux.type(seat, " ".join(["/act", *acts]))
        wait_for(lambda: "/act" in self.tmux.screen(seat))
        self.tmux.type(seat, "", "Enter")
        wait_for(lambda: "/act" not in self.tmux.screen(seat))

    def await_row(self, row, state):
        wait_for(lambda: self.world.row(row)["state"] == state, seconds=200)

    def log(self, *columns):
        found = self.world.sql(f"select {', '.join(columns)} from workboard.dispatches order by id")
        return [tuple(line.values()) for line in found]


class OwnProgram:
    """A shell script that notes where and how it was started, and then does as the test says."""

    def __init__(self, world, keys, seats="xy"):
        self.starts_file, self.script = world.folder / "starts", world.folder / "script"
        self.starts_file.touch()
        self.does("work-task prime")
        body = f'echo "$WORKBOARD_SEAT|$PWD|$*" >> {self.starts_file}; . {self.script}'
        command = json.dumps(shlex.join(["sh", "-c", body, "sh"]))
        world.configure(
            f'[vendors.own]\ncommand = {command}\nprompt_flag = "{{prompt}}"\nunmetered = true\n{keys}',
            seats=dict.fromkeys(seats, 'vendor = "own"'),
        )

    def does(self, script):
        self.script.write_text(script)

    def starts(self):
        return [tuple(line.split("|")) for line in self.starts_file.read_text().splitlines()]


def outcomes(answer):
    return {each["seat"]: (each["outcome"], each["gate"]) for each in answer["seats"]}
