"""Thirty command-line workers empty a board. With WORKBOARD_BENCH_BACKLOG_MD naming its program, so does Backlog.md."""

import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import boards
from benchmarks.harness import Figure, fresh_board
from workboard.api import Draft, Kind, Settings, Workboard

WORKERS, ROWS = 30, 100

_BRIEF = "Count the files in the folder. Done when the count is in a note on this row."


def run() -> Iterator[Figure]:
    with fresh_board(boards.roster(WORKERS)) as bench:
        with Workboard("operator", Settings.from_env(bench.env)) as board:
            for number in range(ROWS):
                board.add(Draft(f"Count folder {number}", _BRIEF, Kind.RESEARCH), ready=True)

        def work(number: int) -> Iterator[str]:
            seat = ("--as", f"seat-{number}", "--json")
            while (taken := bench.answer("work-task", "take", "--next", *seat)).get("code") != "nothing_free":
                yield str(taken["lease"]["rows"][0]) if taken["ok"] else ""
                if not taken["ok"]:
                    return
                bench.call("work-task", "release", "--to", "done", "--evidence", "Counted.", *seat)

        yield from _drain("workboard", work, at_most=0)
    if program := os.environ.get("WORKBOARD_BENCH_BACKLOG_MD"):
        yield from _drain_backlog_md(program)


def _drain(name: str, work: Callable[[int], Iterator[str]], at_most: float | None = None) -> Iterator[Figure]:
    """A worker yields the id of each row that it was told it had, and '' for each take that failed."""
    started = time.perf_counter()
    with ThreadPoolExecutor(WORKERS) as pool:
        takes = Counter(row for rows in pool.map(lambda number: list(work(number)), range(WORKERS)) for row in rows)
    yield Figure(f"{name}: {WORKERS} workers drain {ROWS} rows", time.perf_counter() - started, "s")
    yield Figure(f"{name}: takes that failed", takes.pop("", 0), "", at_most)
    yield Figure(f"{name}: rows taken twice or never", ROWS - list(takes.values()).count(1), "", at_most)


def _drain_backlog_md(program: str) -> Iterator[Figure]:
    """It has no command that claims, so a worker lists what is to do and assigns itself the first."""
    with tempfile.TemporaryDirectory(prefix="workboard-bench-") as folder:

        def backlog(*args: str) -> subprocess.CompletedProcess[str]:
            return subprocess.run(
                [program, *args], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )

        subprocess.run(["git", "init", "--quiet", Path(folder)], check=True)
        backlog("init", "bench", "--defaults", "--integration-mode", "none").check_returncode()
        for number in range(ROWS):
            backlog("task", "create", f"Count folder {number}", "--description", _BRIEF).check_returncode()

        def work(number: int) -> Iterator[str]:
            while to_do := re.findall(
                r"(?i)\btask-\d+", backlog("task", "list", "--status", "To Do", "--plain").stdout
            ):
                failed = backlog(
                    "task", "edit", to_do[0], "--status", "In Progress", "--assignee", f"w{number}"
                ).returncode
                yield "" if failed else to_do[0]
                if not failed:
                    backlog("task", "edit", to_do[0], "--status", "Done")

        yield from _drain("Backlog.md", work)
