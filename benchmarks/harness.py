"""Measuring: a throwaway board, interleaved timings, and figures that carry their targets."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workboard.board.server.private import PrivateServer

_BARE_SCRIPT = "import sys, psycopg; psycopg.connect(sys.argv[1]).execute('select 1').fetchall()"

# A child starts out with its parent's peak, so a small parent has to stand in between.
_PEAK_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    note: str = ""
    at_least: float | None = None

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)


def ratio(name: str, seconds: float, baseline: float, *, at_most: float | None = None) -> Figure:
    return Figure(name, seconds / baseline, "x", at_most, f"{seconds * 1000:.1f} ms against {baseline * 1000:.1f} ms")


def medians(
    cases: Mapping[str, Callable[[], object]],
    *,
    rounds: int = 31,
    after: Mapping[str, Callable[[], object]] | None = None,
) -> dict[str, float]:
    """Each case's median in seconds. `after` names a case's clean-up, which is not timed.

    The cases take turns, so that a busy moment costs them all alike. One round before the first warms the caches.
    """
    names = list(cases)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds + 1):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            start = time.perf_counter()
            cases[name]()
            samples[name].append(time.perf_counter() - start)
            if after and name in after:
                after[name]()
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


@dataclass(frozen=True)
class Bench:
    """A board on a private server of its own, with fsync on, as a user would have it."""

    home: Path
    url: str
    env: Mapping[str, str]

    def call(self, program: str, *args: object, stdin: str = "") -> str:
        """Run `work-task`, `workboard` or `python` from this environment, and return its output."""
        argv = [_installed(program), *map(str, args)]
        done = subprocess.run(argv, env=self.env, cwd=self.home, input=stdin, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{argv} exited {done.returncode}: {done.stderr or done.stdout}")
        return done.stdout

    def answer(self, program: str, *args: object) -> dict[str, Any]:
        """The JSON of a command that may be refused."""
        argv = [_installed(program), *map(str, args)]
        return json.loads(subprocess.run(argv, env=self.env, cwd=self.home, capture_output=True).stdout)

    def bare_script(self) -> None:
        """The floor for any command: start Python, import psycopg, run one query."""
        self.call("python", "-c", _BARE_SCRIPT, self.url)

    def peak_megabytes(self, program: str, *args: object) -> float:
        return int(self.call("python", "-c", _PEAK_SCRIPT, _installed(program), *args)) / 1e6


@contextmanager
def fresh_board(roster: str | None = None) -> Iterator[Bench]:
    """`roster` is the text of the roster file; the starter one by default."""
    with tempfile.TemporaryDirectory(prefix="workboard-bench-") as folder:
        home = Path(folder)
        if roster is not None:
            (home / "roster.toml").write_text(roster)
        env = {name: value for name, value in os.environ.items() if not name.startswith(("WORKBOARD_", "PG"))}
        server = PrivateServer(home)
        bench = Bench(home, server.url, env | {"WORKBOARD_HOME": folder})
        try:
            bench.call("workboard", "init")
            yield bench
        finally:
            server.remove()


def _installed(program: str) -> Path:
    return Path(sys.executable).with_name(program)
