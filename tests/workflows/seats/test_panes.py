"""Agents that workboard did not start, or started through a wrapper."""

import shlex
import sys

import psutil
import pytest

from tests.support.seats import outcomes
from tests.support.world import BIN, wait_for
from workboard.adapters.host.processes import has_ended
from workboard.workflows.doctor.seats import check_seats

STAND_IN = (sys.executable, "-P", "-m", "workboard.workflows.demo.standin")


def by_hand(floor, *where, seat="a", home=None):
    """Start a stand-in as a person would, and return its pane's id once it has drawn its screen."""
    world = floor.world
    env = {"SEAT": seat, "HOME": home or world.home, "URL": world.url, "ROSTER": world.home / "roster.toml"}
    words = ["env", f"PATH={BIN}:/usr/bin:/bin", *(f"WORKBOARD_{name}={value}" for name, value in env.items())]
    pane = floor.tmux(*where, "-d", "-P", "-F", "#{pane_id}", *words, *STAND_IN).strip()
    wait_for(lambda: "stand-in ·" in floor.tmux("capture-pane", "-p", "-t", pane))
    return pane


def status(floor, seat):
    return floor.run(0, "seat", "status", seat)["seats"][0]


@pytest.mark.slow
def test_an_agent_started_by_hand_is_sent_to_though_a_shell_has_the_focus(floor, world):
    by_hand(floor, "new-session", "-s", "a")
    shell = floor.tmux("split-window", "-P", "-F", "#{pane_id}", "-t", "=a:", "sh").strip()
    row = world.add()
    [send] = floor.dispatch(0, row, "a")["seats"]
    assert (send["outcome"], send["clear"]) == ("started", "confirmed")
    floor.await_row(row, "done")
    assert "clear" not in floor.tmux("capture-pane", "-p", "-t", shell)


def test_an_agent_started_by_hand_is_never_doubled_or_ended(floor):
    pane = by_hand(floor, "new-session", "-s", "a")
    [launched] = floor.run(0, "seat", "launch", "a")["seats"]
    assert (launched["pane"], launched["state"], launched["action"]) == (pane, "idle", None)
    for command in ("relaunch", "stop"):
        assert floor.run(1, "seat", command, "a")["code"] == "not_launched"
    assert [each.id for each in floor.tmux.adapter.all_panes()] == [pane]


def test_doctor_says_that_an_agent_started_by_hand_misses_the_repositorys_rules(floor, world):
    world.repo()
    by_hand(floor, "new-session", "-s", "a")
    assert not any("by hand" in each.message for each in check_seats(world.session()))  # it can't be launched anyway
    world.configure('[vendors.scripted]\nprompt_flag = "{prompt}"')
    [found] = [each for each in check_seats(world.session()) if "by hand" in each.message]
    assert (found.state, found.message.endswith("instructions and settings won't load")) == ("warning", True)


def test_a_session_name_alone_does_not_make_an_agent_the_seats(floor, world, tmp_path):
    by_hand(floor, "new-session", "-s", "a", seat="")
    by_hand(floor, "new-session", "-s", "b", seat="b", home=tmp_path)
    by_hand(floor, "new-session", "-s", "c-2", seat="c")
    answer = floor.dispatch(1, world.add(), "a", "b", "c")
    assert outcomes(answer) == dict.fromkeys("abc", ("stopped", "screen"))
    assert "WORKBOARD_SEAT=a" in answer["message"]
    assert floor.log("step") == [(None,)] * 3


def test_neither_of_two_agents_in_the_seats_session_is_guessed_at(floor):
    by_hand(floor, "new-session", "-s", "a")
    by_hand(floor, "new-window", "-t", "=a:")
    seen = status(floor, "a")
    assert (seen["state"], seen["reason"]) == ("absent", "2 panes of tmux session a could be its agent")


def test_an_agent_behind_a_wrapper_script_is_not_taken_for_a_shell(floor, world, tmp_path):
    wrapper = tmp_path / "wrapper.sh"
    wrapper.write_text(f"{shlex.join(STAND_IN)}\nexec sh\n")
    world.configure(f'[vendors.scripted]\ncommand = "sh {wrapper}"')
    floor.launch("a")
    assert status(floor, "a")["state"] == "idle"
    floor.tmux.type("a", "/exit", "Enter")
    floor.await_state("a", "exited")


def test_an_agent_whose_launch_record_is_lost_is_not_replaced_while_it_shows_a_dialog(floor, world):
    floor.launch("a")
    floor.act("a", "dialog")
    agent = psutil.Process(floor.tmux.pane("a").pid)
    (world.home / "seats" / "a.launch").write_text("{")
    assert floor.run(1, "seat", "relaunch", "a")["code"] == "screen"
    assert floor.run(0, "seat", "launch", "a")["seats"][0]["action"] is None
    assert (floor.tmux.pane("a").pid, has_ended(agent)) == (agent.pid, False)
