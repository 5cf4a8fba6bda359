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
from workboard.core.files import write_whole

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
    """`waiting` says why the runner starts nothing, if it is not for lack of work."""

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
        self._path = _folder(home) / f"{health.id}.json"
        self._export = export
        self._lock = threading.Lock()
        self._process = reference(health.pid)
        self._reported = health.counters
        for count in Count:
            self._export(f"workboard.claims.{count}", 0)  # so that a rate can be taken of the first real one
        self._keep(health)

    def add(self, count: Count, amount: int = 1) -> None:
        self._export(f"workboard.claims.{count}", amount)
        with self._lock:
            counters = self.health.counters
            self._keep(replace(self.health, counters={**counters, count: counters[count] + amount}))

    def note(self, working_on: tuple[str, ...], waiting: str | None) -> None:
        with self._lock:
            self._keep(replace(self.health, working_on=working_on, waiting=waiting))

    def news(self) -> str:
        """What has been counted since the last call."""
        earlier, self._reported = self._reported, self.health.counters
        return counts_line({name: total - earlier[name] for name, total in self._reported.items()})

    def _keep(self, health: RunnerHealth) -> None:
        self.health = replace(health, updated_at=datetime.now(UTC))
        with suppress(OSError):  # a full disk must not come between a claim and its release
            write_whole(self._path, json.dumps([self._process, asdict(self.health)], default=str))


@contextmanager
def tallying(home: Path, health: RunnerHealth, warn: Callable[[str], None]) -> Iterator[HealthCounters]:
    for old in [runner for runner in runners(home) if not runner.running][:-STOPPED_KEPT]:
        (_folder(home) / f"{old.id}.json").unlink(missing_ok=True)
    with telemetry.counters(health.id, {"provider": health.provider, "seat": health.seat}, warn) as export:
        yield HealthCounters(home, health, export)


def runners(home: Path) -> list[RunnerHealth]:
    """This machine's runners, and the last few that have stopped, oldest first."""
    found = []
    for path in _folder(home).glob("*.json"):
        with suppress(OSError, ValueError, TypeError, LookupError):  # removed just now, or not a runner's
            process, fields = json.loads(path.read_text())
            times = {name: datetime.fromisoformat(fields[name]) for name in ("started_at", "updated_at")}
            health = RunnerHealth(**fields | times | {"id": path.stem, "working_on": tuple(fields["working_on"])})
            alive = still_runs(health.pid, process)
            found.append(health if alive else replace(health, running=False, working_on=(), waiting=None))
    return sorted(found, key=lambda health: health.started_at)


def counts_line(counters: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {amount}" for name, amount in counters.items() if amount)


def _folder(home: Path) -> Path:
    return home / "runners"
