"""What a seed decides: the rows, what goes wrong with each, and the order in which things are killed."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

REPOS = ("api", "web")

_UNLUCKY = 0.35  # the share of rows with a mishap, once each mishap has had a row
_DEPENDENT = 0.3
_NEAR = 20  # how far back a dependency reaches


class Mishap(StrEnum):
    """What happens to a row, once unless it says otherwise. The row's brief names it."""

    CRASH = "crash"  # the agent dies over uncommitted files, and leaves a command running
    HANG = "hang"
    FORGET = "forget"  # it ends its turn without releasing
    ASK = "ask"
    LIMIT = "limit"  # it hits a quota wall over uncommitted files
    PROMPT = "prompt"
    RED = "red"  # the change fails the repository's gate
    CONFLICT = "conflict"
    SLOPPY = "sloppy"  # the reviewer asks for changes
    REVIEWER_CRASH = "reviewer_crash"
    GUARDED = "guarded"  # the change touches a path that needs a person's approval
    HOPELESS = "hopeless"  # the reviewer asks for changes every time
    GIVE_UP = "give_up"  # every agent hands it back


class Fault(StrEnum):
    AUTOPILOT = "autopilot"
    TMUX = "tmux"
    POSTGRES = "postgres"


NEVER_DONE = (Mishap.HOPELESS, Mishap.GIVE_UP)


@dataclass(frozen=True)
class ScriptedRow:
    """`after` are places in the script. `needs` is the kind of seat that it must go to, if it matters."""

    repo: str
    priority: int
    mishap: Mishap | None
    after: tuple[int, ...]
    needs: str | None
    finishes: bool


def rows(seed: int, count: int, mishaps: Sequence[Mishap]) -> list[ScriptedRow]:
    """Give each mishap a row, if there are enough. The last row waits for one that is never done, if there is one."""
    chance = random.Random(seed)
    dealt: list[Mishap | None] = [*mishaps, None][:count]
    dealt += [chance.choice(mishaps) if chance.random() < _UNLUCKY else None for _ in range(count - len(dealt) - 1)]
    chance.shuffle(dealt)
    headless = dealt.index(None) if None in dealt else None

    script: list[ScriptedRow] = []
    for place, mishap in enumerate(dealt):
        earlier = [other for other in range(max(0, place - _NEAR), place) if script[other].finishes]
        after = chance.sample(earlier, min(len(earlier), chance.choice([1, 1, 2])))
        needs = "terminal" if mishap in (Mishap.PROMPT, Mishap.HANG) else "headless" if place == headless else None
        waits = tuple(after) if chance.random() < _DEPENDENT else ()
        script.append(
            ScriptedRow(REPOS[place % 2], chance.randint(1, 3), mishap, waits, needs, mishap not in NEVER_DONE)
        )
    if len(script) < count:
        stuck = tuple(place for place, row in enumerate(script) if not row.finishes)[:1]
        script.append(ScriptedRow(REPOS[0], 2, None, stuck, None, finishes=not stuck))
    return script


def faults(seed: int, count: int) -> list[Fault]:
    chance = random.Random(seed)
    return [fault for _ in range(count) for fault in chance.sample(list(Fault), len(Fault))][:count]
