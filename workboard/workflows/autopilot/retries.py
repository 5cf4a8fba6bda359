"""The rules of retrying: how often, how far apart, and what the operator is told when the tries are used up.

The counts are on the board, so neither a restart nor a takeover resets them.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from workboard.board.autopilot import Alert, AutopilotRecords, Retry, Try
from workboard.core.roster.model import AutopilotPolicy
from workboard.workflows.autopilot.actions import IDLE_FLEET, Action, ActionKind, Effect, Subject

TRIES = 5
STAYED_UP = timedelta(minutes=1)  # an agent or runner that has lasted this long was started successfully

# Each of these costs an agent's turn or a run of the gates.
_FEW_TRIES = {ActionKind.WAKE: 3, ActionKind.REMIND: 3, ActionKind.MERGE: 3}
_LEAST_IDLE_WAIT = timedelta(seconds=5)  # an agent needs a while to start or to end its turn, whatever the interval

_TROUBLES = {
    ActionKind.READ: "{} can't be read",
    ActionKind.LAUNCH: "the agent of {} does not stay up",
    ActionKind.KEEP_RUNNERS: "the runners of {} can't be looked after",
    ActionKind.START_RUNNER: "the runner of {} does not stay up",
    ActionKind.DISPATCH: "{} can't be served by dispatch",
    ActionKind.WAKE: "the holder of {} has not read its answer",
    ActionKind.REMIND: "the holder of {} stays idle, and has not released it",
    ActionKind.RESTART: "the holder of {} can't be restarted",
    ActionKind.RESUME: "the holder of {} can't be resumed after its limit",
    ActionKind.RECONCILE: "{} can't be reconciled",
    ActionKind.MERGE: "{} can't be merged",
    ActionKind.SCHEDULE: "the plan of {} can't be filed",
    ActionKind.ISSUES: "the issues of {} can't be kept up with",
    ActionKind.NOTIFY: "the notify command fails",
}


class Tally(NamedTuple):
    """What to write for an action. It is not `logged` if it changed nothing, or only repeats an outage."""

    logged: list[Action]
    tries: list[Try]
    settled: list[Retry]


class Retries:
    """The board's retries at one moment."""

    def __init__(self, records: AutopilotRecords, policy: AutopilotPolicy) -> None:
        self._now = records.now
        self._policy = policy
        self._all = {(each.action, each.subject): each for each in records.retries}

    def find(self, kind: ActionKind, subject: Subject, *bases: str) -> Retry | None:
        """Find the tries that still count. With `bases`, they must have been made on one of them."""
        retry = self._all.get((kind, subject.name))
        if retry is None or (bases and retry.basis not in bases):
            return None
        if retry.effect == Effect.HOPELESS and retry.row_changed:
            return None
        # A seat that has taken a row since has shown that it works.
        return None if retry.row is None and retry.seat_worked else retry

    def allow(self, retry: Retry | None) -> bool:
        """Whether the next try may be made now."""
        return retry is None or (retry.next_at <= self._now and (retry.effect == Effect.OUTAGE or not _used_up(retry)))

    def alert(self, retry: Retry | None) -> Alert | None:
        """Make the need for tries that are used up, once the last has had its time to work."""
        if not (retry and _used_up(retry)) or (retry.effect == Effect.TRIED and self._now < retry.next_at):
            return None
        trouble = _TROUBLES.get(ActionKind(retry.action), f"{retry.action} fails for {{}}").format(retry.subject)
        tries = "" if retry.effect == Effect.HOPELESS else f", after {retry.count} tries"
        message, about = f"{trouble}{tries}: {retry.error}", (retry.row, retry.seat, retry.repo)
        return Alert(f"{retry.action} {retry.subject}", retry.action, message, _remedy(retry), *about)

    def waiting_until(self) -> datetime | None:
        """When the next back-off ends."""
        return min((each.next_at for each in self._all.values() if each.next_at > self._now), default=None)

    def tally(self, action: Action, bases: Mapping[str, str]) -> Tally:
        """Count an action. `bases` are what the tries at each subject are made on, unless it has its own."""
        kind, subject, effect = action.action, action.subject, action.effect
        usual = bases.get(subject.name, "")
        earlier = self.find(kind, subject, usual, action.basis or usual)
        logged = [action] if action.outcome else []
        if effect is Effect.NONE:
            return Tally(logged, [], [])
        if effect is Effect.SETTLED:
            return Tally(logged, [], list(filter(None, [self._all.get((kind, subject.name))])))
        if effect is Effect.OUTAGE and not self.allow(earlier):  # it was met again on the way to something else
            return Tally([], [], [])
        is_probe = effect is Effect.OUTAGE and earlier is not None and _used_up(earlier)
        return Tally([] if is_probe else logged, [self._next_try(action, action.basis or usual, earlier)], [])

    def _next_try(self, action: Action, basis: str, earlier: Retry | None) -> Try:
        kind, subject, limit = action.action, action.subject, _limit(action.action)
        count = limit if action.effect is Effect.HOPELESS else min((earlier.count if earlier else 0) + 1, limit)
        first = max(self._policy.interval, _LEAST_IDLE_WAIT) if subject == IDLE_FLEET else self._policy.interval
        wait = first * 2 ** (count - 1)
        if action.effect is Effect.TRIED and count == limit:
            wait = first
        if kind in (ActionKind.WAKE, ActionKind.REMIND):
            wait = max(wait, self._policy.nudge_after)
        about = subject.row, subject.seat, subject.repo
        return Try(kind, subject.name, count, action.effect, wait, basis, action.reason, *about)


def _limit(kind: str) -> int:
    return _FEW_TRIES.get(ActionKind(kind), TRIES)


def _used_up(retry: Retry) -> bool:
    return retry.count >= _limit(retry.action)


def _remedy(retry: Retry) -> str:
    """Give the command that moves it on, once the cause is put right."""
    if retry.action in (ActionKind.WAKE, ActionKind.REMIND, ActionKind.RESTART, ActionKind.RESUME):
        return f"work-task release {retry.row} --force --reason TEXT"
    if retry.effect == Effect.HOPELESS:
        return f"workboard dispatch {retry.row} --dry-run"
    if retry.action == ActionKind.LAUNCH:
        return f"workboard seat launch {retry.seat}"
    if retry.action == ActionKind.MERGE and retry.row:
        return f"workboard merge --batch {retry.row}"
    return "workboard autopilot resume"
