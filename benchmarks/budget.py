"""The quota meter over large logs, and the governor at rest."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio
from tests.support.usage import codex_event, codex_window, write_rollout

ROSTER = """
[vendors.codex]
usage_dir = "logs"

[seats]
operator = { vendor = "human" }
codex-1 = { vendor = "codex" }
"""
MEGABYTE = 1024**2
IDLE_SECONDS = 30


def run() -> Iterator[Figure]:
    with fresh_board(ROSTER) as bench:
        yield from _meter(bench)
        yield _idle_governor(bench)


def _meter(bench: Bench) -> Iterator[Figure]:
    shapes = {"small": (1, 1), "one log": (1, 1024), "1,024 logs": (1024, 1)}
    for name, (files, megabytes) in shapes.items():
        _write_logs(bench.home / name, files, megabytes)

    def meter(name: str) -> None:
        (bench.home / "logs").unlink(missing_ok=True)
        (bench.home / "logs").symlink_to(name)
        (codex,) = json.loads(bench.call("workboard", "budget", "--json"))["vendors"]
        if codex["left_percent"] != 58:
            raise RuntimeError(f"the meter misread the logs: {codex}")

    times = medians({name: lambda name=name: meter(name) for name in shapes}, rounds=15)
    for name in list(shapes)[1:]:
        yield ratio(f"budget over 1 GB in {name} / over 1 MB", times[name], times["small"], at_most=1.5)


def _write_logs(folder: Path, files: int, megabytes: int) -> None:
    """Each turn is a tool's output and a quota record. Every file is freshly touched, which is the worst case."""
    output = {"type": "response_item", "payload": {"type": "function_call_output", "output": "x" * 15_000}}
    turns = megabytes * MEGABYTE // 15_800
    start = datetime.now(UTC) - timedelta(minutes=20)
    window = codex_window(42)
    for number in range(files):
        times = (start + timedelta(milliseconds=10 * (number * turns + turn)) for turn in range(turns))
        day = f"2026/12/{1 + number * 25 // files:02}"
        for at in times:
            write_rollout(folder, output, codex_event(at, window), name=f"{number:04}", day=day)


def _idle_governor(bench: Bench) -> Figure:
    workboard = Path(sys.executable).with_name("workboard")
    with subprocess.Popen([workboard, "host", "govern"], env=bench.env, stdout=subprocess.PIPE) as governor:
        try:
            governor.stdout.readline()  # it has started
            process = psutil.Process(governor.pid)
            before = sum(process.cpu_times()[:4])
            time.sleep(IDLE_SECONDS)
            used = sum(process.cpu_times()[:4]) - before
        finally:
            governor.terminate()
    note = f"{used * 1000:.0f} ms of CPU in {IDLE_SECONDS} s"
    return Figure("idle governor, share of a core", 100 * used / IDLE_SECONDS, "%", 1, note)
