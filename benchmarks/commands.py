"""The commands that agents call all day, against a bare psycopg script and against themselves on a large board."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from benchmarks import boards
from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio

SMALL, LARGE, SEATS = 3_000, 100_000, 30

AS_A_SEAT = ("--as", "seat-0")
_COMMANDS = {"ls": ("ls",), "show": ("show", 1503), "take --no-worktree": ("take", 1503, "--no-worktree", *AS_A_SEAT)}


def run() -> Iterator[Figure]:
    with fresh_board(boards.roster(SEATS)) as small, fresh_board(boards.roster(SEATS)) as large:
        boards.fill(small.url, SMALL, seats=SEATS)
        boards.fill(large.url, LARGE, seats=SEATS)
        seconds = time_commands({"small": small, "large": large}, _COMMANDS)
        for name, args in _COMMANDS.items():
            on_small, on_large = seconds[f"{name} small"], seconds[f"{name} large"]
            yield ratio(f"{name}, {SMALL:,} rows / bare script", on_small, seconds["bare"], at_most=1.3)
            yield ratio(f"{name}, {LARGE:,} rows / {SMALL:,} rows", on_large, on_small, at_most=1.15)
            yield Figure(f"{name}, peak memory", small.peak_megabytes("work-task", *args), "MB", at_most=60)


def time_commands(benches: Mapping[str, Bench], commands: Mapping[str, tuple[object, ...]]) -> dict[str, float]:
    """Medians under the keys "COMMAND BENCH", and "bare". What a take took is given back, untimed."""
    cases: dict[str, Callable[[], object]] = {"bare": next(iter(benches.values())).bare_script}
    after: dict[str, Callable[[], object]] = {}
    for size, bench in benches.items():
        for name, args in commands.items():
            cases[f"{name} {size}"] = partial(bench.call, "work-task", *args)
            if args[0] == "take":
                after[f"{name} {size}"] = partial(bench.call, "work-task", "release", "--to", "ready", *AS_A_SEAT)
    return medians(cases, after=after)
