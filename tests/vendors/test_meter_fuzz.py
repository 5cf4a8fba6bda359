"""Whatever stands in any field of a vendor's record, a meter gives a sound reading or says that it has none."""

import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from tests.support.usage import CAPTURES, ago, codex_event, codex_window, status_line, write_rollout
from workboard.core.budget import Account, Evidence, Reading, judge
from workboard.core.errors import UnavailableError
from workboard.core.roster.vendor import Meter
from workboard.vendors.claude import meter as claude
from workboard.vendors.claude.status_line import record as record_status_line
from workboard.vendors.codex import meter as codex
from workboard.vendors.meter import follow

ODD = [None, True, -1, 0, 1e9, 10**400, float("nan"), float("inf"), "", "\0\ud800", "0001-01-01T00:00+23:00", [1], {}]


def mutations(record, within):
    """The record with each odd value in each field that lies on a path through the keys `within`."""
    for key, value in record.items():
        if key in within:
            inner = mutations(value, within) if isinstance(value, dict) else ()
            yield from (record | {key: changed} for changed in (*ODD, *inner))


def from_codex(folder, record):
    write_rollout(folder, record)
    return codex.read(folder, datetime.now(UTC))


def from_status_line(folder, record):
    record_status_line(folder, "a", record)
    return claude.read(folder, ["a"])


def from_headless_log(folder, record):
    follow(folder, "a", folder / "log")
    (folder / "log").write_text(json.dumps(record))
    return claude.read(folder, ["a"])


CODEX = "timestamp payload info total_token_usage rate_limits primary used_percent window_minutes resets_in_seconds"
WINDOW = {"used_percent": 5, "window_minutes": 300}


@pytest.mark.parametrize(
    ("read", "record", "keys"),
    [
        (from_codex, codex_event(ago(minutes=1), WINDOW | {"resets_in_seconds": 60}), CODEX),
        (from_codex, codex_event(ago(minutes=1), codex_window(5)), "payload rate_limits primary resets_at"),
        (
            from_status_line,
            status_line(5),
            "session_id transcript_path rate_limits five_hour used_percentage resets_at",
        ),
        (
            from_headless_log,
            json.loads((CAPTURES / "stream-json.jsonl").read_text().splitlines()[1]),
            "written_at rate_limit_info rateLimitType unifiedWindows five_hour utilization resetsAt",
        ),
    ],
    ids=["early codex", "codex", "status line", "headless"],
)
def test_no_value_in_any_field_crashes_a_meter(tmp_path, read, record, keys):
    meter, now = Meter(usage_format="codex"), datetime.now(UTC)
    assert read(tmp_path, record)
    for number, odd in enumerate(mutations(record, keys.split())):
        with suppress(UnavailableError):
            sample = read(tmp_path / str(number), odd)[-1]
            left = judge(Account("v"), meter, Evidence([Reading("log", now, sample)]), now).left_percent
            assert left is None or 0 <= left <= 100, odd
