"""The `budget` gate's verdict: how many more seats an account can start, judged from its readings alone."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, Self

from workboard.core.errors import RefusedError
from workboard.core.quota import DEFAULT_ACCOUNT, Outlook, Sample, outlooks
from workboard.core.roster.model import Seat
from workboard.core.roster.vendor import Meter
from workboard.core.units import format_duration

# After this long without work an account counts as idle, and one seat may again go first.
IDLE_AFTER = timedelta(hours=6)
# A seat's last act on the board can follow its last response by a little.
_REPORT_LAG = timedelta(minutes=2)

PACE = "pace"  # the code of a refusal for pace, which is no gate: it doesn't bind a row that a person names
PACE_LEAD = 20  # the points by which use may run ahead of an even spend
_PACED_WINDOW = timedelta(days=1)  # only longer ones are paced

_MAY_HAVE_MOVED = "seats have been working and the meter has not moved, so its source may have moved"
_SEND_LESS = "Wait for work to finish, send less, or use another vendor."


class BudgetState(StrEnum):
    OK = "ok"
    LOW = "low"
    STALE = "stale"
    UNKNOWN = "unknown"
    RESTING = "resting"


class Account(NamedTuple):
    vendor: str
    name: str = DEFAULT_ACCOUNT

    @classmethod
    def of(cls, seat: Seat) -> Self:
        return cls(seat.vendor, seat.account or DEFAULT_ACCOUNT)

    @property
    def set_command(self) -> str:
        """The command that gives its figure by hand."""
        return f"workboard budget set {self.vendor} PERCENT{_account_flag(self.name)}"

    def __str__(self) -> str:
        return self.vendor if self.name == DEFAULT_ACCOUNT else f"{self.vendor} account {self.name}"


@dataclass(frozen=True)
class Reading:
    """What one source last gave: a sample, or the `problem` that it had. Only a figure set by hand `expires_at`."""

    source: str
    read_at: datetime
    sample: Sample | None = None
    problem: str | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True)
class Rest:
    """The limit that an account rests for. It is `failing` if it keeps coming back, which is a need."""

    reason: str
    until: datetime
    failing: bool = False


@dataclass(frozen=True)
class Evidence:
    """All that is known of one account. `on_its_way` counts its live leases and the sends that await a take."""

    readings: Sequence[Reading] = ()
    history: Sequence[Sample] = ()
    on_its_way: int = 0
    worked_at: datetime | None = None
    rest: Rest | None = None


@dataclass(frozen=True)
class Pace:
    """Why an account starts no new rows of priority 2 to 4, and when that lifts if it is used no further."""

    reason: str
    until: datetime


@dataclass(frozen=True)
class Budget:
    """An account's verdict. `room` is how many more seats may start (None: any), and `hint` how to get more."""

    vendor: str
    account: str
    state: BudgetState
    reason: str
    hint: str = ""
    room: int | None = 0
    left_percent: float | None = None
    reserve_percent: float | None = None
    on_its_way: int = 0
    windows: tuple[Outlook, ...] = ()
    source: str | None = None
    data_at: datetime | None = None
    read_at: datetime | None = None
    pace: Pace | None = None
    rest: Rest | None = None


@dataclass(frozen=True)
class Budgets:
    now: datetime
    vendors: tuple[Budget, ...]

    def of(self, seat: Seat) -> Budget:
        return self._of(Account.of(seat))

    def refusal(self, seats: Sequence[Seat]) -> RefusedError | None:
        """Say why these seats can't all start now, if they can't."""
        for account, count in Counter(Account.of(seat) for seat in seats).items():
            budget = self._of(account)
            if budget.room is not None and count > budget.room:
                shortfall = f"; it has room for {budget.room} of these {count} seats" if budget.room else ""
                return RefusedError("budget", f"{account}: {budget.reason}{shortfall}", budget.hint or _SEND_LESS)
        return None

    def pace_refusal(self, seat: Seat) -> RefusedError | None:
        """Say why the seat should start no row that can wait, if it shouldn't."""
        pace = self.of(seat).pace
        hint = f"Name the row to send it anyway, or set `pace = false` under [vendors.{seat.vendor}]."
        return RefusedError(PACE, f"{Account.of(seat)}: {pace.reason}", hint) if pace else None

    def _of(self, account: Account) -> Budget:
        listed = (budget for budget in self.vendors if (budget.vendor, budget.account) == account)
        return next(listed, None) or _unmetered(account)  # people have no budget


def judge(account: Account, meter: Meter, evidence: Evidence, now: datetime) -> Budget:
    budget, rest = _by_meter(account, meter, evidence, now), evidence.rest
    if rest is None:
        return budget
    reason = f"resting for {format_duration(rest.until - now)} more, after: {rest.reason.rstrip('.')}"
    hint = f"Wait, or if it is over: workboard budget resume {account.vendor}{_account_flag(account.name)}"
    return replace(budget, state=BudgetState.RESTING, reason=reason, hint=hint, room=0, rest=rest)


def _by_meter(account: Account, meter: Meter, evidence: Evidence, now: datetime) -> Budget:
    if meter.unmetered:
        return _unmetered(account)
    budget = Budget(
        *account, BudgetState.UNKNOWN, "", reserve_percent=meter.reserve_percent, on_its_way=evidence.on_its_way
    )
    reading = _best(evidence.readings, now)
    if reading is None or reading.sample is None:
        reason = f"quota unknown: {_problems(evidence) or 'no meter has reported'}"
        return _without_fresh_data(replace(budget, reason=reason), meter, evidence, now)

    forecast = outlooks(reading.sample, () if reading.expires_at else evidence.history, now)
    # An outlook's reset may be only the latest that is possible, which says nothing of when its window opened.
    dated = {window.name for window in reading.sample.windows if window.resets_at}
    windows = tuple(_with_pace(window, meter, now) if window.name in dated else window for window in forecast)
    budget = replace(
        budget,
        left_percent=min((window.left_percent for window in windows if window.left_percent is not None), default=None),
        windows=windows,
        source=reading.source,
        data_at=reading.sample.data_at,
        read_at=reading.read_at,
        pace=_pace(windows, now),
    )
    age = now - reading.sample.data_at
    if reading.expires_at and reading.expires_at <= now:
        reason = f"the figure set by hand expired {format_duration(now - reading.expires_at)} ago"
    elif not reading.expires_at and age > meter.usage_max_age:
        reason = f"the data is {format_duration(age)} old"
    elif budget.left_percent is None:
        reason = "the quota has reset since the last reading"
    else:
        verdict = _with_fresh_data(budget, budget.left_percent, meter, now)
        if not reading.expires_at and _meter_missed_work(verdict, meter, evidence, by=now - _REPORT_LAG):
            return replace(verdict, reason=f"{verdict.reason}; {_MAY_HAVE_MOVED}")
        return verdict
    reason = "; ".join(filter(None, (reason, _problems(evidence))))
    return _without_fresh_data(replace(budget, state=BudgetState.STALE, reason=reason), meter, evidence, now)


def _with_pace(window: Outlook, meter: Meter, now: datetime) -> Outlook:
    """Judge a long window against an even spend down to the reserve. Old data counts, since use only grows."""
    spendable, length = 100 - meter.reserve_percent, timedelta(minutes=window.window_minutes or 0)
    if window.left_percent is None or not (meter.pace and spendable and window.resets_at and length > _PACED_WINDOW):
        return window
    opened = window.resets_at - length
    until = opened + length * min((100 - window.left_percent - PACE_LEAD) / spendable, 1)
    even = spendable * max((now - opened) / length, 0)
    return replace(
        window, even_left_percent=round(100 - even, 2), paced_until=until if until > max(now, opened) else None
    )


def _pace(windows: Sequence[Outlook], now: datetime) -> Pace | None:
    paces = [
        Pace(
            f"paced: {100 - window.left_percent:g}% of its {window.name} window is used, where an even spend is "
            f"{100 - window.even_left_percent:.0f}%, so new rows of priority 2 to 4 wait for "
            f"{format_duration(window.paced_until - now)}",
            window.paced_until,
        )
        for window in windows
        if window.paced_until and window.left_percent is not None and window.even_left_percent is not None
    ]
    return max(paces, key=lambda pace: pace.until, default=None)


def _with_fresh_data(budget: Budget, left: float, meter: Meter, now: datetime) -> Budget:
    reserve = f"the reserve of {meter.reserve_percent:g}%"
    if left < meter.reserve_percent or left == 0:
        reason = f"{left:g}% left, {'under' if left < meter.reserve_percent else 'at'} {reserve}"
        return replace(budget, state=BudgetState.LOW, reason=reason, hint=_wait_for_reset(budget, meter, now))
    reason = f"{left:g}% left over {reserve}"
    if not meter.task_percent:
        return replace(budget, state=BudgetState.OK, reason=reason, room=None)
    # A seat may start while the work ahead of it leaves the reserve whole.
    room = max(0, int((left - meter.reserve_percent) / meter.task_percent) + 1 - budget.on_its_way)
    if budget.on_its_way:
        reason += f", with {budget.on_its_way} on the way at {meter.task_percent:g}% each"
    if not room:
        return replace(budget, state=BudgetState.LOW, reason=reason, hint=_SEND_LESS)
    return replace(budget, state=BudgetState.OK, reason=reason, room=room)


def _without_fresh_data(budget: Budget, meter: Meter, evidence: Evidence, now: datetime) -> Budget:
    """Let nobody start, unless only work can bring a reading and none has failed to: then one seat goes first."""
    if not meter.fed_by_seats:
        return replace(budget, hint=_how_to_fix(budget, meter))
    if any(window.resets_at for window in _spent(budget, meter)):  # old data or not, use only grows until the reset
        reason = f"{budget.reason}, and it was already under the reserve of {meter.reserve_percent:g}%"
        return replace(budget, reason=reason, hint=_wait_for_reset(budget, meter, now))
    if evidence.worked_at and _meter_missed_work(budget, meter, evidence, by=now):
        resets = [window.resets_at for window in budget.windows if window.resets_at]
        refilled_since = any(evidence.worked_at < reset <= now for reset in resets)
        if now - evidence.worked_at < IDLE_AFTER and not refilled_since:
            hint = f"If a seat has only just started, wait for its first reply. {_how_to_fix(budget, meter)}"
            return replace(budget, reason=f"{budget.reason}; {_MAY_HAVE_MOVED}", hint=hint)
    return replace(budget, room=1, hint="Let one seat go first: its work brings a fresh reading.")


def _meter_missed_work(budget: Budget, meter: Meter, evidence: Evidence, *, by: datetime) -> bool:
    if not meter.fed_by_seats or evidence.worked_at is None or evidence.worked_at > by:
        return False
    return budget.data_at is None or evidence.worked_at - budget.data_at > min(_REPORT_LAG, meter.usage_max_age)


def _best(readings: Sequence[Reading], now: datetime) -> Reading | None:
    """Pick the reading with the newest data, whichever machine read it. An expired figure comes last."""
    ranked = [
        (not (reading.expires_at and reading.expires_at <= now), reading.sample.data_at, index)
        for index, reading in enumerate(readings)
        if reading.sample
    ]
    return readings[max(ranked)[-1]] if ranked else None


def _spent(budget: Budget, meter: Meter) -> list[Outlook]:
    left = [(window, window.left_percent) for window in budget.windows if window.left_percent is not None]
    return [window for window, percent in left if percent < meter.reserve_percent or percent == 0]


def _problems(evidence: Evidence) -> str:
    return "; ".join(dict.fromkeys(reading.problem for reading in evidence.readings if reading.problem))


def _wait_for_reset(budget: Budget, meter: Meter, now: datetime) -> str:
    resets = [window.resets_at for window in _spent(budget, meter) if window.resets_at]
    wait = f"Wait {format_duration(max(resets) - now)} for the reset" if resets else "Wait"
    return f"{wait}, or use another vendor."


def _how_to_fix(budget: Budget, meter: Meter) -> str:
    table = f"under [vendors.{budget.vendor}]"
    if meter.usage_command:
        check = f"Check usage_command {table}"
    elif meter.hint:
        check = meter.hint
    elif meter.fed_by_seats:
        check = f"Check that usage_dir {table} is where the seats write their logs"
    else:
        check = f"Put usage_command or `unmetered = true` {table}"
    return f"{check}, or give the figure yourself: {Account(budget.vendor, budget.account).set_command}"


def _account_flag(name: str) -> str:
    return "" if name == DEFAULT_ACCOUNT else f" --account {shlex.quote(name)}"


def _unmetered(account: Account) -> Budget:
    return Budget(*account, BudgetState.OK, "unmetered", room=None)
