"""Recording the quota that Claude Code gives its status line. The hook runs this, so it imports only what that does."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from workboard.core import state
from workboard.core.files import locked, write_whole
from workboard.core.json_objects import lookup, parse_object
from workboard.vendors.program import Table

WINDOWS = {"five_hour": ("5h", 300), "seven_day": ("7d", 10080)}  # each with its name and its minutes
NO_SEAT = ""  # a terminal that is no seat and uses the usual config folder; any other goes by its folder's path
_REMEMBERED = 300

_Limits = dict[str, list[Any]]  # a window's key: [percent used, when it resets]


def record(home: Path, reporter: str, payload: Table, *, now: float | None = None) -> str:
    """Note the figures of one status-line call, and return the line to show.

    They carry no time, and a terminal sends its last ones again whenever it redraws, even after a clear. So a call
    counts as new data only if the figures were never seen before, or its session has had a response since its last.
    """
    limits = _limits(payload)
    with locked(state_path(home).with_suffix(".lock"), wait=2):
        recorded = load(home)
        before = json.dumps(recorded)
        _note(recorded, reporter, payload, limits, now or time.time())
        if (after := json.dumps(recorded)) != before:
            write_whole(state_path(home), after)
    return " · ".join(f"{WINDOWS[key][0]} {max(0, 100 - used):.0f}% left" for key, (used, _) in limits.items())


def state_path(home: Path) -> Path:
    return state.status_line_usage(home, "claude")


def load(home: Path) -> Table:
    """Read each seat's newest figures (`latest`), each session's time on responses (`api_ms`), and those `seen`."""
    try:
        recorded = parse_object(state_path(home).read_bytes())
        return {"latest": dict(recorded["latest"]), "api_ms": dict(recorded["api_ms"]), "seen": list(recorded["seen"])}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"latest": {}, "api_ms": {}, "seen": []}


def _note(recorded: Table, seat: str, payload: Table, limits: _Limits, now: float) -> None:
    session = str(payload.get("session_id"))[:100]
    api_ms = number(lookup(payload, "cost", "total_api_duration_ms")) or 0
    earlier_ms = recorded["api_ms"].get(session)
    if earlier_ms != api_ms:
        recorded["api_ms"].pop(session, None)
        recorded["api_ms"] = dict([*recorded["api_ms"].items(), (session, api_ms)][-_REMEMBERED:])
    if not limits:
        return
    answered = earlier_ms is not None and api_ms > earlier_ms
    # A window drops out of the figures once it resets, which makes the rest no newer.
    unseen = [[key, *limit] for key, limit in limits.items() if [key, *limit] not in recorded["seen"]]
    recorded["seen"] = (recorded["seen"] + unseen)[-_REMEMBERED:]
    if not answered and not unseen:
        return
    # Figures for a window that has reset were given before it did.
    at = now if answered else min([now, *(reset for _, reset in limits.values() if reset)])
    if earlier_ms is None:  # the session may have sat idle for hours before this first call
        if any(_is_behind(limits, known["limits"]) for known in recorded["latest"].values()):
            return
        at = min(at, last_response(Path(str(payload.get("transcript_path")))) or at)
    if at >= recorded["latest"].get(seat, {}).get("at", 0):
        recorded["latest"][seat] = {"at": at, "limits": limits}


def _is_behind(limits: _Limits, known: _Limits) -> bool:
    """Whether these figures are older than the known ones: within one window, use only grows."""
    return any(
        key in known and known[key][1] == reset and known[key][0] > used for key, (used, reset) in limits.items()
    )


def _limits(payload: Table) -> _Limits:
    return {
        key: [used, number(lookup(payload, "rate_limits", key, "resets_at"))]
        for key in WINDOWS
        if (used := number(lookup(payload, "rate_limits", key, "used_percentage"))) is not None
    }


def number(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e10 else None


def last_response(log: Path) -> float | None:
    """Find when the model last answered, in seconds since 1970, by a transcript or by `stream-json` output."""
    from workboard.vendors.meter import newest_first
    from workboard.vendors.transcripts import written_at

    with suppress(OSError, ValueError):
        for line in newest_first(log, b'"assistant"') if log.is_file() else ():
            if line.get("type") == "assistant" and not line.get("error"):  # a failed request is such a line too
                return written_at(line)
    return None
