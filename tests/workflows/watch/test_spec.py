import json
import random

from workboard.core.errors import InvalidError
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
