from datetime import datetime

from workboard.core.units import to_minute, to_second


def test_times_are_shown_in_utc_whatever_their_zone():
    at = datetime.fromisoformat("2030-01-31T01:02:03.9+05:30")
    assert (to_second(at), to_minute(at)) == ("2030-01-30T19:32:03Z", "2030-01-30 19:32Z")
