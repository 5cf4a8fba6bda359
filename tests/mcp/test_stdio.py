"""`workboard mcp` as a process."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.mcp_wire import Wire
from tests.support.postgres import has_local_binaries
from tests.support.world import BIN, BRIEF, finish, wait_for
from workboard.board.server.private import PrivateServer

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@contextmanager
def serving(*argv, env=None, probe=False):
    with subprocess.Popen([BIN / "workboard", "mcp", *argv], env=os.environ | (env or {}), **PIPES) as process:
        yield Wire(process, probe=probe)
        process.stdin.close()
        assert process.stdout.read() == ""
        assert process.wait() == 0


@pytest.mark.slow
def test_the_server_and_the_shell_beside_it_are_one_instance(world):
    row = world.add(kind="research")
    with serving("--as", "a") as wire:
        wire.ok("take", ids=[row])
        assert world.fails(1, "release", "--to", "ready", seat="a", instance="other")["code"] == "other_instance"
        for argv in (("release", "--to", "ready"), ("take", row)):
            done = finish(world.spawn("work-task", *argv, "--as", "a"))
            assert done.code == 0, done
        wire.ok("release", to="ready")


@pytest.mark.slow
def test_a_server_without_a_seat_reads_and_outlives_bad_requests(world):
    row = world.add()
    with serving() as wire:
        tools = [tool["name"] for tool in wire.request("tools/list")["result"]["tools"]]
        assert tools == ["ls", "show", "add", "take", "extend", "release", "note", "prime", "why", "plan"]
        wire.write("not json")
        wire.write("[" * 100_000)
        assert "no tool 'merge'" in wire.reply(wire.start("merge"))["error"]["message"]
        assert wire.call("take", ids=[row])["code"] == "no_seat"
        assert wire.ok("show", id=row)["row"]["body"] == BRIEF


@pytest.mark.slow
def test_a_client_that_gave_up_on_its_probe_is_served_after_the_handshake(world):
    with serving(probe=True) as wire:
        assert wire.ok("ls")["total"] == 0
        wire.reply(1)


@pytest.mark.slow
def test_a_slow_noisy_take_holds_up_no_other_request(world):
    hook = world.repo().clone / ".git/hooks/post-checkout"
    started, go = world.folder / "started", world.folder / "go"
    waits = f"for _ in $(seq 1200); do [ -e '{go}' ] || sleep 0.05; done"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\necho noise; cat; touch '{started}'; {waits}\n")
    hook.chmod(0o755)
    row = world.add(repo="api")
    with serving(env=world.seat_env("a")) as wire:
        take = wire.start("take", ids=[row])
        wait_for(started.exists)
        assert wire.request("ping")["result"] == {}
        assert wire.ok("show", id=row)["row"]["lease"]["worktree"] is None
        go.touch()
        assert wire.answer(take)["lease"]["worktree"]


@pytest.mark.slow
def test_the_server_carries_on_after_postgres_stops(tmp_path):
    if not has_local_binaries():
        pytest.skip("needs Postgres's server programs")
    env = {"WORKBOARD_HOME": str(tmp_path)}
    postgres = PrivateServer(tmp_path)
    try:
        with serving("--as", "operator", env=env) as wire:
            assert wire.call("ls")["code"] == "no_board"
            subprocess.run([BIN / "workboard", "init"], env=os.environ | env, check=True, capture_output=True)
            row = wire.ok("add", title="Outlive a restart")["row"]["id"]
            postgres.stop()
            postgres.start()
            wire.ok("note", id=row, text="Still here.")
            assert json.dumps(wire.ok("show", id=row)).count("Still here.") == 1
    finally:
        postgres.remove()
