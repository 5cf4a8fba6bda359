import json
import shutil
from datetime import UTC, datetime

import pytest

from tests.support.usage import CAPTURES, WEEK, ago, ahead, codex_event, codex_window, repeated, write_rollout
from workboard.core.errors import UnavailableError
from workboard.vendors.codex import meter as codex


def latest(folder):
    return codex.read(folder, datetime.now(UTC))[-1]


def used(folder):
    return [window.used_percent for window in latest(folder).windows]


def test_a_real_log_is_dated_by_its_last_record(tmp_path):
    shutil.copy(CAPTURES / "rollout-token_count.jsonl", tmp_path)
    sample = codex.read(tmp_path, datetime(2027, 1, 1, tzinfo=UTC))[-1]
    assert sample.data_at == datetime(2026, 12, 25, 4, 8, 39, 463000, UTC)
    assert [(window.name, window.used_percent) for window in sample.windows] == [("5h", 100), ("7d", 61)]


def test_a_window_is_known_by_its_length_and_not_its_position(tmp_path):
    write_rollout(tmp_path, codex_event(ago(minutes=1), codex_window(30, WEEK), None))
    assert [window.name for window in latest(tmp_path).windows] == ["7d"]


def test_touching_repeating_and_a_torn_line_make_nothing_newer(tmp_path):
    old = codex_event(ago(days=3), codex_window(9, WEEK))
    torn = json.dumps(codex_event(ago(seconds=1), codex_window(1)))[:-40]
    write_rollout(tmp_path, old, *(repeated(old, ago(minutes=n)) for n in (60, 30, 1)), tail=torn)
    assert latest(tmp_path).data_at < ago(days=2)
    assert used(tmp_path) == [9]


def test_a_record_that_a_forked_session_copies_is_not_new(tmp_path):
    old = codex_event(ago(days=3), codex_window(9, WEEK))
    write_rollout(tmp_path, old, modified=ago(days=3))
    write_rollout(tmp_path, repeated(old, ago(minutes=1)), name="fork")
    assert latest(tmp_path).data_at < ago(days=2)


def test_a_new_response_with_the_same_figure_is_new(tmp_path):
    window = codex_window(9, WEEK)
    write_rollout(tmp_path, codex_event(ago(hours=3), window), codex_event(ago(minutes=1), window))
    assert latest(tmp_path).data_at > ago(minutes=30)


def test_of_two_records_with_one_time_the_later_line_counts(tmp_path):
    at = ago(minutes=1)
    write_rollout(tmp_path, codex_event(at, codex_window(9)), codex_event(at, codex_window(10)))
    assert used(tmp_path) == [10]


def test_a_resumed_session_in_an_old_folder_is_found_behind_touched_files(tmp_path):
    resumed = codex_event(ago(minutes=5), codex_window(70))
    write_rollout(tmp_path, resumed, day="2025/01/01", modified=ago(minutes=5))
    for name in range(20):
        write_rollout(tmp_path, codex_event(ago(days=1), codex_window(9)), name=name)
    assert used(tmp_path) == [70]


def test_archiving_the_last_session_does_not_bring_back_an_older_figure(tmp_path):
    write_rollout(tmp_path / "sessions", codex_event(ago(minutes=40), codex_window(9)))
    write_rollout(tmp_path / "archived_sessions", codex_event(ago(minutes=5), codex_window(95)))
    assert used(tmp_path / "sessions") == [95]


def test_the_last_session_is_found_when_a_copy_has_touched_every_file(tmp_path):
    write_rollout(tmp_path, codex_event(ago(minutes=5), codex_window(70)), modified=ago(minutes=4))
    for name in range(codex.MAX_FILES + 1):
        write_rollout(tmp_path, codex_event(ago(days=1), codex_window(9)), name=name, day="2025/01/01")
    assert used(tmp_path) == [70]


@pytest.mark.parametrize(
    "noise",
    [
        codex_event(ago(seconds=1), codex_window(0), limit_id="codex_bengalfox"),
        codex_event(ago(seconds=1), None, None),
        codex_event(ago(seconds=1), codex_window(float("nan"))),
        codex_event(ago(seconds=1), codex_window(-5)),
        codex_event(ago(seconds=1), codex_window("12")),
        codex_event(ahead(days=400), codex_window(0)),
        {"payload": {"type": "token_count", "rate_limits": None}},
        {"payload": {"type": "function_call_output", "output": '"token_count" ' * 200_000}},
        ["token_count"],
    ],
    ids=["other limit", "no windows", "nan", "negative", "text", "future", "null", "huge output", "no object"],
)
def test_a_record_that_is_no_reading_does_not_hide_the_one_before(tmp_path, noise):
    write_rollout(tmp_path, codex_event(ago(minutes=5), codex_window(70)), noise)
    assert used(tmp_path) == [70]


def test_only_the_end_of_a_huge_log_is_read(tmp_path):
    path = write_rollout(tmp_path)
    with path.open("wb") as file:
        file.truncate(64 * 1024**3)  # sparse, and far too much to read within the test's time limit
    write_rollout(tmp_path, {}, codex_event(ago(minutes=1), codex_window(70)))
    assert used(tmp_path) == [70]
    path.unlink()


def test_a_folder_without_readings_is_named(tmp_path):
    with pytest.raises(UnavailableError, match=str(tmp_path)):
        latest(tmp_path)
