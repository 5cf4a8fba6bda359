"""Seats take, extend, release and resume on real Postgres and git while faults strike. Exits 1 on a violation."""

import argparse
import signal
import sys
import time

from chaos.night import command as night
from chaos.report import listed, print_violations
from chaos.run import SABOTAGE, Plan, run


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers and agents are still ended
    if sys.argv[1:2] == ["night"]:
        return night.main(sys.argv[2:])
    epilog = "The night run tries the autopilot: scripts/chaos night --help"
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__, epilog=epilog)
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
        print(f"{counts.total():,} {name}: {listed(counts)}")
    print(f"{found.files:,} uncommitted edits, {found.drops:,} connections cut")
    print_violations(found.violations)
    finished = result.operations >= plan.operations and result.faults.total() == plan.faults
    if not finished:
        print("The time ran out before the plan was done.")
    elif found.untried:
        print(f"The run was too short to show anything: no {', no '.join(found.untried)}.")
    elif not found.violations:
        print("No violation.")
    return 0 if finished and not (found.violations or found.untried) else 1


if __name__ == "__main__":
    sys.exit(main())
