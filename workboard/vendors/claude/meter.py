"""Claude Code's quota, from what its status line has recorded and from the output of headless runs."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from workboard.core import state
from workboard.core.errors import UnavailableError
from workboard.core.quota import DEFAULT_ACCOUNT, Sample, Window, fingerprint
from workboard.vendors.claude.status_line import NO_SEAT, WINDOWS, last_response, load, number, state_path
from workboard.vendors.meter import MeterRequest, newest_first, parse_time, parse_window
from workboard.vendors.program import Program, Table, home_of


def reporters_of(program: Program, request: MeterRequest) -> set[str]:
    """Name who reports an account's quota: its seats and, for the default account, terminals that are no seat."""
    reporters = set(request.seat_names)
    if request.account.name == DEFAULT_ACCOUNT:
        folder = program.config_folder(request.env)
        reporters.add(str(folder))
        if "HOME" not in request.vendor.env and folder == home_of(request.env) / program.folder_name:
            reporters.add(NO_SEAT)
    return reporters


def read(home: Path, reporters: Collection[str]) -> list[Sample]:
    """Read the latest samples of these seats and terminals, oldest first."""
    try:
        samples = [
            Sample(
                parse_time("at", latest["at"]),
                tuple(_window(key, *limit) for key, limit in latest["limits"].items()),
                fingerprint(latest),
            )
            for reporter, latest in load(home)["latest"].items()
            if reporter in reporters
        ]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UnavailableError("meter", f"{state_path(home)} is damaged ({error}); delete it") from None
    for log in (log for reporter in reporters for log in state.headless_usage(home, reporter).glob("*")):
        with suppress(FileNotFoundError, KeyError, TypeError, AttributeError, ValueError):
            if sample := _headless_sample(log):
                samples.append(sample)
    if not samples:
        raise UnavailableError("meter", "Claude Code has reported no rate limits")
    return sorted(samples, key=lambda sample: sample.data_at)


def _window(key: str, used: object, resets_at: object) -> Window:
    return parse_window({"window_minutes": WINDOWS[key][1], "used_percent": used, "resets_at": resets_at})


def _headless_sample(log: Path) -> Sample | None:
    """Read a log of `stream-json` output, for each window as the last event to name it had it."""
    windows: dict[str, Window] = {}
    at = None
    for event in newest_first(log, b'"rate_limit_event"'):
        if event.get("type") == "rate_limit_event" and (given := _event_windows(event["rate_limit_info"])):
            windows = given | windows
            if at is None:
                # An event without a time is no older than the link, which was made as its run began.
                at = parse_time("written_at", event.get("written_at", log.lstat().st_mtime))
                if "unifiedWindows" in event["rate_limit_info"]:  # written on any change, so a response confirms them
                    at = max(at, parse_time("timestamp", last_response(log) or 0))
        if len(windows) == len(WINDOWS):
            break
    found = tuple(windows[key] for key in WINDOWS if key in windows)
    return Sample(at, found, fingerprint(at, found)) if at else None


def _event_windows(info: Table) -> dict[str, Window]:
    """Read an event's windows. The SDK documents only one, `rateLimitType`; later releases add `unifiedWindows`."""
    named = info | {"utilization": 1} if info.get("status") == "rejected" else info
    given = {info.get("rateLimitType"): named} | (info.get("unifiedWindows") or {})
    return {
        key: _window(key, round(100 * used, 2), given[key].get("resetsAt"))
        for key in WINDOWS
        if (used := number((given.get(key) or {}).get("utilization"))) is not None
    }
