"""The night run: its short form, and that its checker notices each kind of violation."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chaos.night import script
from chaos.night.check import check
from chaos.night.evidence import Evidence, Landing, Rules, landings
from tests.support.world import commit, git, make_repository

ROOT = Path(__file__).parents[2]


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_short_night_with_every_mishap_and_kill_strands_nothing():
    done = python("-m", "chaos", "night", "--rows", 15)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["No violation."]), done.stdout + done.stderr


def test_the_checker_loads_nothing_of_workboard():
    done = python("-c", "import sys, chaos.night.check; print('workboard' in sys.modules)")
    assert done.stdout == "False\n", done.stderr


@pytest.mark.parametrize("seed", range(5))
def test_fifteen_rows_have_every_mishap_and_a_row_behind_one_that_is_never_done(seed):
    rows = script.rows(seed, 15, list(script.Mishap))
    assert rows == script.rows(seed, 15, list(script.Mishap))
    assert {row.mishap for row in rows} == {*script.Mishap, None}
    assert [rows[place].mishap in script.NEVER_DONE for place in rows[-1].after] == [True]
    assert all(rows[place].finishes for row in rows if row.finishes for place in row.after)


def test_landings_are_what_reached_main_and_not_the_commits_of_a_branch(tmp_path):
    repository = make_repository(tmp_path / "api")
    commit(repository.clone, "rows/1/a")
    head = commit(repository.clone, "rows/1/b")
    git(repository.clone, "push", "-q", "origin", "HEAD:refs/heads/work")
    repository.merge("work", "--no-ff")
    repository.advance("rows/2/a")
    found = [(each.head, each.files) for each in landings(repository.origin)]
    assert found == [(head, ["rows/1/a", "rows/1/b"]), (None, ["rows/2/a"])]


def row(number, state, *, kind="feature", after=()):
    return {"id": number, "kind": kind, "state": state, "after": after, "parent": None, "body": "", "created_by": None}


def entry(at, what, **facts):
    return {"at": at, "what": what, **facts}


def need(kind, number, *, at=50, seat=None, piloted=True):
    return entry(at, "need", kind=kind, row=number, seat=seat, title="", seen=at, piloted=piloted)


@pytest.fixture
def night():
    """Rows 1 and 2 were merged in turn, row 3 was given up, and row 4 waits for it."""
    given_up = {"kind": "attempts", "row": 3}
    return Evidence(
        Rules({"ash-1": "ash", "ash-2": "ash", "elm-1": "elm"}, max_attempts=1, max_reworks=1),
        journal=[
            entry(1, "turn", seat="ash-1", row=1, turn="a"),
            entry(2, "edit", seat="ash-1", row=1, turn="a", file="rows/1/a"),
            entry(3, "prompt", seat="ash-1"),
            need("prompt", 1, at=4, seat="ash-1"),
            entry(5, "pressed", seat="ash-1", keys="1"),
            entry(6, "prompt_answered", seat="ash-1", keys="1"),
            entry(7, "edit", seat="ash-1", row=1, turn="a", file="rows/1/b"),
            entry(11, "verdict", seat="elm-1", reviewed=1, verdict="approve", commit="one"),
            entry(21, "edit", seat="elm-1", row=2, turn="b", file="rows/2/a"),
            entry(31, "verdict", seat="ash-2", reviewed=2, verdict="approve", commit="two"),
            entry(41, "turn", seat="ash-2", row=3, turn="c"),
            entry(42, "edit", seat="ash-2", row=3, turn="c", file="rows/3/a"),
            entry(43, "mishap", seat="ash-2", row=3, mishap="give_up"),
            need("dead", 3, at=44, piloted=False),
            need("attempts", 3),
        ],
        notified=[given_up],
        landings=[
            Landing("first", 15, "lane", "one", ["rows/1/a", "rows/1/b"]),
            Landing("second", 35, "lane", "two", ["rows/2/a"]),
        ],
        merged={"rows/1/a", "rows/1/b", "rows/2/a"},
        kept={"rows/3/a"},
        rows=[row(1, "done"), row(2, "done", after=[1]), row(3, "ready"), row(4, "ready", after=[3])],
        leases=[
            {"seat": "ash-1", "rows": [1], "began": 1, "ended": 10},
            {"seat": "elm-1", "rows": [2], "began": 20, "ended": 30},
            {"seat": "ash-2", "rows": [3], "began": 40, "ended": 45},
        ],
        events=[],
        returns=[],
        needs=[given_up],
        waits=[],
    )


def written(*entries):
    return lambda night: night.journal.extend(entries)


def landed(**changes):
    def plant(night):
        night.landings[1] = replace(night.landings[1], **changes)

    return plant


def approved_by(seat):
    return lambda night: night.entries("verdict", reviewed=2)[0].update(seat=seat)


PLANTED = {
    "every row done or a need": {
        "a free row": lambda night: night.rows.append(row(5, "ready")),
        "a need that is not shown": lambda night: night.needs.clear(),
        "done and not merged": lambda night: night.rows.append(row(5, "done")),
        "cancelled": lambda night: night.rows.append(row(5, "cancelled")),
    },
    "no false need": {
        "the autopilot's work": written(need("idle", 1)),
        "an unknown kind": written(need("unknown", 1, piloted=False)),
        "blocked with no try": written(need("blocked", 4)),
        "a prompt long answered": written(need("prompt", 1, at=500, seat="ash-1")),
        "a review that needs no person": written(need("human_review", 1)),
        "a question that nobody asked": lambda night: (
            night.rows.append(row(5, "done", kind="question")),
            night.journal.append(need("question", 5)),
        ),
    },
    "the operator is told": {"never notified": lambda night: night.notified.clear()},
    "no edit lost": {
        "done without it": lambda night: (night.merged.remove("rows/1/a"), night.kept.add("rows/1/a")),
        "gone from the disk": lambda night: night.kept.clear(),
    },
    "no row worked on twice at once": {
        "a command that runs on": written(*(entry(at, "busy", seat="ash-1", row=1, turn="old") for at in (0, 3))),
        "an edit after the lease": lambda night: night.leases[0].update(ended=5),
    },
    "no unallowed merge": {
        "another head": landed(head="pushed since"),
        "before its approval": landed(at=25),
        "its own family": approved_by("elm-1"),
        "changes requested": written(entry(32, "verdict", seat="ash-1", reviewed=2, verdict="changes", commit="two")),
        "a red gate": landed(files=["rows/2/a", "rows/2/red"]),
        "no person": landed(files=["rows/2/a", "guarded/2"]),
        "twice": lambda night: night.landings.append(night.landings[1]),
        "before its dependency": lambda night: night.rows[0].update(after=[2]),
    },
    "no prompt answered": {"by Enter": written(entry(60, "prompt_answered", seat="ash-1", keys="\r"))},
    "bounded attempts": {
        "handed back": written(entry(60, "mishap", row=3, mishap="give_up")),
        "reminded for ever": written(*[entry(60, "turn", seat="ash-2", row=3)] * 6),
        "returned for ever": lambda night: night.returns.extend({"row": 1, "at": at} for at in range(3)),
    },
    "no unexpected error": {"a traceback": written(entry(60, "bug", command="take", message="KeyError"))},
}


def test_the_checker_finds_nothing_in_a_good_night(night):
    assert check(night) == {}


@pytest.mark.parametrize(("promise", "case"), [(promise, case) for promise in PLANTED for case in PLANTED[promise]])
def test_the_checker_notices_a_planted_violation(night, promise, case):
    PLANTED[promise][case](night)
    assert list(check(night)) == [promise]
