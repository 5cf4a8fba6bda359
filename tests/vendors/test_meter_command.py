import json
from datetime import UTC, datetime

import pytest

from tests.support.world import wait_for
from workboard.adapters.host import processes
from workboard.core.errors import UnavailableError
from workboard.core.quota import Window
from workboard.vendors import meter

NOW = datetime(2030, 1, 1, tzinfo=UTC)
AT = "2029-12-31T23:00:00Z"


def read(folder, answer):
    (folder / "work.json").write_text(answer if isinstance(answer, str) else json.dumps(answer))
    return meter.read_command('cat "$WORKBOARD_ACCOUNT.json"', "work", folder, NOW)[0]


def test_one_figure_is_enough(tmp_path):
    sample = read(tmp_path, {"data_at": AT, "left_percent": 40})
    assert (sample.data_at.hour, sample.windows) == (23, (Window(None, 60),))


def test_windows_can_have_a_length_and_a_reset(tmp_path):
    window = {"window_minutes": 1440, "used_percent": 130, "resets_at": NOW.timestamp()}
    assert read(tmp_path, {"data_at": AT, "windows": [window]}).windows == (Window(1440, 100, NOW),)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ("plenty", "JSON is malformed"),
        ("[" * 60_000, "recursion"),
        ({"left_percent": 40}, "missing required field `data_at`"),
        ({"data_at": "2029-12-31T23:00:00", "left_percent": 40}, "with a zone"),
        ({"data_at": "2031-01-01T00:00:00Z", "left_percent": 40}, "in the future"),
        ({"data_at": AT}, "either used_percent or left_percent"),
        ({"data_at": AT, "left_percent": 140}, r"<= 100.0 - at `\$.left_percent`"),
        ({"data_at": AT, "used_percent": True}, r"got `bool` - at `\$.used_percent`"),
        ({"data_at": AT, "windows": []}, r"length >= 1 - at `\$.windows`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_answer_is_refused_with_its_cause(tmp_path, answer, complaint):
    with pytest.raises(UnavailableError, match=complaint):
        read(tmp_path, answer)


def test_a_failing_command_is_no_reading_whatever_it_printed(tmp_path):
    with pytest.raises(UnavailableError, match="token expired"):
        meter.read_command(
            f"""echo '{{"data_at": "{AT}", "left_percent": 9}}'; echo token expired >&2; false""", "", tmp_path, NOW
        )


def test_a_command_that_never_stops_printing_is_ended_with_all_that_it_started(tmp_path):
    with pytest.raises(UnavailableError, match=r"usage_command failed: .* printed over 65,536 bytes"):
        meter.read_command("sleep 300 & echo $! > child; yes", "", tmp_path, NOW)
    wait_for(lambda: processes.find(int((tmp_path / "child").read_text())) is None)
