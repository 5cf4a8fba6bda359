import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.forges.project import Project
from tests.support.forges.site import STRANGER
from workboard.board.autopilot import keep_lease


def test_a_unit_is_dead_after_two_intervals_with_no_heartbeat(world, fleet):
    row = fleet.unit("unit-parser")
    fleet.pass_minutes(25)
    assert fleet.symptoms() == {}
    fleet.pass_minutes(6)
    assert fleet.symptoms() == {row: ["no_heartbeat"]}
    assert f"unit unit-parser (row {row}): presumed dead: no heartbeat for 3" in world.workboard("fleet", "status").out
    fleet.tick()
    assert fleet.symptoms() == {}


@pytest.mark.slow
def test_a_still_worktree_is_death_only_in_a_working_phase(fleet):
    working, _waiting = fleet.unit("unit-parser", "green"), fleet.unit("unit-docs", "review")
    (fleet.worktrees[working] / "README.md").write_text("one edit")
    fleet.pass_minutes(31)
    fleet.tick()
    assert fleet.symptoms() == {working: ["worktree_unchanged"]}
    (fleet.worktrees[working] / "README.md").write_text("another, which `git status` doesn't show")
    assert fleet.symptoms() == {}
    fleet.pass_minutes(31)
    fleet.tick()
    (fleet.worktrees[working] / "README.md").unlink()
    assert fleet.symptoms() == {}


def test_a_seat_that_leads_nothing_is_alive_while_it_works_and_a_person_always(world, fleet):
    row = world.add(repo="api")
    fleet.worktrees[row] = Path(world.ok("take", row, seat="c")["lease"]["worktree"])
    world.ok("take", world.add())
    fleet.pass_minutes(31)
    assert fleet.symptoms() == {row: ["no_heartbeat"]}
    (fleet.worktrees[row] / "new.py").write_text("")
    assert fleet.symptoms() == {}


def test_a_unit_that_waits_for_an_answer_is_not_dead(fleet):
    row = fleet.unit("unit-parser", "green")
    fleet.lead("ask", "Which encoding?", "--row", row)
    fleet.pass_minutes(60)
    assert fleet.symptoms() == {}


def test_the_wait_for_an_answer_is_not_held_against_whoever_gets_it(world, fleet):
    unit, plain = fleet.unit("unit-parser", "green"), world.add()
    world.ok("take", plain, seat="c")
    asked = [fleet.lead("ask", "Which encoding?", "--row", unit), world.ok("ask", "Which port?", seat="c")]
    fleet.pass_minutes(60)
    fleet.tick()
    for question in asked:
        world.ok("answer", question["row"]["id"], "Either")
    assert fleet.symptoms() == {}
    fleet.pass_minutes(31)
    fleet.tick()
    assert fleet.symptoms() == {unit: ["worktree_unchanged"], plain: ["no_heartbeat"]}


def test_time_at_a_prompt_is_not_held_against_an_unchanged_worktree(world, fleet):
    row = fleet.unit("unit-parser", "green")
    fleet.pass_minutes(31)
    assert keep_lease(world.session().board, world.ok("show", row)["row"]["lease"]["fence"], timedelta(minutes=15))
    assert fleet.symptoms() == {}
    fleet.pass_minutes(31)
    fleet.tick()
    assert fleet.symptoms() == {row: ["worktree_unchanged"]}


def test_a_worktree_that_cannot_be_read_is_unknown(fleet):
    row = fleet.unit("unit-parser", "green")
    shutil.rmtree(fleet.worktrees[row])
    [unit] = fleet.run("status")["units"]
    assert "no longer a worktree" in unit["unknown"][0]
    assert unit["real_phase"] == "green"


@pytest.mark.slow
def test_status_shows_failing_checks_and_unanswered_review_comments(world, hosted_site, monkeypatch):
    project = Project(world, hosted_site, monkeypatch)
    row = project.submit({"one.py": "1\n", "two.py": "2\n"})
    hosted_site.set_check(project.head(row), "lint", "success")
    hosted_site.set_check(project.head(row), "tests", "failure")
    for words, path in (("Why one?", "one.py"), ("Why two?", "two.py"), ("Because.", "two.py")):
        hosted_site.add_review_comment(project.number(row), words, path)
    [unit] = _units(world)
    assert unit["pull"]["failing_checks"] == ["tests"]
    assert [comment["body"] for comment in unit["pull"]["unanswered"]] == ["Why one?"]
    assert "failing checks: tests" in world.workboard("fleet", "status").out


@pytest.mark.slow
def test_a_reviewers_last_word_is_unanswered_and_a_refusing_forge_is_unknown(world, github_project, monkeypatch):
    row = github_project.submit()
    site, number = github_project.site, github_project.number(row)
    for words in ("Why?", "Because.", "Still, why?"):
        site.add_review_comment(number, words, "one.py")
    site.review_comments[number][-1]["user"] = {"login": STRANGER}
    assert [comment["body"] for comment in _units(world)[0]["pull"]["unanswered"]] == ["Still, why?"]

    monkeypatch.setenv(site.keys["token_env"], "not-the-token")
    [unit] = _units(world)
    assert unit["pull"] is None
    assert unit["unknown"][0].startswith("its pull request")


def _units(world):
    return world.workboard("fleet", "status", "--json").json["units"]
