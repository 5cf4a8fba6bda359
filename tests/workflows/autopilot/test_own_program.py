"""The autopilot with a user's own program, which has nothing but `prompt_flag` and so can't be typed at."""

from pathlib import Path

import pytest

from tests.support.seats import OwnProgram
from tests.support.world import wait_for
from workboard.workflows.waits import readings

pytestmark = pytest.mark.slow

SAY_WHAT_IS_THERE = 'work-task release --to blocked --reason "$(cat half.txt)"'
END_TURN = """echo '{"hook_event_name": "Stop"}' | workboard hook own; exec sleep 600"""
LIMIT = "echo Usage limit reached. Try again later."
GEMINIS_DIALOG = Path(__file__).parents[2] / "adapters/terminal/screens/gemini/error.quota.ansi"


@pytest.fixture
def own(pilot, world):
    world.repo()
    program = OwnProgram(world, "", seats="x")
    world.add(repo="api")
    return program


def finish(pilot, floor, own):
    """Have the next agent say what it finds in its worktree."""
    own.does(SAY_WHAT_IS_THERE)
    done = pilot.later()
    assert "started" in [outcome for _, _, outcome in done], (done, pilot.reasons)
    floor.await_row(1, "blocked")
    wait_for(lambda: pilot.world.row(1)["holder"] is None)
    return pilot.world.row(1)["reason"]


def deaths(pilot):
    return [event["data"]["died"] for event in pilot.events("restarted")]


def test_an_agent_that_asks_and_exits_has_not_died_however_often(pilot, floor, world, own):
    own.does("echo draft > half.txt; work-task ask 'Which port?'")
    for question in (2, 3, 4):
        pilot.once()
        floor.await_state("x", "exited")
        assert pilot.needs() == [("question", question, "x")]
        world.ok("answer", question, "8080")
    assert finish(pilot, floor, own) == "draft"
    assert deaths(pilot) == [False] * 3


def test_an_agent_that_exits_at_a_limit_rests_its_account_and_has_not_died(pilot, floor, world, own):
    own.does(f"echo draft > half.txt; work-task prime > /dev/null; {LIMIT}; exit 1")
    for _ in range(2):
        pilot.once()
        floor.await_state("x", "exited")
        assert pilot.once() == []
        assert [world.ok("why", 1)[key] for key in ("reason", "actor")] == ["limited", "time"]
        world.workboard("budget", "resume", "own")
    assert finish(pilot, floor, own) == "draft"
    assert deaths(pilot) == [False] * 2


@pytest.mark.parametrize("shown", [LIMIT, f"tail -n 14 {GEMINIS_DIALOG}"], ids=["message", "dialog"])
def test_an_agent_that_stays_at_its_limit_is_replaced_after_the_rest(pilot, floor, world, own, shown):
    own.does(f"echo draft > half.txt; work-task prime > /dev/null; {shown}; exec sleep 600")
    pilot.once()
    wait_for(lambda: readings.refresh(world.session()).terminals["x"].limit)
    assert pilot.needs() == []
    world.workboard("budget", "resume", "own")
    assert finish(pilot, floor, own) == "draft"


def test_a_seat_is_not_left_at_a_dialog_whose_rest_outlasts_its_lease(pilot, floor, world, own):
    dialog = f"tail -n 14 {GEMINIS_DIALOG} | sed 's/-flash./. Try again in 20 hours./'"
    own.does(f"echo draft > half.txt; work-task prime > /dev/null; {dialog}; exec sleep 600")
    floor.dispatch(0, 1, "x")
    floor.await_state("x", "prompt")
    assert pilot.once() == [("hand_over", 1, "handed_over")]
    world.pass_time(21 * 3600)
    assert pilot.needs() == []
    assert finish(pilot, floor, own) == "draft"


def test_the_edits_of_an_agent_that_dies_before_any_command_carry_on(pilot, floor, world, own):
    own.does("echo draft > half.txt; exit 1")
    assert floor.dispatch(0, 1, "x")["seats"][0]["outcome"] == "started"
    assert finish(pilot, floor, own) == "draft"
    assert deaths(pilot) == [True]


def test_an_agent_that_only_its_hook_shows_to_be_idle_is_reminded_by_a_restart(pilot, floor, world, own):
    own.does(f"echo draft > half.txt; work-task prime; {END_TURN}")
    pilot.once()
    floor.await_state("x", "idle")
    readings.refresh(world.session())
    world.pass_time(200)
    assert finish(pilot, floor, own) == "draft"
    assert deaths(pilot) == [False]
