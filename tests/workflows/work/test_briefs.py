"""The brief check as the commands apply it."""

import re
from pathlib import Path

import pytest

from tests.support.beads import bead, write_beads
from tests.support.model_api.dialects import SIDE_ANSWER
from tests.support.rig import open_rig
from tests.support.world import GIT_ENV
from workboard.core.brief import NO_TEST

HANDBOOK = Path(__file__).parents[3] / "handbook/rows.md"
UNTESTED = "Make the uploader in src/upload.py retry three times on a timeout."


def test_brief_without_a_test_is_ready_with_a_warning_from_each_command(world, tmp_path):
    added = world.task("add", "Retry uploads", "--body", UNTESTED, "--ready", "--json")
    assert (added.json["row"]["state"], added.json["warnings"], NO_TEST in added.err) == ("ready", [NO_TEST], True)
    assert world.ok("edit", 1, "--priority", 1)["warnings"] == []
    assert world.ok("edit", 1, "--body", f"{UNTESTED} Back off.")["warnings"] == [NO_TEST]
    assert world.ok("move", 1, "inbox")["warnings"] == []
    assert world.ok("move", 1, "ready")["warnings"] == [NO_TEST]
    assert world.ok("edit", 1, "--body", f"{UNTESTED} Done when pytest passes.")["warnings"] == []

    path = write_beads(tmp_path / "issues.jsonl", [bead("a", description=UNTESTED), bead("b")])
    assert f"{NO_TEST} [a]" in world.workboard("import", path, "--dry-run").out
    [warning] = world.workboard("import", path, "--json").json["warnings"]
    assert (warning["source_id"], world.row(2)["state"]) == ("a", "ready")


def test_brief_that_its_reader_sends_back_keeps_the_reason_and_spends_no_attempt(world):
    row = world.add()
    world.ok("take", row, seat="a")
    world.ok("release", "--to", "inbox", "--reason", "Which bucket?", seat="a")
    assert (world.row(row)["state"], world.row(row)["reason"]) == ("inbox", "Which bucket?")
    world.sql("set search_path = workboard_private, workboard")
    assert world.sql("select attempt_failed(h, l) from holds h join leases l using (fence)") == [
        {"attempt_failed": False}
    ]
    assert "--to inbox" in world.task("prime", seat="a").out
    world.ok("move", row, "ready")
    assert world.row(row)["reason"] is None


def use_handbooks_command(world):
    world.configure(re.search(r"(?s)```toml\n(\[briefs\].*?)```", HANDBOOK.read_text())[1])


@pytest.mark.parametrize(("reply", "code"), [("echo OK", 0), ("echo Which server?", 1), ("exit 1", 69)])
def test_handbooks_command_turns_the_models_reply_into_a_verdict(world, tmp_path, monkeypatch, reply, code):
    (tmp_path / "claude").write_text(f"#!/bin/sh\ncat >/dev/null\n{reply}\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    use_handbooks_command(world)
    assert world.task("add", "Retry uploads", "--body", UNTESTED, "--ready").code == code


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_handbooks_command_asks_the_real_program(world):
    if not world.connection.info.host.startswith("/"):
        pytest.skip("only a Unix socket reaches the board from the agents' network namespace")
    use_handbooks_command(world)
    with open_rig("claude") as rig:
        rig.env |= world.env | GIT_ENV
        done = rig.run("work-task", "add", "Retry uploads", "--body", UNTESTED, "--ready", "--as", "a")
        assert UNTESTED in (rig.folder / "requests.jsonl").read_text()
    assert (done.returncode, SIDE_ANSWER in done.stderr) == (1, True), done.stderr  # the mock's reply without tools
