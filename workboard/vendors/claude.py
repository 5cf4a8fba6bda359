"""Claude Code's quota, from what its status line has recorded on this machine and from its headless runs."""

import json
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from workboard.core.errors import UnavailableError
from workboard.core.files import locked, write_whole
from workboard.core.json_objects import parse_object
from workboard.core.quota import Sample, Window, fingerprint
from workboard.vendors import meter
from workboard.vendors.meter import newest_first


def read(home: Path, seats: Collection[str]) -> list[Sample]:
    """The latest samples of these seats, oldest first."""
    try:
        samples = [
            Sample(
                meter.moment("at", latest["at"]),
                tuple(meter.parse_window(WINDOWS[key][1], *limit) for key, limit in latest["limits"].items()),
                fingerprint(latest),
            )
            for seat, latest in load(home)["latest"].items()
            if seat in seats
        ]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UnavailableError("meter", f"{state_path(home)} is damaged ({error}); delete it") from None
    samples += headless_samples(home, seats)
    if not samples:
        raise UnavailableError("meter", "Claude Code has reported no rate limits")
    return sorted(samples, key=lambda sample: sample.data_at)


# Keeping the quota figures that Claude Code hands to its status line.
#
# They carry no time, and a terminal sends its last ones again whenever it redraws, even after a clear. So a call counts
# as new data only if the figures were never seen before, or its session has had a response since its last call.
# This runs on every redraw, and so imports little.


WINDOWS = {"five_hour": ("5h", 300), "seven_day": ("7d", 10080)}
NO_SEAT = ""
_REMEMBERED = 300

Limits = dict[str, list[Any]]  # a window's key: [percent used, when it resets]


def state_path(home: Path) -> Path:
    return home / "usage/claude.json"


def record(home: Path, seat: str | None, payload: dict[str, Any], *, now: float | None = None) -> str:
    """Note one status-line call, and return the line to show."""
    limits = _limits(payload)
    with locked(state_path(home).with_suffix(".lock"), wait=2):
        state = load(home)
        before = json.dumps(state)
        _note(state, seat or NO_SEAT, payload, limits, now or time.time())
        if (after := json.dumps(state)) != before:
            write_whole(state_path(home), after)
    return " · ".join(f"{WINDOWS[key][0]} {max(0, 100 - used):.0f}% left" for key, (used, _) in limits.items())


def load(home: Path) -> dict[str, Any]:
    """`latest` has each seat's newest figures; `api_ms` each session's time spent on responses; `seen` past figures."""
    try:
        state = parse_object(state_path(home).read_bytes())
        return {"latest": dict(state["latest"]), "api_ms": dict(state["api_ms"]), "seen": list(state["seen"])}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"latest": {}, "api_ms": {}, "seen": []}


def _note(state: dict[str, Any], seat: str, payload: dict[str, Any], limits: Limits, now: float) -> None:
    session = str(payload.get("session_id"))[:100]
    api_ms = _number(_table(payload, "cost").get("total_api_duration_ms")) or 0
    earlier_ms = state["api_ms"].get(session)
    if earlier_ms != api_ms:
        state["api_ms"].pop(session, None)
        state["api_ms"] = dict([*state["api_ms"].items(), (session, api_ms)][-_REMEMBERED:])
    if not limits:
        return
    answered = earlier_ms is not None and api_ms > earlier_ms
    # A window drops out of the figures once it resets, which makes the rest no newer.
    unseen = [[key, *limit] for key, limit in limits.items() if [key, *limit] not in state["seen"]]
    state["seen"] = (state["seen"] + unseen)[-_REMEMBERED:]
    if not answered and not unseen:
        return
    # Figures for a window that has reset were given before it did.
    at = now if answered else min([now, *(reset for _, reset in limits.values() if reset)])
    if earlier_ms is None:  # the session may have sat idle for hours before this first call
        if any(_is_behind(limits, known["limits"]) for known in state["latest"].values()):
            return

        at = min(at, last_response(Path(str(payload.get("transcript_path")))) or at)
    if at >= state["latest"].get(seat, {}).get("at", 0):
        state["latest"][seat] = {"at": at, "limits": limits}


def _is_behind(limits: Limits, known: Limits) -> bool:
    """Within one window, use only grows."""
    return any(
        key in known and known[key][1] == reset and known[key][0] > used for key, (used, reset) in limits.items()
    )


def _limits(payload: dict[str, Any]) -> Limits:
    given = {key: _table(_table(payload, "rate_limits"), key) for key in WINDOWS}
    return {
        key: [used, _number(limit.get("resets_at"))]
        for key, limit in given.items()
        if (used := _number(limit.get("used_percentage"))) is not None
    }


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e10 else None


# The quota of a headless Claude Code, which has no status line, from a log of its `stream-json` output.


_LOGS_A_SEAT = 16


def follow(home: Path, seat: str, log: Path) -> None:
    """Have the meter read this log of the seat's agent, from now on."""
    folder = _folder(home, seat)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{time.time_ns()}-{log.parent.name}").symlink_to(log)
    for link in sorted(folder.iterdir())[:-_LOGS_A_SEAT]:
        link.unlink(missing_ok=True)


def headless_samples(home: Path, seats: Collection[str]) -> Iterator[Sample]:
    for seat in seats:
        for log in _folder(home, seat).glob("*"):
            with suppress(FileNotFoundError, KeyError, TypeError, AttributeError, ValueError):
                if sample := _latest(log):
                    yield sample


def _latest(log: Path) -> Sample | None:
    """Each window as the last event to name it had it."""
    events = (line for line in newest_first(log, b'"rate_limit_event"') if line.get("type") == "rate_limit_event")
    windows: dict[str, Window] = {}
    at = None
    for event in events:
        if given := _windows(event["rate_limit_info"]):
            at = at or _dated(event, log)
            windows = given | windows
        if len(windows) == len(WINDOWS):
            break
    found = tuple(windows[key] for key in WINDOWS if key in windows)
    return Sample(at, found, fingerprint(at, found)) if at else None


def _windows(info: dict[str, Any]) -> dict[str, Window]:
    """The SDK documents only the fields about one window, `rateLimitType`. Later releases add `unifiedWindows`."""
    named = info | {"utilization": 1} if info.get("status") == "rejected" else info
    given = {info.get("rateLimitType"): named} | (info.get("unifiedWindows") or {})
    return {
        key: meter.parse_window(
            minutes, round(100 * meter.number("utilization", used, 100), 2), given[key].get("resetsAt")
        )
        for key, (_, minutes) in WINDOWS.items()
        if (used := (given.get(key) or {}).get("utilization")) is not None
    }


def _dated(event: dict[str, Any], log: Path) -> datetime:
    # An event without a time is no older than the link, which was made as its run began.
    at = meter.moment("written_at", event.get("written_at", log.lstat().st_mtime))
    if "unifiedWindows" not in event["rate_limit_info"]:
        return at
    # These are written whenever they change, so each later response confirms them.
    return max(at, meter.moment("timestamp", last_response(log) or 0))


def _folder(home: Path, seat: str) -> Path:
    return home / "usage/headless" / f"seat-{seat}"


# When Claude Code last had an answer from its model, by a transcript or by its `stream-json` output.


def last_response(log: Path) -> float | None:
    """In seconds since 1970. Claude Code writes a failed request as a message of the assistant too, with an `error`."""
    try:
        if log.is_file():
            for line in newest_first(log, b'"assistant"'):
                if line.get("type") == "assistant" and not line.get("error"):
                    return datetime.fromisoformat(line["timestamp"]).timestamp()
    except (OSError, KeyError, TypeError, ValueError):
        pass
    return None
