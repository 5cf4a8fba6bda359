"""A runner's counters: kept in a file that `workboard health` reads, and sent to OpenTelemetry."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from workboard.adapters import telemetry
from workboard.adapters.host.processes import reference, still_runs
from workboard.core import state
from workboard.core.decoding import decode_files
from workboard.core.files import write_whole
from workboard.core.text import inert

STOPPED_KEPT = 10


class Count(StrEnum):
    WON = "won"
    CONTENDED = "contended"
    UNAVAILABLE = "unavailable"
    FENCED = "fenced"
    LOST = "lost"
    RELEASED = "released"
    COMPLETED = "completed"
    FAILED = "failed"


@dataclass(frozen=True)
class RunnerHealth:
    """A runner's state. `waiting` says why it starts nothing, if it is not for lack of work."""

    id: str
    seat: str
    holder: str
    provider: str
    pid: int
    started_at: datetime
    updated_at: datetime
    running: bool = True
    working_on: tuple[str, ...] = ()
    waiting: str | None = None
    counters: Mapping[str, int] = field(default_factory=lambda: dict.fromkeys(Count, 0))


class HealthCounters:
    """The health of this process's runner. Any thread may change it."""

    def __init__(self, home: Path, health: RunnerHealth, export: Callable[[str, int], None]) -> None:
        self.health = health
        self._path = state.runner_health(home) / f"{health.id}.json"
        self._export = export
        self._lock = threading.Lock()
        self._process = reference(health.pid)
        self._reported = health.counters
        for count in Count:
            self._export(f"workboard.claims.{count}", 0)  # so that a rate can be taken of the first real one
        self._save(health)

    def add(self, count: Count, amount: int = 1) -> None:
        self._export(f"workboard.claims.{count}", amount)
        with self._lock:
            counters = self.health.counters
            self._save(replace(self.health, counters={**counters, count: counters[count] + amount}))

    def set_activity(self, working_on: tuple[str, ...], waiting: str | None) -> None:
        with self._lock:
            self._save(replace(self.health, working_on=working_on, waiting=waiting and inert(waiting)))

    def since_last_report(self) -> str:
        """Describe what has been counted since the last call."""
        earlier, self._reported = self._reported, self.health.counters
        return counts_line({name: total - earlier[name] for name, total in self._reported.items()})

    def _save(self, health: RunnerHealth) -> None:
        self.health = replace(health, updated_at=datetime.now(UTC))
        with suppress(OSError):  # a full disk must not come between a claim and its release
            write_whole(self._path, json.dumps([self._process, asdict(self.health)], default=str))


@contextmanager
def counting(home: Path, health: RunnerHealth, warn: Callable[[str], None]) -> Iterator[HealthCounters]:
    """Start a runner's counters, and forget all but the last few runners that have stopped."""
    for old in [runner for runner in runners(home) if not runner.running][:-STOPPED_KEPT]:
        (state.runner_health(home) / f"{old.id}.json").unlink(missing_ok=True)
    with telemetry.counters(health.id, {"provider": health.provider, "seat": health.seat}, warn) as export:
        yield HealthCounters(home, health, export)


def runners(home: Path) -> list[RunnerHealth]:
    """List this machine's runners, and the last few that have stopped, oldest first."""
    found = []
    for path, (process, health) in decode_files(state.runner_health(home), tuple[str | None, RunnerHealth]).items():
        found.append(replace(health, id=path.stem))
        if not still_runs(health.pid, process):
            found[-1] = replace(found[-1], running=False, working_on=(), waiting=None)
    return sorted(found, key=lambda health: health.started_at)


def counts_line(counters: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {amount}" for name, amount in counters.items() if amount)
