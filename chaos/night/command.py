"""The autopilot carries a backlog while agents fail, and it, tmux and Postgres are killed. Exits 1 on a violation."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from chaos.night import check
from chaos.night.run import Plan, run
from chaos.night.script import Fault, Mishap
from chaos.report import listed, print_violations

_ROWS_FOR_A_FAULT = 15


def main(argv: Sequence[str]) -> int:
    plan = _parse(argv)
    result = run(plan)
    figures, violations = check.figures(result.evidence), check.check(result.evidence)

    print(f"{plan.rows:,} rows in {result.seconds:.0f}s, seed {plan.seed}")
    for name, counts in figures.items():
        print(f"{counts.total():,} {name}: {listed(counts)}")
    print_violations(violations)
    untried = [mishap for mishap in plan.mishaps if not figures["mishaps"][mishap]]
    untried += ["last kill"] * (figures["kills"].total() < plan.faults)
    if untried:
        print(f"Not everything was tried: no {', no '.join(untried)}.")
    elif not violations:
        print("No violation.")
    return 1 if violations or untried else 0


def _parse(argv: Sequence[str]) -> Plan:
    parser = argparse.ArgumentParser(prog="scripts/chaos night", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the rows, mishaps and kills, not their timing")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument(
        "--faults", type=int, help=f"how many kills; by default one for {_ROWS_FOR_A_FAULT} rows, and each kind once"
    )
    parser.add_argument(
        "--mishaps", type=Mishap, choices=list(Mishap), nargs="+", default=list(Mishap), help="only these"
    )
    parser.add_argument("--patience", type=float, default=300, help="give up when no row has moved for so many seconds")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the journal, events, logs and screens here")
    options = parser.parse_args(argv)
    if options.rows < 1:
        parser.error("--rows must be at least 1")
    if options.faults is None:
        options.faults = max(len(Fault), options.rows // _ROWS_FOR_A_FAULT)
    return Plan(**vars(options))
