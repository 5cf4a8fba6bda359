"""Seats take, extend, release and resume on real Postgres and git while faults strike. Exits 1 on a violation."""

import argparse
import sys
import time
from collections import Counter

from chaos.run import SABOTAGE, Plan, run


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument(
        "--seed", type=int, default=1, help="fixes the faults and each seat's choices, not their timing"
    )
    parser.add_argument("--seats", type=int, default=30)
    parser.add_argument("--operations", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=3600, help="give up after this long")
    parser.add_argument("--without", choices=SABOTAGE, help="take this guard out of the board, to see the check fail")
    plan = Plan(**vars(parser.parse_args()))

    started = time.monotonic()
    result = run(plan)
    found = result.findings
    print(
        f"{result.operations:,} operations by {plan.seats} seats in {time.monotonic() - started:.0f}s, seed {plan.seed}"
    )
    for name, counts in (("faults", result.faults), ("answers", found.answers), ("events", found.events)):
        print(f"{counts.total():,} {name}: {_listed(counts)}")
    print(f"{found.files:,} uncommitted edits, {found.drops:,} connections cut")
    for promise, cases in found.violations.items():
        print(f"VIOLATED {len(cases):,} times: {promise}", *cases[:3], sep="\n  ")
    finished = result.operations >= plan.operations and result.faults.total() == plan.faults
    if not finished:
        print("The time ran out before the plan was done.")
    elif found.untried:
        print(f"The run was too short to show anything: no {', no '.join(found.untried)}.")
    elif not found.violations:
        print("No violation.")
    return 0 if finished and not (found.violations or found.untried) else 1


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


if __name__ == "__main__":
    sys.exit(main())
