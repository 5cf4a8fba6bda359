"""Delivery by launch, to a user's own program that has nothing but `prompt_flag`, and to the stand-in."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest

from tests.support.jobs import is_gone
from tests.support.races import BLOCKED
from tests.support.seats import OwnProgram, outcomes
from tests.support.world import commit, git, wait_for
from workboard.board.dispatches import DispatchLog
from workboard.core.errors import UnavailableError
from workboard.workflows.seats import agents, by_launch
from workboard.workflows.seats.delivery import line_for

STARTED = ("started", None)
STAND_IN = '[vendors.scripted]\nprompt_flag = "{prompt}"'


@pytest.fixture
def own(floor, world):
    keys = """
model_flag = "--model {model}"
models = ['^big']
project_files = ["**/RULES.md"]
"""
    return OwnProgram(world, keys)


def lease_of(world, row):
    return world.ok("show", row)["row"]["lease"]


def failures(world, row):
    return DispatchLog(world.session().board).facts([row]).rows[row].failed_attempts


def test_of_two_seats_with_no_agent_only_the_winner_starts_one_and_it_holds_the_row(floor, world, own):
    world.repo(keys='copy = ["absent"]')
    row = world.add(repo="api", labels=("model:big-2",))
    own.does(f"work-task take {row} > {world.folder}/said; work-task release {row} --to blocked --reason Done")

    seen = outcomes(floor.dispatch(0, row, "x", "y"))
    floor.await_row(row, "blocked")
    [(winner, folder, words)] = own.starts()
    [loser] = set("xy") - {winner}
    assert seen == {winner: STARTED, loser: ("stopped", "row")}
    assert folder == world.ok("show", row)["row"]["attempts"][0]["worktree"]
    assert words == f"--model big-2 {line_for(row)}"
    assert "nothing to copy" in (world.folder / "said").read_text()  # what the launcher's take was told
    assert set(floor.log("route", "step", "taken_by")) == {("launch", "submitting", winner)}
    assert floor.terminal(loser).look().state == "idle"


def test_a_race_for_a_row_with_no_worktree_starts_one_agent_too(floor, world, own):
    seen = outcomes(floor.dispatch(0, world.add(), "x", "y"))
    assert sorted(seen.values()) == [STARTED, ("stopped", "row")]
    assert len(own.starts()) == 1


def test_a_launcher_that_comes_after_the_winners_release_leaves_the_row_in_review(floor, world, own, monkeypatch):
    world.repo()
    row, spawn = world.add(repo="api"), agents.spawn

    def spawn_late(*args):
        commit(world.ok("take", row, seat="a")["lease"]["worktree"])
        world.ok("release", row, "--to", "in_review", "--open-pr", seat="a")
        return spawn(*args)

    monkeypatch.setattr(agents, "spawn", spawn_late)
    assert outcomes(floor.dispatch(1, row, "x")) == {"x": ("stopped", "row")}
    assert (world.row(row)["state"], world.row(row)["holder"], own.starts()) == ("in_review", None, [])
    world.ok("take", row, seat="x")  # for rework, as anyone may


def test_a_launcher_whose_sender_fails_exits_and_the_seat_can_be_sent_to_again(floor, world, own, monkeypatch):
    take = by_launch.take_for_launcher

    def board_is_away(*args):
        take(*args)
        raise UnavailableError("unreachable", "the board is away")

    with monkeypatch.context() as patch:
        patch.setattr(by_launch, "take_for_launcher", board_is_away)
        assert outcomes(floor.dispatch(1, row := world.add(), "x")) == {"x": ("stopped", "clear")}
    floor.await_state("x", "exited")
    assert (own.starts(), list(world.home.glob("seats/*.handover"))) == ([], [])
    pane = floor.tmux.pane("x").id
    assert outcomes(floor.dispatch(0, row, "x")) == {"x": STARTED}
    assert (floor.tmux.pane("x").id, failures(world, row)) == (pane, 0)


def test_a_launcher_whose_sender_is_killed_exits_and_spends_no_attempt(floor, world, own):
    row = world.add()
    with psycopg.connect(world.url) as gate:
        gate.execute("lock table workboard_private.holds in exclusive mode")  # which the sender's take writes to
        sender = world.spawn("workboard", "dispatch", row, "--to", "x")
        wait_for(lambda: floor.terminal("x").has_process and world.sql(BLOCKED)[0]["waiting"])
        sender.kill(), sender.communicate()
        world.sql(f"select pg_terminate_backend(pid, 60000) {BLOCKED[BLOCKED.index('from') :]}")
    floor.await_state("x", "exited")
    assert outcomes(floor.dispatch(0, row, "x")) == {"x": STARTED}
    assert (len(own.starts()), failures(world, row)) == (1, 0)


def test_a_seat_that_is_slow_to_make_ready_holds_up_the_others_only_briefly(floor, world, own, monkeypatch):
    end = agents.end

    def end_y_late(terminal):
        wait_for(lambda: terminal.seat.name == "x" or own.starts())
        end(terminal)

    monkeypatch.setattr(agents, "end", end_y_late)
    assert outcomes(floor.dispatch(0, [world.add(), world.add()], "x", "y")) == {"x": STARTED, "y": STARTED}


def test_a_running_program_that_is_not_provably_idle_is_never_replaced(floor, world, own):
    first = world.add()
    own.does(f"work-task release {first} --to blocked --reason Done; read more")
    floor.dispatch(0, first, "x")
    floor.await_row(first, "blocked")
    floor.await_state("x", "unknown")  # a script that waits is no shell which an agent has left behind
    assert outcomes(floor.dispatch(1, world.add(), "x")) == {"x": ("stopped", "screen")}
    assert [start[1] for start in own.starts()] == [str(world.home / "worktrees")]


@pytest.mark.parametrize("label", ["model:small", "model:-big", "model:big --yolo", "effort:high"])
def test_a_label_that_the_vendor_cannot_be_given_starts_nothing(floor, world, own, label):
    row = world.add(labels=(label,))
    assert outcomes(floor.dispatch(1, row, "x")) == {"x": ("stopped", "effort")}
    assert floor.terminal("x").pane is None


@pytest.mark.parametrize(("setup", "gate", "words"), [("true", "clear", "Not signed in"), ("exit 3", "row", "set-up")])
def test_a_launch_that_fails_after_the_take_frees_the_row_and_spends_no_attempt(floor, world, own, setup, gate, words):
    world.repo(keys=f'setup = "{setup}"')
    row = world.add(repo="api")
    own.does("echo Not signed in; exit 1")
    [sent] = floor.dispatch(1, row, "x")["seats"]
    assert (sent["outcome"], sent["gate"]) == ("stopped", gate)
    assert words in sent["detail"]
    assert (world.row(row)["holder"], world.row(row)["state"], failures(world, row)) == (None, "ready", 0)


@pytest.mark.slow
@pytest.mark.parametrize("first_command", ["take", "show"])
def test_the_launchers_take_is_no_receipt_and_the_agents_first_command_is(
    floor, world, own, monkeypatch, first_command
):
    monkeypatch.setattr("workboard.workflows.seats.by_launch._RECEIPT_COMES", 1)
    row = world.add()
    own.does(f"read go; work-task {first_command} {row}; read end")
    assert outcomes(floor.dispatch(75, row, "x")) == {"x": ("unknown", None)}
    assert world.row(row)["holder"] == "x"
    [waiting] = floor.run(0, "dispatch", "--pending")["pending"]
    assert "its launcher took the row" in waiting["advice"]

    floor.tmux.type("x", "", "Enter")
    if first_command == "show":
        wait_for(lambda: not floor.run(0, "dispatch", "--pending")["pending"])
    wait_for(lambda: floor.log("outcome") == [("started",)])


@pytest.mark.slow
def test_a_restart_starts_in_the_same_worktree_with_the_rows_model_and_its_line(floor, world, own):
    world.repo()
    row = world.add(repo="api", labels=("model:big",))
    own.does(f"work-task take {row}; echo draft > notes; exec sleep 600")
    floor.dispatch(0, row, "x")
    worktree = Path(lease_of(world, row)["worktree"])
    wait_for(lambda: (worktree / "notes").exists() and (worktree / "notes").read_text())
    os.kill(floor.terminal("x").launch.pid, signal.SIGKILL)
    floor.await_state("x", "exited")

    own.does(f"work-task release {row} --to blocked --reason $(cat notes)")
    [restarted] = floor.run(0, "fleet", "restart")["restarts"]
    assert (restarted["outcome"], restarted["relaunched"]) == ("started", True)
    floor.await_row(row, "blocked")
    _, folder, words = own.starts()[1]
    assert folder == str(worktree)
    assert words.startswith(f"--model big Row {row} restarts")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "inside"), [("src/code.py", True), ("src/rules.md", False)])
def test_a_review_starts_in_its_worktree_unless_the_change_would_instruct_the_reviewer(floor, world, own, name, inside):
    world.repo(keys="review_rows = true")
    row = world.add(repo="api")
    commit(world.ok("take", row, seat="a")["lease"]["worktree"], name)
    world.ok("release", row, "--to", "in_review", "--open-pr", seat="a")
    floor.dispatch(0, row + 1, "x")
    assert own.starts()[0][1] == (lease_of(world, row + 1)["worktree"] if inside else str(world.home / "worktrees"))


@pytest.mark.slow
def test_an_idle_agent_is_replaced_in_its_pane_with_a_person_attached_and_its_folder_gone(floor, world):
    world.repo()
    world.configure(STAND_IN)
    floor.launch("a")
    pane = floor.tmux.pane("a").id
    attach = ["tmux", "-S", floor.tmux.socket, "-C", "attach", "-t", "=a"]
    with subprocess.Popen(attach, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL):
        client = wait_for(lambda: floor.tmux("list-clients", "-F", "#{client_pid} #{session_name}"))
        floor.tmux.type("a", "half a thought")
        floor.await_state("a", "typed")
        row = world.add(repo="api", labels=("model:big", "effort:High"))
        assert outcomes(floor.dispatch(1, row, "a")) == {"a": ("stopped", "screen")}
        floor.tmux.type("a", "", "C-u")
        floor.await_state("a", "idle")

        [sent] = floor.run(0, "dispatch", "--next")["seats"]
        assert (sent["seat"], sent["outcome"], sent["clear"]) == ("a", "started", "confirmed")
        floor.await_row(row, "in_review")
        floor.await_state("a", "idle")
        assert "model: big · effort: high" in floor.tmux.screen("a")

        shutil.rmtree(floor.terminal("a").launch.folder)
        floor.dispatch(0, second := world.add(repo="api"), "a")
        floor.await_row(second, "in_review")
        assert "model: none" in floor.tmux.screen("a")
        assert floor.tmux.pane("a").id == pane
        assert floor.tmux("list-clients", "-F", "#{client_pid} #{session_name}") == client


@pytest.mark.slow
def test_by_keys_an_agent_that_was_launched_for_another_row_is_restarted_and_not_cleared(floor, world):
    world.configure(STAND_IN)
    floor.dispatch(0, first := world.add(labels=("model:big",)), "a")
    floor.await_row(first, "done")
    floor.await_state("a", "idle")
    world.configure('deliver = "keys"')
    floor.dispatch(0, second := world.add(), "a")
    floor.await_row(second, "done")
    assert floor.log("route") == [("launch",), ("keys",)]
    assert "model: none" in floor.tmux.screen("a")


@pytest.mark.slow
def test_cleanup_moves_an_idle_agent_out_of_a_finished_worktree_and_leaves_a_busy_one(floor, world):
    repository = world.repo()
    world.configure(STAND_IN)
    floor.dispatch(0, row := world.add(repo="api"), "a")
    floor.await_row(row, "in_review")
    floor.await_state("a", "idle")
    worktree = Path(floor.terminal("a").launch.folder)
    repository.merge(git(worktree, "branch", "--show-current"))
    floor.run(0, "reconcile")

    floor.act("a", "dialog")
    assert "is inside it" in floor.run(0, "cleanup")["kept"][0]["reason"]
    floor.tmux.type("a", "2")
    floor.await_state("a", "idle")
    assert floor.run(0, "cleanup", "--dry-run")["removed"]
    assert floor.terminal("a").launch.folder == str(worktree)
    assert floor.run(0, "cleanup")["removed"]
    assert not worktree.exists()
    floor.await_state("a", "idle")


@pytest.mark.slow
def test_an_orphan_with_no_token_is_known_by_its_session_and_ended_before_the_restart(floor, world, own):
    world.repo()
    row, noted = world.add(repo="api"), world.folder / "orphan"
    own.does(f"trap '' HUP; env -i sleep 600 & echo $! > {noted}; work-task take {row}; exec sleep 600")
    floor.dispatch(0, row, "x")
    os.kill(floor.terminal("x").launch.pid, signal.SIGKILL)
    floor.await_state("x", "exited")
    assert not is_gone(orphan := int(noted.read_text()))
    own.does(f"work-task take {row}")
    floor.run(0, "fleet", "restart")
    assert is_gone(orphan)
