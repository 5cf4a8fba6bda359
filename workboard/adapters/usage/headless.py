"""The quota of a headless Claude Code, which has no status line, from a log of its `stream-json` output."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from workboard.adapters.usage import fields
from workboard.adapters.usage.responses import last_response
from workboard.adapters.usage.statusline import WINDOWS
from workboard.adapters.usage.tail import newest_first
from workboard.core.quota import Sample, fingerprint

_LOGS_A_SEAT = 16


def follow(home: Path, seat: str, log: Path) -> None:
    """Have the meter read this log of the seat's agent, from now on."""
    folder = _folder(home, seat)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{time.time_ns()}-{log.parent.name}").symlink_to(log)
    for link in sorted(folder.iterdir())[:-_LOGS_A_SEAT]:
        link.unlink(missing_ok=True)


def samples(home: Path, seats: Collection[str]) -> Iterator[Sample]:
    for seat in seats:
        for log in _folder(home, seat).glob("*"):
            with suppress(FileNotFoundError, KeyError, TypeError, AttributeError, ValueError):
                if sample := _latest(log):
                    yield sample


def _latest(log: Path) -> Sample | None:
    lines = newest_first(log, b'"rate_limit_event"')
    event = next((line for line in lines if line.get("type") == "rate_limit_event"), None)
    if event is None:
        return None
    given = event["rate_limit_info"]["unifiedWindows"]
    windows = tuple(
        fields.window(minutes, round(100 * given[key]["utilization"], 2), given[key].get("resetsAt"))
        for key, (_, minutes) in WINDOWS.items()
        if key in given
    )
    # The event is written only when the figures change, so each later response confirms them.
    at = max(fields.moment("written_at", event["written_at"]), fields.moment("timestamp", last_response(log) or 0))
    return Sample(at, windows, fingerprint(at, windows)) if windows else None


def _folder(home: Path, seat: str) -> Path:
    return home / "usage/headless" / f"seat-{seat}"
