"""State folders for tests of set-up, driven through the installed commands."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from workboard.board.server.private import PrivateServer


@dataclass
class Home:
    path: Path
    variables: dict[str, str] = field(default_factory=dict)
    programs: Path = Path(sys.executable).parent

    @property
    def server(self):
        return PrivateServer(self.path)

    def start(self, program, *args, **options):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("WORKBOARD_", "PYTHONPATH"))}
        env |= {"WORKBOARD_HOME": str(self.path), **self.variables}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.programs / program, *args], env=env, text=True, **pipes, **options)

    def run(self, program, *args, expect=0, **options):
        """Both outputs together, once the exit code has been checked."""
        with self.start(program, *args, **options) as process:
            output = "".join(process.communicate())
        assert process.returncode == expect, output
        return output

    def json(self, program, *args, **options):
        return json.loads(self.run(program, *args, "--json", **options))

    def ask(self, statement):
        with psycopg.connect(self.server.url) as connection:
            return connection.execute(statement).fetchone()[0]

    def take_and_release(self):
        """Carry a row from nothing to done, and return it."""
        seat = ("--as", "operator")
        brief = "Find out why the login test fails on Mondays. Done when the cause is written in a note on this row."
        row = self.json("work-task", "add", "Café login", "--kind", "research", "--body", brief, "--ready", *seat)[
            "row"
        ]
        self.variables["WORKBOARD_INSTANCE"] = "one"
        assert self.json("work-task", "take", str(row["id"]), *seat)["lease"]["rows"] == [row["id"]]
        self.run("work-task", "release", "--to", "done", "--evidence", "a time zone", *seat)
        return self.json("work-task", "show", str(row["id"]))["row"]
