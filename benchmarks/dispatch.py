"""Dispatch to thirty scripted seats, against dispatch to one, by keys and by launch."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace

import psycopg

from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio
from workboard.adapters.terminal.tmux import Tmux

SEATS = [f"seat-{number}" for number in range(1, 31)]
ROUNDS = 3

_ROSTER = '[seats]\noperator = { vendor = "human" }\n' + "".join(
    f'{seat} = {{ vendor = "scripted" }}\n' for seat in SEATS
)


def run() -> Iterator[Figure]:
    for route in ("keys", "launch"):
        yield _measure(route)


def _measure(route: str) -> Figure:
    vendor = f'[vendors.scripted]\nprompt_flag = "{{prompt}}"\ndeliver = "{route}"\n'
    with fresh_board(vendor + _ROSTER) as board:
        tmux = Tmux(board.home / "tmux")
        bench = replace(board, env={**board.env, "WORKBOARD_TMUX_SOCKET": str(tmux.socket)})
        rows = iter(_add_rows(bench, (ROUNDS + 1) * (len(SEATS) + 1)))

        def dispatch(seats: list[str]) -> None:
            """It raises unless every seat was seen to start."""
            bench.call("workboard", "dispatch", *(next(rows) for _ in seats), *(f"--to={seat}" for seat in seats))

        tmux.start_bare_server()
        try:
            bench.call("workboard", "seat", "launch")
            cases = {"one": lambda: dispatch(SEATS[:1]), "thirty": lambda: dispatch(SEATS)}
            times = medians(cases, rounds=ROUNDS, after=dict.fromkeys(cases, lambda: _await_rest(bench)))
        finally:
            bench.call("workboard", "seat", "stop")
            tmux.kill_server()
    return ratio(f"dispatch by {route} to 30 seats, against one", times["thirty"], times["one"], at_most=4)


def _add_rows(bench: Bench, count: int) -> range:
    path = bench.home / "rows.jsonl"
    brief = "Count the lines of README.md. Done when the number is reported as evidence."
    record = {"description": brief, "status": "open", "issue_type": "task"}
    path.write_text("".join(json.dumps({"id": f"b-{n}", "title": f"Count {n}", **record}) + "\n" for n in range(count)))
    bench.call("workboard", "import", path, "--trust-briefs")
    return range(1, count + 1)


def _await_rest(bench: Bench) -> None:
    """Until the seats have finished their rows, so that their work is not charged to the next dispatch."""
    unfinished = "select from workboard.dispatches d join workboard.board b on b.id = d.row_id where b.state <> 'done'"
    deadline = time.monotonic() + 600
    with psycopg.connect(bench.url, autocommit=True) as connection:
        while connection.execute(unfinished).rowcount or '"busy"' in bench.call(
            "workboard", "seat", "status", "--json"
        ):
            if time.monotonic() > deadline:
                raise RuntimeError("the scripted seats did not finish their rows")
            time.sleep(0.5)
