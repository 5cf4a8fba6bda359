from datetime import timedelta

import pytest

from workboard.core.errors import InvalidError
from workboard.core.units import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("15M", 900), ("1h 30m", 5400), ("1.5h", 5400), ("250ms", 0.25)]
)
def test_durations_are_read_as_people_write_them(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "5", "h", "-1s", "1e9s", "9" * 400 + "d", "2 hours"])
def test_anything_else_is_refused(text):
    with pytest.raises(InvalidError):
        parse_duration(text)


@pytest.mark.parametrize(("seconds", "text"), [(-3, "0s"), (59, "59s"), (90, "1m30s"), (4379, "1h12m"), (86400, "1d")])
def test_a_duration_is_shown_in_its_two_largest_units(seconds, text):
    assert format_duration(timedelta(seconds=seconds)) == text
