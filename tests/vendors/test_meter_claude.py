import json
from datetime import UTC, datetime

import pytest

from tests.support.usage import CAPTURES, status_line
from workboard.core.errors import UnavailableError
from workboard.vendors.claude.meter import read
from workboard.vendors.claude.status_line import record
from workboard.vendors.meter import follow


def after(home, *calls):
    """The number of the call that the reading is dated by, and its five-hour figure."""
    for number, (seat, payload) in enumerate(calls, start=1):
        record(home, seat, payload, now=number)
    sample = read(home, ["a", "b"])[-1]
    return sample.data_at.timestamp(), sample.windows[0].used_percent


def test_a_real_call_gives_both_windows_and_a_line_to_show(tmp_path):
    payload = json.loads((CAPTURES / "statusline.rate_limits.json").read_text())
    assert record(tmp_path, "a", payload) == "5h 58% left · 7d 39% left"
    (sample,) = read(tmp_path, ["a"])
    assert [(window.name, window.resets_at.timestamp()) for window in sample.windows] == [
        ("5h", 1798174933),
        ("7d", 1798471333),
    ]


def test_a_redraw_is_not_new(tmp_path):
    assert after(tmp_path, ("a", status_line(42)), ("a", status_line(42))) == (1, 42)


@pytest.mark.parametrize("api_ms", [0, 29, 500])
def test_figures_sent_again_after_a_clear_are_not_new(tmp_path, api_ms):
    assert after(tmp_path, ("a", status_line(42)), ("a", status_line(42, session="two", api_ms=api_ms))) == (1, 42)


def test_the_same_figures_after_a_response_are_new(tmp_path):
    assert after(tmp_path, ("a", status_line(42)), ("a", status_line(42, api_ms=90))) == (2, 42)


def test_a_new_terminal_that_gets_the_same_figures_renews_them(tmp_path):
    calls = ("a", status_line(42)), ("b", status_line(session="two")), ("b", status_line(42, session="two"))
    assert after(tmp_path, *calls) == (3, 42)


def test_an_idle_seat_does_not_bring_back_its_old_figure(tmp_path):
    calls = ("a", status_line(42)), ("b", status_line(80, session="two")), ("a", status_line(42))
    assert after(tmp_path, *calls) == (2, 80)


def test_a_lower_figure_from_a_terminal_never_seen_before_is_old(tmp_path):
    assert after(tmp_path, ("a", status_line(80)), ("b", status_line(42, session="two"))) == (1, 80)


def test_a_lower_figure_in_the_next_window_is_new(tmp_path):
    later = status_line(2, session="two", resets_at=4_000_018_000)
    assert after(tmp_path, ("a", status_line(80)), ("b", later)) == (2, 2)


def test_figures_for_a_window_that_has_reset_are_older_than_the_reset(tmp_path):
    record(tmp_path, "a", status_line(42, resets_at=1000), now=90_000)
    assert read(tmp_path, ["a"])[0].data_at.timestamp() == 1000


def test_a_first_call_is_dated_by_its_transcripts_last_response(tmp_path):
    payload = status_line(42) | {"transcript_path": str(CAPTURES / "transcript-usage-line.json")}
    record(tmp_path, "a", payload, now=4e9)
    assert read(tmp_path, ["a"])[0].data_at == datetime(2026, 12, 25, 4, 2, 15, 791000, UTC)


@pytest.mark.parametrize(
    "payload",
    [status_line(), {"rate_limits": {"five_hour": {"used_percentage": "x"}}}, {}, {"rate_limits": [], "cost": 3}],
)
def test_a_call_without_figures_is_not_a_full_quota(tmp_path, payload):
    assert record(tmp_path, "a", payload) == ""
    with pytest.raises(UnavailableError, match="no rate limits"):
        read(tmp_path, ["a"])


def test_a_headless_run_gives_its_last_figures_as_of_its_last_good_response(tmp_path):
    failure = {"type": "assistant", "error": "unknown", "timestamp": "2027-01-01T00:00:00Z"}
    log = tmp_path / "log"
    log.write_text(f"a warning\n{(CAPTURES / 'stream-json.jsonl').read_text()}{json.dumps(failure)}\n")
    follow(tmp_path, "a", log)
    follow(tmp_path, "a", tmp_path / "deleted")
    (sample,) = read(tmp_path, ["a"])
    assert [window.used_percent for window in sample.windows] == [43, 61]
    assert sample.data_at == datetime(2026, 12, 25, 5, 35, 48, 934000, UTC)
    with pytest.raises(UnavailableError):
        read(tmp_path, ["b"])


@pytest.mark.parametrize(
    ("info", "used"),
    [
        ({"status": "rejected"}, [100, 61]),
        ({"status": "allowed_warning", "utilization": 0.9}, [90, 61]),
        ({"status": "allowed"}, [43, 61]),
        ({"status": "rejected", "rateLimitType": "seven_day_opus"}, [43, 61]),
    ],
)
def test_a_headless_event_about_one_window_changes_that_window_alone(tmp_path, info, used):
    event = {"type": "rate_limit_event", "rate_limit_info": {"rateLimitType": "five_hour"} | info}
    log = tmp_path / "log"
    log.write_text(f"{(CAPTURES / 'stream-json.jsonl').read_text()}{json.dumps(event)}\n")
    follow(tmp_path, "a", log)
    assert [window.used_percent for window in read(tmp_path, ["a"])[0].windows] == used
