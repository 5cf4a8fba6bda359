import os
import signal
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest

from tests.support.races import race
from tests.support.world import commit, git, wait_for
from workboard.adapters.host import processes
from workboard.vendors.hooks import HookKind
from workboard.workflows.fleet.restart import restart, restart_seat
from workboard.workflows.fleet.status import status


def kill_agent(floor, seat):
    pid = floor.terminal(seat).launch.pid
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: processes.find(pid) is None)


def deaths(world):
    return [each["data"]["died"] for each in world.sql("select data from workboard.events where kind = 'restarted'")]


def launch_lead(fleet, floor):
    floor.launch("a")
    floor.act("a", "hold")
    fleet.instance = floor.terminal("a").launch.instance


def test_the_real_phase_comes_from_the_worktree(fleet):
    row = fleet.unit("unit-parser", "pr")
    worktree = fleet.worktrees[row]
    steps = {
        "plan": lambda: None,
        "red": lambda: commit(worktree, "tests/test_parse.py"),
        "green": lambda: (worktree / "parse.py").write_text(""),
        "review": lambda: commit(worktree, "parse.py"),
        "pr": lambda: git(worktree, "push", "-qu", "origin", "HEAD"),
    }
    for phase, step in steps.items():
        step()
        assert fleet.run("status")["units"][0]["real_phase"] == phase


@pytest.mark.slow
def test_a_restart_corrects_the_phase_keeps_the_rest_and_tells_the_lead(world, fleet):
    row, other = fleet.unit("unit-parser", "red"), fleet.unit("unit-docs")
    (fleet.worktrees[row] / "parse.py").write_text("half")
    before = fleet.ledger(row)
    fleet.pass_minutes(31)
    fleet.tick()
    [done] = fleet.run("restart")["restarts"]
    assert (done["rows"], done["outcome"]) == ([row], "told")

    after = fleet.ledger(row)
    assert all(after[key] == before[key] for key in ("unit", "seat", "fence", "worktree"))
    assert (after["phase"], after["restarts"], fleet.ledger(other)["restarts"]) == ("green", 1, 0)
    assert "no file changed" in after["restart_reason"]
    assert "unit unit-parser (row 1): phase green" in fleet.lead("inbox")["messages"][0]["text"]
    assert fleet.run("restart")["restarts"] == []


def test_a_live_unit_is_restarted_only_with_a_reason(world, fleet):
    row = fleet.unit("unit-parser")
    assert fleet.run("restart", row, code=1)["code"] == "alive"
    assert fleet.run("restart", "unit-nobody", code=2)["code"] == "unknown_unit"
    assert fleet.run("restart", world.add(), code=1)["code"] == fleet.run("restart", "c", code=1)["code"] == "no_lease"
    fleet.run("restart", "unit-parser", "--reason", "its subagent crashed")
    assert "its subagent crashed" in world.ok("show", row)["row"]["notes"][0]["text"]
    world.pass_time(3 * 3600)
    assert "The lease of a expired" in fleet.run("restart", row, code=1)["hint"]


def test_a_second_death_is_one_question_and_its_answer_allows_one_more_restart(world, fleet):
    row = fleet.unit("unit-parser")

    def again(code=0):
        fleet.pass_minutes(31)
        return fleet.run("restart", row, "--reason", "it is silent", code=code)

    again()
    question = again(code=1)["question"]
    assert again(code=1)["question"] == question
    assert "second time" in world.row(question)["title"]
    assert (world.row(row)["state"], world.row(row)["holder"], fleet.ledger(row)["restarts"]) == ("blocked", "a", 1)
    world.ok("answer", question, "The disk was full. Go on.")
    again()
    assert again(code=1)["question"] != question


def test_a_nudge_is_no_death_before_one_or_after(fleet):
    row = fleet.unit("unit-parser")
    nudge = partial(fleet.run, "restart", row, "--reason", "it seems lost")
    nudge()
    nudge()
    fleet.pass_minutes(31)
    fleet.run("restart", row)
    nudge()
    assert fleet.ledger(row)["state"] == "ready"


@pytest.mark.slow
@pytest.mark.parametrize("launched_first", [False, True])
def test_an_agent_that_went_with_its_tmux_server_is_restarted_and_did_not_die(world, fleet, floor, launched_first):
    floor.launch("a")
    row = world.add(kind="research")
    launch = floor.terminal("a").launch
    world.ok("take", row, seat="a", instance=launch.instance)
    floor.tmux("kill-server")
    wait_for(lambda: processes.find(launch.pid) is None and processes.is_dead(launch.server))
    if launched_first:
        floor.launch("a")
    [done] = restart_seat(world.session(), "a")
    assert (done.outcome, done.relaunched) == ("started", not launched_first)
    assert floor.terminal("a").reports().last(HookKind.RECEIPT).text.startswith(f"Row {row} ")
    assert deaths(world) == [False]
    floor.await_row(row, "done")


def test_a_reboot_is_no_death(world, fleet):
    row = fleet.unit("unit-parser")
    machine, _, *rest = processes.reference(os.getpid()).split("/")
    world.sql("update workboard_private.leases set process = %s", "/".join([machine, "earlier", *rest]))
    [unit] = status(world.session())
    assert (unit.row, unit.dead, unit.liveness.interrupted) == (row, True, True)


def test_what_a_killed_agent_left_running_in_a_worktree_is_ended_first_and_nothing_else(world, fleet, floor):
    launch_lead(fleet, floor)
    worktree = fleet.worktrees[fleet.unit("unit-parser")]
    token = {"WORKBOARD_INSTANCE": fleet.instance}
    places = {
        "its command": (worktree, token),
        "a service for everyone": (world.folder, token),
        "a service of the set-up": (worktree, token | {"WORKBOARD_WORKTREE": str(worktree)}),
        "a person's shell": (worktree, {}),
    }
    with ExitStack() as stack:
        running = {}
        for name, (folder, env) in places.items():
            child = subprocess.Popen(["sleep", "300"], cwd=folder, env=os.environ | env, start_new_session=True)
            running[name] = stack.enter_context(child)
            stack.callback(child.kill)
        kill_agent(floor, "a")
        assert fleet.run("restart")["restarts"][0]["relaunched"]
        assert [name for name, child in running.items() if child.poll() is not None] == ["its command"]
    assert deaths(world) == [True]


def test_two_gate_leads_make_one_restart(world, fleet):
    row = fleet.unit("unit-parser")
    results = race(world, [partial(restart, world.session(seat), str(row), "it crashed") for seat in "bc"])
    assert sorted(done.outcome for [done] in results) == ["stopped", "told"]
    assert fleet.ledger(row)["restarts"] == 1


def test_a_signing_stall_is_a_question_and_signing_stays_on(world, fleet):
    row = fleet.unit("unit-parser")
    worktree, signer = fleet.worktrees[row], world.folder / "signer"
    signer.write_text("#!/bin/sh\nexec sleep 300\n")
    signer.chmod(0o755)
    git(worktree, "config", "commit.gpgsign", "true")
    git(worktree, "config", "gpg.program", signer)
    world.configure('[fleet]\ninterval = "1s"')
    with subprocess.Popen(["git", "-C", worktree, "commit", "--allow-empty", "-qm", "x"], process_group=0) as stuck:
        try:
            wait_for(lambda: "commit_stuck" in fleet.symptoms().get(row, []))
            question = fleet.run("restart", code=1)["question"]
            assert fleet.run("restart", "a", code=1)["question"] == question
            assert stuck.poll() is None
        finally:
            os.killpg(stuck.pid, signal.SIGKILL)
    assert "signing" in world.row(question)["title"]
    assert git(worktree, "config", "commit.gpgsign") == "true"
    assert fleet.ledger(row)["restarts"] == 0


@pytest.mark.slow
def test_the_work_finishes_in_the_same_worktrees_after_a_unit_and_then_its_lead_are_killed(world, fleet, floor):
    launch_lead(fleet, floor)
    parser, docs = fleet.unit("unit-parser", "green"), fleet.unit("unit-docs", "review")
    drafts = {row: fleet.worktrees[row] / f"scripted-row-{row}.txt" for row in (parser, docs)}
    drafts[docs].write_text("uncommitted\n")
    with subprocess.Popen(["sh", "-c", 'echo uncommitted >"$0"; exec sleep 300', drafts[parser]]) as unit:
        wait_for(lambda: drafts[parser].exists() and drafts[parser].read_text())
        unit.kill()
    fleet.pass_minutes(31)
    fleet.tick()
    [done] = fleet.run("restart")["restarts"]
    assert (done["rows"], done["outcome"], done["relaunched"]) == ([parser], "started", False)
    wait_for(lambda: f"Took row {parser}" in floor.tmux.screen("a"))

    kill_agent(floor, "a")
    assert fleet.symptoms() == {parser: ["process_gone"], docs: ["process_gone"]}
    [done] = fleet.run("restart")["restarts"]
    assert (done["rows"], done["outcome"], done["relaunched"]) == ([parser, docs], "started", True)
    for row, name in ((parser, "unit-parser"), (docs, "unit-docs")):
        floor.await_row(row, "in_review")
        entry = fleet.ledger(row)
        assert (entry["unit"], entry["worktree"]) == (name, str(fleet.worktrees[row]))
        assert git(fleet.repository.origin, "show", f"{entry['branch']}:{drafts[row].name}").startswith("uncommitted\n")


@pytest.mark.slow
def test_a_dispatched_seat_that_is_killed_carries_on_in_its_worktree(world, fleet, floor):
    launch_lead(fleet, floor)
    row = world.add(repo="api")
    floor.dispatch(0, row, "a")
    worktree = wait_for(lambda: world.row(row)["holder"] and fleet.ledger(row)["worktree"])
    kill_agent(floor, "a")
    assert fleet.run("restart", row)["restarts"][0]["relaunched"]
    floor.await_row(row, "in_review")
    assert (fleet.ledger(row)["worktree"], fleet.ledger(row)["restarts"]) == (worktree, 1)


@pytest.mark.slow
def test_a_silent_lead_is_replaced_and_fenced_unless_it_waits_at_a_prompt(world, fleet, floor):
    launch_lead(fleet, floor)
    row = fleet.unit("unit-parser")
    fleet.pass_minutes(31)
    floor.act("a", "dialog")
    floor.await_state("a", "prompt")
    assert fleet.run("restart", code=1)["code"] == "screen"
    assert fleet.ledger(row)["lead_restarts"] == 0

    floor.tmux.type("a", "2")
    floor.await_state("a", "idle")
    assert fleet.run("restart", "a")["restarts"][0]["relaunched"]
    floor.await_row(row, "in_review")
    world.fails(4, "extend", seat="a", instance=fleet.instance)


@pytest.mark.slow
def test_a_late_lead_that_runs_the_restart_itself_is_not_ended(fleet, floor):
    launch_lead(fleet, floor)
    fleet.unit("unit-parser")
    fleet.pass_minutes(31)
    assert not fleet.run("restart", seat="a")["restarts"][0]["relaunched"]
    assert floor.terminal("a").launch.instance == fleet.instance
