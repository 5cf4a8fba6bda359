"""When each task is due. This is only pacing: it is kept in memory, and losing it costs one early run of each task.

A task runs when what it depends on has changed, not when an event comes, so the autopilot's own events start nothing.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from workboard.workflows.autopilot.actions import ActionKind, Task

_SOONEST = 0.25


@dataclass
class _LastRun:
    trigger: Hashable
    trigger_since: float
    ended: float = math.inf


class Schedule:
    """Times are seconds on one steady clock. With `once`, nothing is repeated unless its trigger has changed."""

    def __init__(self, *, once: bool = False) -> None:
        self._once = once
        self._runs: dict[tuple[ActionKind, str], _LastRun] = {}

    def due_at(self, task: Task) -> float:
        last, cadence = self._runs.get((task.kind, task.slot)), task.cadence
        if last is None:
            return -math.inf
        if last.trigger != cadence.trigger:
            return last.ended + (0 if self._once else cadence.gap.total_seconds())
        if self._once or cadence.period is None:
            return math.inf
        period = cadence.period.total_seconds()
        if cadence.eager:
            period = min(period, max(_SOONEST, (last.ended - last.trigger_since) / 2))
        return last.ended + period

    def started(self, task: Task, now: float) -> None:
        last, trigger = self._runs.get((task.kind, task.slot)), task.cadence.trigger
        since = last.trigger_since if last and last.trigger == trigger else now
        self._runs[task.kind, task.slot] = _LastRun(trigger, since)

    def ended(self, task: Task, now: float) -> None:
        self._runs[task.kind, task.slot].ended = now
