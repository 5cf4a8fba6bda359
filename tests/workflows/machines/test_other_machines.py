"""A second machine: a real sshd on loopback, whose logins have a state folder and a tmux server of their own."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import tools
from tests.support.asking import AskingAgent
from tests.support.jobs import PressureFiles
from tests.support.seats import outcomes
from tests.support.servers import free_port
from tests.support.tmux import PrivateTmux, private_tmux
from tests.support.usage import ago, codex_event, codex_window, write_rollout
from tests.support.world import git, wait_for
from workboard.board import schema
from workboard.board.location import record
from workboard.workflows.fleet.hand_over import hand_over
from workboard.workflows.seats.launches import read_launch

pytestmark = pytest.mark.slow


class Second(NamedTuple):
    sshd: subprocess.Popen
    home: Path
    tmux: PrivateTmux


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def second(world, tmp_path, monkeypatch):
    program = tools.debian("openssh-server", "sshd")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which the service would have made
    folder = tmp_path / "ssh"
    (folder / "bin").mkdir(parents=True)
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "client").write_text(
        f"HostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
        f"IdentityAgent none\nUserKnownHostsFile {folder}/known\n"
    )
    wrapper = folder / "bin" / "ssh"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/client "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    world.configure('[hosts.second]\nssh = "second"', seats=dict.fromkeys("bc", 'vendor = "scripted", host = "second"'))

    with private_tmux() as tmux:
        home = tmp_path / "second-home"
        (folder / "server").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"SetEnv HOME={Path.home()} WORKBOARD_HOME={home} WORKBOARD_TMUX_SOCKET={tmux.socket}\n"
        )
        with subprocess.Popen([program, "-D", "-e", "-f", folder / "server"]) as sshd:
            try:
                wait_for(lambda: accepts(port))
                yield Second(sshd, home, tmux)
            finally:
                sshd.terminate()


def test_seats_on_another_machine_are_launched_read_sent_to_and_stopped(floor, world, second):
    world.repo()
    floor.run(0, "seat", "launch")
    assert [len(tmux.adapter.panes()) for tmux in (floor.tmux, second.tmux)] == [1, 2]
    assert [each["state"] for each in floor.run(0, "seat", "status")["seats"]] == ["idle"] * 3

    rows = [world.add(repo="api"), world.add()]
    assert outcomes(floor.dispatch(0, rows, "b", "c")) == {"b": ("started", None), "c": ("started", None)}
    floor.await_row(rows[0], "in_review")
    floor.await_row(rows[1], "done")
    assert list(second.home.glob("worktrees/*/*/.git"))

    floor.run(0, "seat", "stop", "b", "c")
    assert second.tmux.adapter.panes() == {}


def test_a_row_goes_by_launch_to_a_seat_on_another_machine_that_has_no_agent(floor, world, second):
    world.repo()
    world.configure('[vendors.scripted]\nprompt_flag = "{prompt}"')
    row = world.add(repo="api", labels=("model:big",))
    assert outcomes(floor.dispatch(0, row, "b")) == {"b": ("started", None)}
    floor.await_row(row, "in_review")
    assert floor.log("route") == [("launch",)]
    assert "model: big" in second.tmux.screen("b")
    assert Path(read_launch(second.home, "b").folder).parent == second.home / "worktrees/api"


def test_a_permission_request_on_another_machine_is_a_need_and_is_answered_there(floor, world, second, tmp_path):
    agent = AskingAgent(tmp_path, "codex", "b", second.home)
    world.configure(agent.vendor, seats={"b": 'vendor = "asking", host = "second"'})
    floor.run(0, "seat", "launch", "b")
    call = agent.ask("make deploy")
    assert [(need["seat"], need["title"]) for need in floor.run(0, "top")["needs"]] == [("b", "make deploy")]
    floor.run(0, "seat", "allow", "b")
    assert agent.decision(call) == "allow"


def test_an_unreachable_host_stops_only_its_own_seats(floor, world, second):
    second.sshd.terminate()
    second.sshd.wait()
    answer = floor.run(69, "seat", "launch", "a", "b")
    assert [each["action"] for each in answer["seats"]] == ["launched", None]
    assert [each["state"] for each in floor.run(0, "seat", "status", "a", "b")["seats"]] == ["idle", "unknown"]

    answer = floor.dispatch(75, [world.add(), world.add()], "a", "b")
    assert outcomes(answer) == {"a": ("started", None), "b": ("stopped", "host")}


def test_a_machine_that_is_set_up_for_another_board_is_refused(floor, second, empty_database):
    schema.upgrade(empty_database)
    record(second.home, empty_database)
    assert "another board" in floor.run(69, "seat", "launch", "b")["message"]
    assert second.tmux.adapter.panes() == {}


def test_a_machine_under_load_shows_in_status_and_refuses_its_own_seats_alone(world, second):
    second.home.mkdir()
    PressureFiles(world.home)
    PressureFiles(second.home).set(available=10)
    world.configure('[memory]\nmeminfo_file = "meminfo"\npressure_file = "pressure"\n')

    def levels():
        return [(each["host"], each["level"]) for each in world.workboard("host", "status", "--json").json["hosts"]]

    def gate(seat):
        return world.workboard("dispatch", world.add(), "--to", seat, "--json", seat="operator").json["code"]

    assert levels() == [(None, "normal"), ("second", "loaded")]
    assert gate("b") == "host" != gate("a")
    assert world.workboard("seat", "launch", "b", seat="operator").code == 1
    second.sshd.terminate()
    second.sshd.wait()
    assert levels() == [(None, "normal"), ("second", "unknown")]


def test_another_machines_newer_reading_shows_in_the_budget_and_closes_the_gate_here(world, second):
    world.configure('[vendors.scripted]\nunmetered = false\nusage_dir = "logs"\n')
    write_rollout(world.home / "logs", codex_event(ago(minutes=30), codex_window(9)))
    write_rollout(second.home / "logs", codex_event(ago(minutes=1), codex_window(95)))
    assert world.workboard("dispatch", world.add(), "--to", "a", "--json", seat="operator").json["code"] == "budget"
    write_rollout(second.home / "logs", codex_event(ago(seconds=1), codex_window(96)))
    assert world.workboard("budget", "--json").json["vendors"][0]["left_percent"] == 4
    second.sshd.terminate()
    second.sshd.wait()
    assert world.workboard("budget", "--json").json["unread_hosts"] == ["second"]


def test_a_seat_that_dies_on_another_machine_is_seen_and_restarted_there(floor, world, second):
    world.repo()
    floor.run(0, "seat", "launch", "b")
    second.tmux.type("b", "/act hold")
    wait_for(lambda: "/act" in second.tmux.screen("b"))
    second.tmux.type("b", "", "Enter")
    wait_for(lambda: "/act" not in second.tmux.screen("b"))
    row = world.add(repo="api")
    floor.dispatch(0, row, "b")
    wait_for(lambda: f"Took row {row}" in second.tmux.screen("b"))
    floor.run(0, "seat", "stop", "b")
    assert floor.run(0, "fleet", "status")["units"][0]["symptoms"] == ["process_gone"]
    assert floor.run(0, "fleet", "restart")["restarts"][0]["outcome"] == "started"
    floor.await_row(row, "in_review")
    assert len(list(second.home.glob("worktrees/*/*/.git"))) == 1


def test_a_holder_on_another_machine_is_woken_and_its_files_are_saved_there(floor, world, second):
    world.repo()
    floor.run(0, "seat", "launch", "b")
    row, holder = world.add(repo="api"), {"seat": "b", "instance": read_launch(second.home, "b").instance}
    worktree = Path(world.ok("take", row, **holder)["lease"]["worktree"])
    (worktree / "half.txt").write_text("Half done.\n")
    hand_over(world.session(), row, "Its account rests.")
    assert git(worktree, "show", f"refs/workboard/saved/{worktree.name}:half.txt") == "Half done."

    world.ok("take", row, **holder)
    question = world.ok("ask", "Which port?", **holder)["row"]["id"]
    assert [each["outcome"] for each in world.ok("answer", question, "8080")["wakes"]] == ["started"]


def test_the_autopilot_runs_a_headless_seat_on_another_machine(floor, world, second):
    finish = "work-task release --to done --evidence Counted."
    world.seats = {"operator": 'vendor = "human"', "night": f'vendor = "scripted", host = "second", run = "{finish}"'}
    world.configure()
    row = world.add(kind="research")
    actions = floor.run(0, "autopilot", "run", "--once")["actions"]
    assert [(each["action"], each["seat"], each["outcome"]) for each in actions] == [
        ("start_runner", "night", "started")
    ]
    floor.await_row(row, "done")
