import random
from datetime import UTC, datetime, timedelta

import pytest

from workboard.core.claims import ClaimRecord, ClaimState, Timing, key_digest
from workboard.core.errors import InvalidError
from workboard.core.units import parse_duration

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def timing(ttl, skew):
    return Timing(parse_duration(ttl), parse_duration(skew))


@pytest.mark.parametrize(("ttl", "skew"), [("30s", "0s"), ("30s", "14s"), ("15m", "2m"), ("24h", "1h")])
def test_timing_within_bounds_leaves_room_to_renew_twice_and_to_kill(ttl, skew):
    good = timing(ttl, skew).checked()
    assert good.renew_every * 3 == good.ttl
    assert good.renew_every * 2 < good.kill_after <= good.ttl - timedelta(seconds=5)


@pytest.mark.parametrize(
    ("ttl", "skew", "cause"),
    [("29s", "1s", "from 30s"), ("24h1s", "1s", "to 24h"), ("24h", "1h1s", "to 1h"), ("4m", "2m", "twice the skew")],
)
def test_timing_out_of_bounds_is_refused_with_its_cause(ttl, skew, cause):
    with pytest.raises(InvalidError, match=cause):
        timing(ttl, skew).checked()


def test_record_survives_its_own_format():
    record = ClaimRecord('k\n"é', "box", NOW + timedelta(milliseconds=7), "n", "r")
    assert ClaimRecord.loads(record.dumps()) == record
    assert '"expiresAt": 1893456000007' in record.dumps()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "[" * 50_000,
        '{"holder": "a"}',
        '{"holder": "", "expiresAt": 1}',
        '{"holder": 1, "expiresAt": 1}',
        *(
            f'{{"holder": "a", "expiresAt": {value}}}'
            for value in ('"1"', "true", "NaN", "1e999", "9" * 30, "9" * 9000)
        ),
    ],
    ids=lambda text: text[:40],
)
def test_malformed_record_does_not_parse(text):
    assert ClaimRecord.loads(text) is None


def test_a_damaged_record_is_unreadable_or_can_be_judged_and_written_again():
    chance, readable = random.Random(0), 0
    pieces = [*'{}[]",:-.e09\0\udcff', "null", "true", "NaN", "1e308", "9" * 20, "\\u0000", "\\ud800", ""]
    for _ in range(5000):
        text = ClaimRecord("k", "box", NOW, "n", "r").dumps()
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(pieces) + text[at + chance.randrange(3) :]
        if record := ClaimRecord.loads(text):
            readable += 1
            assert record.state(NOW, timedelta(hours=1)) is not ClaimState.UNREADABLE
            assert ClaimRecord.loads(record.dumps()).holder == record.holder
    assert 100 < readable < 4900


def test_the_last_moment_that_a_record_can_name_is_judged_without_overflow():
    record = ClaimRecord("k", "box", datetime.max.replace(tzinfo=UTC), "n")
    assert ClaimRecord.loads(record.dumps()).state(NOW, timedelta(hours=1)) is ClaimState.IMPLAUSIBLE


@pytest.mark.parametrize(
    ("seconds_left", "standing"),
    [
        (-121, ClaimState.EXPIRED),
        (-120, ClaimState.LIVE),
        (25 * 3600, ClaimState.LIVE),
        (25 * 3600 + 1, ClaimState.IMPLAUSIBLE),
    ],
)
def test_takeover_waits_for_the_skew_and_no_ttl_is_too_long_for_a_legal_runner(seconds_left, standing):
    record = ClaimRecord("k", "box", NOW + timedelta(seconds=seconds_left), "n")
    assert record.state(NOW, timedelta(minutes=2)) is standing


@pytest.mark.parametrize("key", ["", " ", "k" * 1001, "\udcff"])
def test_bad_key_is_refused(key):
    with pytest.raises(InvalidError, match="work key"):
        key_digest(key)
