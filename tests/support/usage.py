"""Codex's logs and Claude Code's status-line input: captured records, with the figures that a test wants."""

import itertools
import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

CAPTURES = Path(__file__).parents[1] / "data/usage"
WEEK = 10080
_tokens = itertools.count(1230)


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def ahead(**span):
    return datetime.now(UTC) + timedelta(**span)


def codex_window(used, minutes=300, resets_at=None):
    resets_at = resets_at or ahead(minutes=minutes / 2)
    return {"used_percent": used, "window_minutes": minutes, "resets_at": int(resets_at.timestamp())}


def codex_event(at, primary, secondary=None, **limits):
    """The record of a new response."""
    record = json.loads((CAPTURES / "rollout-token_count.jsonl").read_text().splitlines()[0])
    record["payload"]["info"]["total_token_usage"]["total_tokens"] = next(_tokens)
    record["payload"]["rate_limits"] |= {"primary": primary, "secondary": secondary, **limits}
    return repeated(record, at)


def repeated(record, at):
    return record | {"timestamp": at.isoformat(timespec="milliseconds").replace("+00:00", "Z")}


def write_rollout(folder, *records, name="a", day="2026/12/25", tail="", modified=None):
    path = folder / day / f"rollout-{day.replace('/', '-')}T00-00-00-{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write("".join(json.dumps(record) + "\n" for record in records) + tail)
    if modified:
        os.utime(path, (modified.timestamp(), modified.timestamp()))
    return path


def status_line(used=None, *, session="one", api_ms=29, resets_at=4_000_000_000):
    """With no figure, the call that comes before a terminal's first response."""
    name = "statusline.json" if used is None else "statusline.rate_limits.json"
    payload = json.loads((CAPTURES / name).read_text()) | {"session_id": session, "transcript_path": "/nonexistent"}
    if used is not None:
        payload["cost"]["total_api_duration_ms"] = api_ms
        payload["rate_limits"]["five_hour"] = {"used_percentage": used, "resets_at": resets_at}
        payload["rate_limits"]["seven_day"] = {"used_percentage": 1, "resets_at": 4_000_000_000}
    return payload
