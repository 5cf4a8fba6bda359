import os
import shutil
import threading

import psutil
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.support.world import BIN, wait_for
from workboard.adapters.host.processes import has_ended
from workboard.workflows.seats.terminal import Terminal


def agent(floor, seat):
    return psutil.Process(floor.tmux.pane(seat).pid)


def actions(answer):
    return {each["seat"]: each["action"] for each in answer["seats"]}


def test_each_agent_has_its_own_identity_and_this_board_whatever_the_tmux_server_holds(floor, world, monkeypatch):
    url = make_conninfo(world.url, password=conninfo_to_dict(world.url).get("password") or "s3cret-word")
    monkeypatch.setenv("WORKBOARD_URL", url)
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
    for name in ("WORKBOARD_SEAT", "WORKBOARD_INSTANCE", "WORKBOARD_URL", "WORKBOARD_UNIT", "PATH"):
        floor.tmux("set-environment", "-g", name, "c")
    floor.launch("a", "b")

    a, b = (agent(floor, seat).environ() for seat in "ab")
    assert (a["WORKBOARD_SEAT"], b["WORKBOARD_SEAT"], a["WORKBOARD_URL"]) == ("a", "b", url)
    assert len({"c", a["WORKBOARD_INSTANCE"], b["WORKBOARD_INSTANCE"]}) == 3
    assert not {"WORKBOARD_UNIT", "CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION"} & a.keys()
    assert os.path.samefile(shutil.which("work-task", path=a["PATH"]), BIN / "work-task")  # noqa: PTH121

    in_tmux = floor.tmux("show-environment", "-g") + floor.tmux("show-environment", "-t", "=a")
    in_tmux += floor.tmux("list-panes", "-a", "-F", "#{pane_start_command}")
    assert a["WORKBOARD_INSTANCE"] not in in_tmux
    assert url not in in_tmux + " ".join(agent(floor, "a").cmdline())
    assert not list((world.home / "seats").glob("*.handover"))


def test_launch_leaves_a_running_agent_alone_and_stop_ends_it(floor):
    floor.launch("a")
    first = agent(floor, "a")
    assert actions(floor.run(0, "seat", "launch", "a")) == {"a": None}
    assert agent(floor, "a") == first

    assert actions(floor.run(0, "seat", "stop")) == {"a": "stopped", "b": None, "c": None}
    assert has_ended(first)
    assert {each["state"] for each in floor.run(0, "seat", "status")["seats"]} == {"absent"}


@pytest.mark.slow
def test_seats_can_be_read_and_stopped_with_the_board_down(floor, world, monkeypatch):
    floor.launch("a")
    monkeypatch.setenv("WORKBOARD_URL", f"host={world.folder} dbname=none")
    assert floor.run(0, "seat", "status", "a")["seats"][0]["state"] == "idle"
    assert actions(floor.run(0, "seat", "stop", "a")) == {"a": "stopped"}


def test_an_agent_that_dies_at_once_is_reported_with_its_last_words(floor, world):
    world.configure("[vendors.scripted]\ncommand = \"sh -c 'echo no licence key; sleep 0.2'\"")
    assert "no licence key" in floor.run(69, "seat", "launch", "a")["message"]


def test_an_agent_that_is_not_installed_is_named_and_gets_no_pane(floor, world):
    world.configure('[vendors.scripted]\ncommand = "no-such-agent"')
    assert "no-such-agent is not on the PATH" in floor.run(2, "seat", "launch", "a")["message"]
    assert floor.tmux.adapter.panes() == {}


def test_nothing_is_launched_under_memory_load(floor):
    floor.set_memory(percent_free=5)
    assert floor.run(1, "seat", "launch", "a")["code"] == "host"
    assert floor.tmux.adapter.panes() == {}


@pytest.mark.slow
def test_launch_replaces_an_agent_that_exited_and_spares_a_shell_in_its_place(floor):
    floor.launch("a", "b")
    floor.tmux.type("a", "/exit", "Enter")
    floor.await_state("a", "exited")
    floor.tmux("respawn-pane", "-k", "-t", floor.tmux.pane("b").id, "sh")
    shell = agent(floor, "b")
    floor.launch("a", "b")
    assert not has_ended(shell)


@pytest.mark.slow
def test_relaunch_restarts_only_what_is_provably_idle_and_free(floor, world):
    floor.launch("a", "b", "c")
    old = {seat: agent(floor, seat) for seat in "abc"}
    old_instance = old["a"].environ()["WORKBOARD_INSTANCE"]
    floor.tmux("copy-mode", "-t", floor.tmux.pane("b").id)
    world.ok("take", world.add(), seat="c")

    answer = floor.run(1, "seat", "relaunch")
    assert [(each["action"], each["gate"]) for each in answer["seats"]] == [
        ("relaunched", None),
        (None, "screen"),
        (None, "seat-free"),
    ]
    logged = "select seat, data ->> 'gate' as gate from workboard.events where kind = 'relaunch_refused' order by seq"
    assert world.sql(logged) == [{"seat": "b", "gate": "screen"}, {"seat": "c", "gate": "seat-free"}]
    assert [has_ended(old[seat]) for seat in "abc"] == [True, False, False]
    assert agent(floor, "a").create_time() > old["a"].create_time()
    assert agent(floor, "a").environ()["WORKBOARD_INSTANCE"] != old_instance


@pytest.mark.slow
def test_a_relaunch_that_cannot_succeed_leaves_the_old_agent_running(floor, world):
    floor.launch("a")
    old = agent(floor, "a")
    world.configure('[vendors.scripted]\ncommand = "no-such-agent"')
    floor.run(2, "seat", "relaunch", "a")
    assert not has_ended(old)


@pytest.mark.slow
def test_a_new_agent_can_resume_the_lease_of_one_that_was_stopped(floor, world):
    floor.launch("a")
    floor.act("a", "hold")
    row = world.add()
    floor.dispatch(0, row, "a")
    wait_for(lambda: world.row(row)["holder"])
    world.fails(1, "resume", seat="a")
    floor.run(0, "seat", "stop", "a")
    assert world.ok("resume", seat="a")["lease"]["rows"] == [row]


def test_classify_reads_a_capture_from_a_file(floor, world, tmp_path):
    capture = tmp_path / "capture"
    capture.write_text("Do you want to proceed?\n")
    assert floor.run(0, "seat", "classify", capture, "--vendor", "scripted")["state"] == "prompt"


@pytest.mark.parametrize("command", ["seat relaunch a", "dispatch {row} --to a", "doctor --live a"])
def test_an_agent_that_is_busy_starting_up_is_waited_for(floor, world, monkeypatch, command):
    monkeypatch.setattr("workboard.workflows.seats.terminal._START_UP", 600)
    world.configure("[vendors.scripted]\nscreen.title_busy = ['^Connecting']")
    row = world.add()
    floor.launch("a")
    retitle = ("select-pane", "-t", floor.tmux.pane("a").id, "-T")
    floor.tmux(*retitle, "Connecting")
    assert floor.terminal("a").look().state == "busy"
    connected = threading.Timer(2, floor.tmux, (*retitle, "Ready"))
    connected.start()
    floor.run(0, *command.format(row=row).split())
    connected.join()


@pytest.mark.slow
def test_a_seat_that_takes_a_row_while_a_relaunch_waits_for_it_is_left_alone(floor, world, monkeypatch):
    floor.launch("a")
    patient_look = Terminal.patient_look

    def takes_meanwhile(terminal):
        world.ok("take", world.add(), seat="a")
        return patient_look(terminal)

    monkeypatch.setattr(Terminal, "patient_look", takes_meanwhile)
    assert floor.run(1, "seat", "relaunch", "a")["code"] == "seat-free"
