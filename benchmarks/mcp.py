"""A tool call on the warm MCP server, from request to parsed reply, against the same command."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Figure, fresh_board, medians
from tests.support.mcp_wire import Wire

_ROSTER = '[seats]\noperator = { vendor = "human" }\n'
_SEAT = ("--as", "operator")
_BRIEF = "When the upload in src/upload.py fails, try it three more times. Done when `pytest` passes. " * 11


def run() -> Iterator[Figure]:
    with fresh_board(_ROSTER) as bench:
        task = partial(bench.call, "work-task")
        task("add", "Retry the upload", "--kind", "research", "--body", _BRIEF, "--ready", *_SEAT)
        task("add", "Resume a download", "--kind", "research", "--body", _BRIEF, "--ready", *_SEAT)
        argv = [Path(sys.executable).with_name("workboard"), "mcp", *_SEAT]
        with subprocess.Popen(argv, env=bench.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
            call = Wire(server).ok
            release = partial(call, "release", to="ready")
            seconds = medians(
                {
                    "show": partial(call, "show", id=1),
                    "take": partial(call, "take", ids=[2], no_worktree=True),
                    "work-task show": partial(task, "show", 1, "--json"),
                    "work-task take": partial(task, "take", 2, "--no-worktree", "--json", *_SEAT),
                },
                after={"take": release, "work-task take": release},
            )
        for verb, name in (("show", "show"), ("take", "take without a worktree")):
            tool, command = seconds[verb], seconds[f"work-task {verb}"]
            note = f"{tool * 1000:.1f} ms against {command * 1000:.1f} ms"
            yield Figure(f"{name}, the command / MCP", command / tool, "x", at_least=20, note=note)
