"""Quota readings and rests on the board."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from workboard.board.connection import Board, as_jsonb
from workboard.core.budget import Account, Evidence, Reading, Rest
from workboard.core.decoding import convert
from workboard.core.quota import Sample, Window
from workboard.core.rests import Limit
from workboard.core.roster.model import Seat


def record(
    board: Board, account: Account, reader: str, source: str, samples: Sequence[Sample], problem: str | None
) -> None:
    reading = {
        "vendor": account.vendor,
        "account": account.name,
        "reader": reader,
        "source": source,
        "problem": problem,
        "samples": samples,
    }
    board.query("select workboard.record_meter(%s)", (as_jsonb(reading),))


def set_by_hand(board: Board, seat: str | None, account: Account, left_percent: float, term: timedelta) -> None:
    args = {"vendor": account.vendor, "account": account.name, "left_percent": left_percent}
    board.call("set_budget", seat, args | {"term": term.total_seconds()})


def rest(board: Board, actor: str | None, seat: str, limit: Limit, seen_at: datetime | None) -> None:
    board.call("rest", actor, asdict(limit) | {"seat": seat, "seen_at": seen_at})


def end_rest(board: Board, actor: str | None, account: Account) -> bool:
    return bool(board.call("end_rest", actor, {"vendor": account.vendor, "account": account.name})["was_resting"])


def evidence(board: Board, seats: Iterable[Seat]) -> tuple[datetime, defaultdict[Account, Evidence]]:
    """Read the board's time, and what it knows of each account."""
    answer = board.read("meters", None, {})
    readings, history, work = defaultdict(list), defaultdict(list), defaultdict(list)
    for meter in answer["meters"]:
        readings[Account(meter["vendor"], meter["account"])].append(_reading(meter))
    for sample in answer["history"]:
        history[Account(sample["vendor"], sample["account"])].append(_sample(sample))
    accounts = {seat.name: Account.of(seat) for seat in seats}
    for seat in answer["seats"]:
        if seat["seat"] in accounts:
            work[accounts[seat["seat"]]].append(seat)
    rests = {Account(each["vendor"], each["account"]): convert(each, Rest) for each in answer["rests"]}
    found = {
        account: Evidence(
            readings[account],
            history[account],
            on_its_way=sum(seat["on_its_way"] for seat in work[account]),
            worked_at=max((_time(seat["worked_at"]) for seat in work[account] if seat["worked_at"]), default=None),
            rest=rests.get(account),
        )
        for account in {*readings, *work}
    }
    return _time(answer["now"]), defaultdict(Evidence, found)


def _reading(meter: dict[str, Any]) -> Reading:
    sample = _sample(meter) if meter["data_at"] else None
    expires_at = meter["expires_at"] and _time(meter["expires_at"])
    return Reading(meter["source"], _time(meter["read_at"]), sample, meter["problem"], expires_at)


def _sample(stored: dict[str, Any]) -> Sample:
    windows = convert([{"minutes": None} | window for window in stored["windows"]], tuple[Window, ...])
    return Sample(_time(stored["data_at"]), windows, stored.get("fingerprint", ""))


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)
