"""How both runs print their figures."""

from collections import Counter
from collections.abc import Mapping, Sequence


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def print_violations(violations: Mapping[str, Sequence[str]]) -> None:
    for promise, cases in violations.items():
        print(f"VIOLATED {len(cases):,} times: {promise}", *cases[:3], sep="\n  ")
