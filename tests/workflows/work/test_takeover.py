from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.world import commit, wait_for
from workboard.workflows.work import takeover

HOUR = 3600


@pytest.fixture
def held(world):
    row = world.add(kind="research")
    world.ok("take", row, "--for", "9h", seat="a")
    return row


def notes(world, row):
    return [note["text"] for note in world.ok("show", row)["row"]["notes"]]


def test_notice_comes_first_then_the_window_then_the_announcement_and_the_row(world, held):
    world.pass_time(2 * HOUR)  # however long it has been stalled
    assert world.fails(1, "takeover", held, seat="b")["code"] == "window_open"
    assert world.ok("inbox", seat="a")["messages"][0]["text"].startswith("Takeover notice")
    world.pass_time(HOUR - 120)
    world.ok("note", held, "still investigating", seat="a")
    world.ok("extend", seat="a")
    assert world.fails(1, "takeover", held, seat="b")["code"] == "window_open"
    assert world.row(held)["holder"] == "a"

    world.pass_time(120)
    assert world.ok("takeover", held, seat="b")["lease"]["seat"] == "b"
    notice, _, announcement = notes(world, held)
    assert notice.startswith("Takeover notice")
    assert announcement == "TAKING OVER — authority: window-expired"
    assert world.sql("select forced_by, holder from workboard.forced_releases") == [{"forced_by": "b", "holder": "a"}]
    assert world.fails(4, "extend", seat="a")["code"] == "lease_lost"


def test_the_window_is_sixty_minutes_at_least(world, held):
    assert world.fails(2, "takeover", held, "--window", "59m", seat="b")["code"] == "bad_window"
    assert notes(world, held) == []


def test_a_free_row_or_ones_own_is_not_taken_over(world, held):
    assert world.fails(1, "takeover", world.add(), seat="b")["code"] == "no_lease"
    assert world.fails(1, "takeover", held, seat="a")["code"] == "own_lease"


def test_of_two_who_gave_notice_one_takes_and_the_other_stands_down(world, held):
    for seat in "bc":
        world.fails(1, "takeover", held, seat=seat)
    world.pass_time(HOUR)
    world.ok("takeover", held, seat="b")
    assert world.fails(1, "takeover", held, seat="c")["message"].endswith("b took it")


def test_a_change_of_state_is_progress(world, held):
    world.fails(1, "takeover", held, seat="b")
    world.ok("release", "--to", "done", "--evidence", "found", seat="a")
    assert world.fails(1, "takeover", held, seat="b")["code"] == "stood_down"


def test_a_taker_who_cannot_take_leaves_the_holder_its_lease(world, held):
    world.ok("take", world.add(), "--for", "9h", seat="b")
    world.fails(1, "takeover", held, seat="b")
    world.pass_time(HOUR)
    assert world.fails(1, "takeover", held, seat="b")["code"] == "one_claim"
    assert (world.row(held)["holder"], len(notes(world, held))) == ("a", 1)


def test_a_commit_is_progress_what_cannot_be_read_refuses_and_no_file_is_touched(world):
    repo = world.repo()
    row = world.add(repo="api")
    worktree = Path(world.ok("take", row, "--for", "9h", seat="a")["lease"]["worktree"])
    world.fails(1, "takeover", row, seat="b")
    commit(worktree)
    world.pass_time(HOUR)
    assert world.fails(1, "takeover", row, seat="b")["code"] == "stood_down"
    assert notes(world, row)[-1] == "Standing down from the takeover: there is a new commit."

    assert world.fails(1, "takeover", row, seat="b")["code"] == "window_open"
    (worktree / "draft.txt").write_text("half done")
    world.pass_time(HOUR)
    away = repo.origin.rename(repo.origin.with_name("away"))
    world.fails(69, "takeover", row, seat="b")
    away.rename(repo.origin)
    taken = world.ok("takeover", row, seat="b")
    assert Path(taken["lease"]["worktree"]) != worktree
    assert any(str(worktree) in notice for notice in taken["notices"])
    assert Path(taken["lease"]["worktree"], "draft.txt").read_text() == "half done"
    assert (worktree / "draft.txt").read_text() == "half done"


def test_waiting_takes_the_row_when_the_window_ends(world, held, monkeypatch):
    monkeypatch.setattr(takeover, "PACE", 0.05)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(takeover.takeover, world.session("b"), held, wait=True)
        wait_for(lambda: notes(world, held))
        world.pass_time(HOUR)
        assert waiting.result().lease.rows == (held,)
