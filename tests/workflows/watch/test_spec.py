import json
import random

from workboard.core.answers import plain
from workboard.core.decoding import convert
from workboard.core.errors import InvalidError
from workboard.workflows.watch.cursors import Cursor
from workboard.workflows.watch.spec import Spec, parse_events, parse_target

PIECES = [
    "7",
    "007",
    "9" * 30,
    "acme/api",
    "#",
    "#7",
    "/",
    "..",
    "inbox",
    "done",
    "Stall",
    ",",
    " ",
    "\n",
    "\0",
    "٣",
    "\udcff",
]


def test_any_arguments_are_refused_or_reach_a_successor_unchanged():
    chance = random.Random(6)
    accepted = 0
    for _ in range(5000):
        target, events = ("".join(chance.choices(PIECES, k=chance.randint(0, 3))) for _ in range(2))
        try:
            spec = Spec((parse_target(target),), events=parse_events(events or None))
        except InvalidError:
            continue
        accepted += 1
        handed_over = json.loads(json.dumps(spec.to_json()))
        assert Spec.from_json(handed_over) == spec
    assert accepted > 50


def test_what_the_first_release_handed_over_and_stored_reads_the_same():
    handed_over = json.loads("""{
        "targets": ["7", "acme/api#3", "inbox"], "in_flight": false, "events": ["done", "merged", "stall"],
        "workflow": null, "stall": 3600.0, "interval": 0.5, "timeout": null, "auto_rearm": true,
        "notify_cmd": "true"}""")
    stored = json.loads("""{
        "since": "2026-01-02T00:00:00.000000+00:00", "after": 4, "seen": {"comment 1": 1.5}, "artifacts": ["a"],
        "progress_at": "2026-01-02T00:00:00.000000+00:00", "told": {"state": "done 3"}, "members": [3]}""")
    spec = Spec.from_json(handed_over)
    assert spec.to_json() == handed_over
    assert spec.key("a") == "f05ccbaedcd78fd2405372177d407dd2b2e9cb046937f3503663973336845479"
    assert plain(convert(stored, Cursor)) == stored
