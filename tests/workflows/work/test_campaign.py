from types import SimpleNamespace

import pytest


@pytest.fixture
def plan(world):
    root = world.add("Ship the importer", kind="campaign")
    held = world.add("Read the files", parent=root)
    free = world.add("Write the docs", parent=root)
    waiting = world.add("Map the fields", parent=held, after=(held,))
    done = world.add("Choose a format", parent=root, kind="research")
    world.ok("move", done, "done", "--evidence", "JSON Lines")
    world.ok("take", held, seat="a")
    world.add("Unrelated")
    return SimpleNamespace(root=root, held=held, free=free, waiting=waiting, done=done)


def test_a_campaign_shows_its_tree_what_flies_what_waits_and_what_is_next(world, plan):
    found = world.ok("campaign", plan.root)
    assert [row["id"] for row in found["rows"]] == [plan.root, plan.held, plan.waiting, plan.free, plan.done]
    assert (found["in_flight"], found["blocked"]) == ([plan.held], [plan.waiting])
    assert found["counts"] == {"ready": 4, "done": 1}
    out = world.task("campaign").out
    assert f"    {plan.waiting} [ready] Map the fields" in out
    assert f"workboard dispatch {plan.free}" in out
    assert "Unrelated" not in out


def test_the_check_names_open_work_until_each_has_a_next_step(world, plan):
    world.ok("note", plan.held, "This is chatter")
    assert world.fails(1, "campaign", "--check")["without_next_step"] == [plan.root, plan.held]
    world.ok("note", plan.root, "Next: release on Friday")
    world.ok("note", plan.held, "next step: review it")
    world.ok("campaign", "--check")
    assert {"row": plan.held, "step": "review it", "written": True} in world.ok("campaign")["next_steps"]


def test_a_next_step_goes_stale_when_its_row_changes_state(world, plan):
    world.ok("note", plan.free, "next: send it to b")
    world.ok("move", plan.free, "blocked", "--reason", "no format yet")
    assert plan.free in world.fails(1, "campaign", "--check")["without_next_step"]


def test_a_next_step_outlasts_a_question(world, plan):
    world.ok("note", plan.held, "next: run the fuzzer")
    world.ok("answer", world.ok("ask", "Which encoding?", seat="a")["row"]["id"], "UTF-8")
    assert "next: run the fuzzer" in world.ok("prime", seat="a")["text"]


def test_a_question_is_a_next_step(world, plan):
    question = world.ok("ask", "Which encoding?", seat="a")["row"]["id"]
    assert f"work-task answer {question}" in world.task("campaign").out
    assert world.ok("campaign")["without_next_step"] == [plan.root]


def test_a_row_that_take_would_refuse_is_not_offered_for_dispatch(world, plan):
    world.repo()
    held, crowded, free = (world.add(repo="api", parent=plan.root, paths=(path,)) for path in ("src", "src/x", "docs"))
    world.ok("take", held, "--no-worktree", seat="b")
    steps = {step["row"]: step["step"] for step in world.ok("campaign")["next_steps"]}
    assert steps[crowded] == f"wait: row {crowded} needs src/x, and row {held} has reserved src"
    assert steps[free] == f"workboard dispatch {free}"


def test_the_check_covers_what_the_seat_holds_outside_any_campaign(world):
    row = world.add()
    world.ok("take", row, seat="a")
    assert world.fails(1, "campaign", "--check", seat="a")["without_next_step"] == [row]
    assert world.task("campaign", seat=None).out == "no open campaign\n"
    assert world.fails(2, "campaign", 999)["code"] == "unknown_row"
