"""Setting the stage, and breaking things on it."""

import multiprocessing
import os
import random
import re
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from unittest import mock

import psutil
import psycopg

from benchmarks.harness import Bench, fresh_board
from chaos import check, seat
from tests.support.world import GIT_ENV, make_repository
from workboard.board.server.private import PrivateServer

MAX_UNITS, MAX_REVIEWS = 8, 5

# What to take out of the board, to show that the checker notices: a function, a pattern in it, and what replaces it.
SABOTAGE = {
    "lock": ("workboard.call", r"perform pg_advisory_xact_lock.*?into write_number;", ""),
    "fence": ("workboard_private.seat_lease", "if args ->> 'fence' is not null then", "if false then"),
}


@dataclass(frozen=True)
class Plan:
    seed: int
    seats: int
    operations: int
    faults: int
    seconds: float
    without: str | None = None


@dataclass(frozen=True)
class Result:
    operations: int
    faults: Counter[str]
    findings: check.Findings


def run(plan: Plan) -> Result:
    names = [f"seat-{number}" for number in range(plan.seats)]
    roster = f'[repos.sample]\npath = "sample/clone"\nmax_units = {MAX_UNITS}\nmax_reviews = {MAX_REVIEWS}\n[seats]\n'
    roster += "".join(f'{name} = {{ vendor = "scripted" }}\n' for name in names)
    with fresh_board(roster) as bench:
        with mock.patch.dict(os.environ, GIT_ENV):
            make_repository(bench.home / "sample")
        (bench.home / "journals").mkdir()
        bench.call("work-task", "add", "A row to leave notes on", "--as", names[0])
        if plan.without:
            _sabotage(bench.url, *SABOTAGE[plan.without])
        fleet = _Fleet(bench, names, plan.seed)
        try:
            faults = fleet.endure(plan)
        finally:
            fleet.dismiss()
        fleet.start_server()
        findings = check.check(bench.url, bench.home / "journals", MAX_UNITS, MAX_REVIEWS)
        return Result(fleet.operations, faults, findings)


def _sabotage(url: str, function: str, piece: str, replacement: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        [[source]] = connection.execute("select pg_get_functiondef(%s::regproc)", (function,))
        assert re.search(piece, source, re.DOTALL), f"{function} no longer has: {piece}"
        # Unguarded writers deadlock all the time, and each would otherwise hold the run up for a second.
        connection.execute(f"alter database {connection.info.dbname} set deadlock_timeout = '20ms'")
        connection.execute("set search_path = workboard_private")
        connection.execute(re.sub(piece, replacement, source, count=1, flags=re.DOTALL))


def crash_server(server: PrivateServer) -> None:
    """Kill Postgres. The clients have to bring it back themselves, as after a power cut."""
    with suppress(psutil.Error):
        if postmaster := server.cluster.postmaster():
            postmaster.suspend()
            for process in [*postmaster.children(), postmaster]:
                with suppress(psutil.Error):
                    process.kill()


class _Fleet:
    """Signals go only to the seats' processes and the server, all of which this run started."""

    def __init__(self, bench: Bench, names: list[str], seed: int) -> None:
        self.bench = bench
        self.names = names
        self.seed = seed
        self.random = random.Random(seed)
        self.server = PrivateServer(bench.home)
        self.context = multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload(["chaos.seat"])
        self.gauges = seat.Gauges(*(self.context.RawArray("q", len(names)) for _ in range(3)))
        self.processes: dict[int, BaseProcess] = {}
        self.lives = 0
        self.thaw_at: dict[int, float] = {}

    @property
    def operations(self) -> int:
        return sum(self.gauges.operations)

    def victim(self) -> int:
        """Most seats are waiting for a row, and a fault does more harm to one that holds a lease."""
        weights = [10 if holding else 1 for holding in self.gauges.holding]
        return self.random.choices(range(len(weights)), weights)[0]

    def endure(self, plan: Plan) -> Counter[str]:
        """Spread the faults evenly over the operations, until both are done or the time is up."""
        faults: dict[str, Callable[[int], None]] = {
            "kill a client": self.replace,
            "freeze a client": self.freeze,
            "drop before commit": lambda number: self.signal(number, seat.DROP_BEFORE, group=False),
            "drop after commit": lambda number: self.signal(number, seat.DROP_AFTER, group=False),
            "skew a clock": lambda number: self.signal(number, seat.SKEW, group=False),
            "crash Postgres": lambda _: crash_server(self.server),
            "restart Postgres": lambda _: self.restart_server(),
        }
        deck = [*faults, "kill a client", "kill a client", "freeze a client"]
        schedule = [name for _ in range(plan.faults) for name in self.random.sample(deck, len(deck))][: plan.faults]
        done: Counter[str] = Counter()
        deadline = time.monotonic() + plan.seconds
        for number in range(len(self.names)):
            self.replace(number)
        while (self.operations < plan.operations or schedule) and time.monotonic() < deadline:
            if schedule and self.operations >= plan.operations * (done.total() + 1) / (plan.faults + 1):
                name = schedule.pop(0)
                faults[name](self.victim())
                done[name] += 1
            for number in [number for number, moment in self.thaw_at.items() if moment < time.monotonic()]:
                self.signal(number, signal.SIGCONT)
                del self.thaw_at[number]
            time.sleep(0.02)
        return done

    def signal(self, number: int, which: int, *, group: bool = True) -> None:
        process = self.processes[number]
        while self.gauges.pid[number] != process.pid and process.is_alive():
            time.sleep(0.01)
        if not process.is_alive():
            raise RuntimeError(f"{self.names[number]} died by itself, with exit code {process.exitcode}")
        (os.killpg if group else os.kill)(self.gauges.pid[number], which)

    def replace(self, number: int) -> None:
        if number in self.processes:
            self.signal(number, signal.SIGKILL)
            self.processes[number].join()
        self.lives += 1
        orders = seat.Orders(self.bench.home, self.bench.url, self.names[number], number, f"{self.seed}-{self.lives}")
        self.processes[number] = self.context.Process(target=seat.sit, args=(orders, self.gauges))
        self.processes[number].start()

    def freeze(self, number: int) -> None:
        self.signal(number, signal.SIGSTOP)
        self.thaw_at[number] = time.monotonic() + self.random.uniform(0.5, 6)

    def restart_server(self) -> None:
        self.thaw_all()  # a frozen client may hold the lock under which the server is started
        with self.server.lock():
            self.server.stop()
        self.start_server()

    def start_server(self) -> None:
        with self.server.lock():
            self.server.start()

    def thaw_all(self) -> None:
        while self.thaw_at:
            self.signal(self.thaw_at.popitem()[0], signal.SIGCONT)

    def dismiss(self) -> None:
        for process in self.processes.values():
            if process.is_alive():
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
            process.join()
