"""A board of 30,000 rows that are in each other's way: see `boards.crowd`. Calls are timed on warm connections."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from benchmarks import boards
from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio
from benchmarks.imports import record
from workboard.board import leases, rows
from workboard.board.leases import Claimant
from workboard.core.leases import DEFAULT_TERM, Instance
from workboard.core.rows import Draft, Proof, State
from workboard.core.settings import Settings
from workboard.workflows.autopilot.decide import REASONS
from workboard.workflows.dashboard import overview
from workboard.workflows.waits import waits
from workboard.workflows.work import campaign
from workboard.workflows.work import rows as row_workflows
from workboard.workflows.work.session import Session

LONG = True

ROWS, SEATS, RECORDS = 30_000, 25, 10_000

_WHO = Claimant("seat-0", Instance("bench"))
_READS: dict[str, Callable[[Session], object]] = {
    "ls --free": lambda session: rows.ls(session.board, rows.Filter(free=True)),
    "campaign": campaign.campaign,
    "top": overview.snapshot,
    "waits, as the autopilot reads them": lambda session: waits.read(session, reasons=REASONS, most=200),
}


def run() -> Iterator[Figure]:
    with ExitStack() as stack:
        benches = [stack.enter_context(fresh_board(boards.roster(SEATS))) for _ in range(3)]
        boards.fill(benches[0].url, ROWS // 10, seats=SEATS)
        boards.crowd(benches[1].url, ROWS // 10, seats=SEATS)
        boards.crowd(benches[2].url, ROWS, seats=SEATS)
        clear, tenth, crowded = (stack.enter_context(_session(bench)) for bench in benches)

        yield _take_next(crowded, clear)
        for name, read in _READS.items():
            seconds = medians({"all": partial(read, crowded), "tenth": partial(read, tenth)}, rounds=9)
            yield ratio(f"{name}, / a tenth of the board", seconds["all"], seconds["tenth"], at_most=3)
        yield from _other_verbs(crowded, tenth)
        yield from _take_at_once(benches[2])
        yield from _renewals(benches[2], crowded)


def _session(bench: Bench) -> Session:
    return Session(Settings.from_env({**bench.env, "WORKBOARD_TMUX_SOCKET": str(bench.home / "no-tmux")}), "operator")


def _take_next(crowded: Session, clear: Session) -> Figure:
    by_name = {"crowded": crowded.board, "clear": clear.board}
    seconds = medians(
        {name: partial(leases.take, board, _WHO, DEFAULT_TERM) for name, board in by_name.items()},
        after={name: partial(rows.release, board, _WHO, None, {}) for name, board in by_name.items()},
    )
    return ratio("take --next, / on a clear queue", seconds["crowded"], seconds["clear"], at_most=5)


def _verbs(session: Session, size: int) -> dict[str, Callable[[], object]]:
    """Each leaves the board as it found it, or with one more row or note."""
    board, chain_start, chain_end, with_path = session.board, size * 12 // 100 + 1, size * 32 // 100, size - 8
    who = _WHO._replace(rows=[with_path])

    def take_extend_release() -> None:
        leases.take(board, who, DEFAULT_TERM)
        leases.extend(board, who, None)
        rows.release(board, who, None, {})

    def move(row: int, there: State) -> None:
        for state in (there, State.READY):
            rows.move(board, "operator", rows.show(board, row), state, Proof(evidence="Seen."))

    def wait_for_the_chain() -> None:
        row_workflows.edit(session, with_path - 1, lambda draft: draft._replace(after=(chain_end,)))
        row_workflows.edit(session, with_path - 1, lambda draft: draft._replace(after=()))

    draft = Draft("Tidy the changelog", after=(chain_end,), parent=1)
    return {
        "ls": partial(rows.ls, board, rows.Filter()),
        "show": partial(row_workflows.show, session, with_path),
        "add, after a chain": partial(row_workflows.add, session, draft, allow_duplicate=True),
        "edit --after and --remove-after": wait_for_the_chain,
        "note": partial(rows.note, board, "operator", chain_start, "Seen."),
        "move to done and back, in a chain": partial(move, chain_start, State.DONE),
        "move to review and back": partial(move, with_path, State.IN_REVIEW),
        "take ID, extend and release": take_extend_release,
    }


def _other_verbs(crowded: Session, tenth: Session) -> Iterator[Figure]:
    on_tenth = _verbs(tenth, ROWS // 10)
    for name, verb in _verbs(crowded, ROWS).items():
        seconds = medians({"all": verb, "tenth": on_tenth[name]}, rounds=15)
        yield ratio(f"{name}, / a tenth of the board", seconds["all"], seconds["tenth"], at_most=3)


def _take_at_once(bench: Bench) -> Iterator[Figure]:
    def take(number: int) -> int | None:
        answer = bench.answer("work-task", "take", "--next", "--no-worktree", "--as", f"seat-{number}", "--json")
        return answer["lease"]["rows"][0] if answer["ok"] else None

    with ThreadPoolExecutor(SEATS) as pool:
        taken = set(pool.map(take, range(SEATS))) - {None}
    yield Figure(f"of {SEATS} seats that take at once, those with no row", SEATS - len(taken), "", 0)


def _renewals(bench: Bench, session: Session) -> Iterator[Figure]:
    """Renew one lease all through an import onto the crowded board."""
    backlog = bench.home / "issues.jsonl"
    backlog.write_text("".join(json.dumps(record(number)) + "\n" for number in range(RECORDS)))
    who = Claimant("operator", Instance("bench"))
    leases.take(session.board, who, DEFAULT_TERM)
    samples = []
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(bench.call, "workboard", "import", backlog)
        while not importing.done():
            start = time.perf_counter()
            leases.extend(session.board, who, None)
            samples.append(time.perf_counter() - start)
            time.sleep(0.005)
        importing.result()
    name = f"slowest renewal in an import of {RECORDS:,}, / their median"
    yield ratio(name, max(samples), statistics.median(samples), at_most=100)
