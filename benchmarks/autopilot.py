"""The autopilot: how soon a free row starts, how busy it keeps ten seats, and what it costs while idle."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil
import psycopg

from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio
from workboard.adapters.terminal.tmux import Tmux
from workboard.api import Draft, Kind, Settings, Workboard
from workboard.core.process import until

LONG = True
ROUNDS = 7
SEATS, ROWS, ROW_SECONDS = 10, 100, 20
IDLE_SEATS, IDLE_SECONDS = 30, 60

_BRIEF = "Count the lines of README.md. Done when the number is reported as evidence."
_RELEASE = "work-task release --to done --evidence Counted."
_TIMEOUT = 900


def run() -> Iterator[Figure]:
    yield from _runner_latency()
    yield from _dispatch_latency()
    yield from _throughput()
    yield from _idle_cost()


def _runner_latency() -> Iterator[Figure]:
    with _fleet(_headless(1, f'touch "$WORKBOARD_HOME/started"; {_RELEASE}')) as (bench, _):

        def started_at(row: int) -> float:
            return (bench.home / "started").stat().st_mtime

        yield _latency("from free to a runner's agent starting, against show", bench, started_at)


def _dispatch_latency() -> Iterator[Figure]:
    with _fleet('seat-0 = { vendor = "scripted" }') as (bench, _):

        def opened_at(row: int) -> float:
            return _value(bench, "select extract(epoch from min(at)) from workboard.dispatches where row_id = %s", row)

        yield _latency("from free to its dispatch opening, against show", bench, opened_at)


def _latency(name: str, bench: Bench, began_at: Callable[[int], float]) -> Figure:
    """The first row is not counted, since it waits for its seat to come up."""
    delays = []
    for _ in range(ROUNDS + 1):
        (row,) = _add_rows(bench, 1)
        _await_done(bench)
        freed_at = _value(bench, "select extract(epoch from created_at) from workboard.board where id = %s", row)
        delays.append(began_at(row) - freed_at)
        time.sleep(3)  # for the agent to end its turn
    show = medians({"show": lambda: bench.call("work-task", "show", 1)}, rounds=ROUNDS)["show"]
    return ratio(name, statistics.median(delays[1:]), show, at_most=1)


def _throughput() -> Iterator[Figure]:
    with _fleet(_headless(SEATS, f"sleep {ROW_SECONDS}; {_RELEASE}")) as (bench, _):
        _await(lambda: len(bench.answer("workboard", "health", "--json")["runners"]) == SEATS)
        _add_rows(bench, ROWS)
        _await_done(bench)
        took = _value(bench, "select extract(epoch from max(finished_at) - min(created_at)) from workboard.board")
    name = f"{SEATS} headless seats, {ROWS} rows of {ROW_SECONDS}s, against ideal"
    yield ratio(name, took, ROWS * ROW_SECONDS / SEATS, at_most=1.25)


def _idle_cost() -> Iterator[Figure]:
    seats = "\n".join(f'seat-{number} = {{ vendor = "scripted" }}' for number in range(IDLE_SEATS))
    with _fleet(seats) as (bench, autopilot):
        launched = "select count(distinct seat) from workboard.events where data ->> 'outcome' = 'launched'"
        _await(lambda: _value(bench, launched) == IDLE_SEATS)
        time.sleep(5)
        before = sum(autopilot.cpu_times()[:4])  # its own and its children's, which are the calls of tmux
        time.sleep(IDLE_SECONDS)
        used, memory = sum(autopilot.cpu_times()[:4]) - before, autopilot.memory_info().rss
    yield Figure(f"idle with {IDLE_SEATS} seats: share of a core", 100 * used / IDLE_SECONDS, "%", 2)
    yield Figure(f"idle with {IDLE_SEATS} seats: memory", memory / 1e6, "MB", 100)


def _headless(count: int, command: str) -> str:
    return "\n".join(f"seat-{number} = {{ vendor = 'scripted', run = '{command}' }}" for number in range(count))


@contextmanager
def _fleet(seats: str) -> Iterator[tuple[Bench, psutil.Process]]:
    """A board with these seats and a running autopilot, on the default interval."""
    with fresh_board(f'[seats]\noperator = {{ vendor = "human" }}\n{seats}\n') as board:
        tmux = Tmux(board.home / "tmux")
        bench = replace(board, env={**board.env, "WORKBOARD_TMUX_SOCKET": str(tmux.socket)})
        tmux.start_bare_server()
        argv = [Path(sys.executable).with_name("workboard"), "autopilot", "run"]
        with subprocess.Popen(argv, env=bench.env, stdout=subprocess.DEVNULL) as autopilot:
            try:
                yield bench, psutil.Process(autopilot.pid)
            finally:
                autopilot.terminate()
                autopilot.wait()
                for runner in bench.answer("workboard", "health", "--json")["runners"]:
                    with suppress(psutil.NoSuchProcess):
                        if runner["running"]:
                            psutil.Process(runner["pid"]).terminate()
                tmux.kill_server()


def _add_rows(bench: Bench, count: int) -> list[int]:
    first = int(_value(bench, "select count(*) from workboard.board"))
    with Workboard("operator", Settings.from_env(bench.env)) as board:
        drafts = (Draft(f"Count folder {first + number}", _BRIEF, Kind.RESEARCH) for number in range(count))
        for draft in drafts:
            board.add(draft, ready=True)
    return list(range(first + 1, first + count + 1))


def _await_done(bench: Bench) -> None:
    _await(lambda: not _value(bench, "select count(*) from workboard.board where state <> 'done'"))


def _await(condition: Callable[[], bool]) -> None:
    if not until(condition, _TIMEOUT, pause=1):
        raise RuntimeError("the fleet did not get there")


def _value(bench: Bench, statement: str, *params: object) -> float:
    with psycopg.connect(bench.url, autocommit=True) as connection:
        [[value]] = connection.execute(statement.encode(), params)
    return float(value)
