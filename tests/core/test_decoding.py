import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import pytest

from workboard.core.answers import plain
from workboard.core.decoding import DecodeError, convert, decode
from workboard.core.rows import State


class Step(NamedTuple):
    state: State
    took: timedelta | None = None
    folder: Path | None = None
    labels: tuple[str, ...] = ()
    kinds: frozenset[State] = frozenset({State.DONE})


@dataclass(frozen=True)
class Job:
    at: datetime
    steps: tuple[Step, ...]
    by_row: Mapping[int, Step | None]
    extra: Mapping[str, object]


def test_what_plain_writes_is_decoded_to_the_same_value():
    step = Step(State.READY, timedelta(seconds=1.5), Path("/a b"), ("x",))
    job = Job(datetime(2026, 1, 2, 3, 4, 5, 6, UTC), (step,), {7: step, 8: None}, {"any": [1, {"thing": None}]})

    assert decode(json.dumps(plain(job)), Job) == job


def test_unknown_keys_are_ignored_and_missing_ones_take_their_defaults():
    assert convert([{"state": "done", "new": 1}], list[Step]) == [Step(State.DONE)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "truncated"),
        (b'{"state": "\xff"}', "(?i)utf-8"),
        ("[" * 100_000, "recursion"),
        ("{}", "missing required field `state`"),
        ('{"state": "lost"}', "'lost'"),
        ('{"state": "done", "folder": 1}', "int"),
        ('{"state": "done", "labels": "x"}', "Expected `array`"),
        ('{"state": "done", "took": 1e300}', "too large"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_data_of_the_wrong_shape_is_refused_with_its_cause(text, cause):
    with pytest.raises(DecodeError, match=cause):
        decode(text, Step)
