"""`workboard claim`, with no board, roster or clone."""

import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.remotes import BareRemote
from tests.support.world import BIN, run_in_process
from workboard.core.claims import key_digest

KEY = "github:org/repo#123"
PREFIX = "refs/workboard/claims/"


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBOARD_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return BareRemote(tmp_path / "remote.git")


@pytest.fixture
def claim(remote):
    def claim(*argv, machine="box-a"):
        env = {"WORKBOARD_MACHINE_ID": machine}
        return run_in_process("workboard", ["claim", *argv, "--remote", remote.url, "--json"], env)

    return claim


def plant(remote, key, /, **record):
    return remote.plant(PREFIX + key_digest(key), json.dumps({"holder": "gone"} | record))


def test_acquire_answers_won_held_and_unavailable(claim, remote, tmp_path):
    won = claim("acquire", KEY)
    assert (won.code, won.json["claim"]["holder"]) == (0, "box-a")
    for machine in ("box-a", "box-b"):
        held = claim("acquire", KEY, machine=machine)
        assert (held.code, held.json["code"], held.json["claim"]) == (1, "held", won.json["claim"])
    remote.path.rename(tmp_path / "away")
    assert claim("acquire", KEY).code == 69


def test_default_holder_is_a_lasting_pseudonym(claim, remote):
    first, second = (claim("acquire", key, machine="").json["claim"] for key in "ab")
    assert first["holder"] == second["holder"]
    assert re.fullmatch("machine-[0-9a-f]{12}", first["holder"])
    assert socket.gethostname() not in re.split(r'[\s"<>@]', remote.commit_text(first["ref"]))


def test_bad_timing_writes_nothing(claim, remote):
    assert claim("acquire", KEY, "--ttl", "30s").json["code"] == "bad_timing"
    assert remote.refs() == []


def test_release_needs_the_holder_or_the_commit_or_force(claim, remote):
    for machine, flags in (("box-a", []), ("box-b", ["--force"]), ("box-b", ["--expect", "{commit}"])):
        commit = claim("acquire", KEY).json["claim"]["commit"]
        assert claim("release", KEY, machine="box-b").code == 1
        assert claim("release", KEY, "--expect", "0" * 40).code == 1
        assert claim("release", KEY, *(flag.format(commit=commit) for flag in flags), machine=machine).code == 0
        assert remote.refs() == []
    assert claim("release", KEY).json == claim("show", KEY).json == {"ok": True, "claim": None}


def test_release_spares_a_running_runner_of_this_machine(claim, remote):
    plant(remote, KEY, holder="box-a", runner="r", expiresAt=time.time() * 1000 + 60_000)
    assert claim("release", KEY).code == 1


def test_prune_deletes_only_what_has_expired(claim, remote):
    claim("acquire", "live")
    plant(remote, "within the skew", expiresAt=time.time() * 1000 - 1000)
    plant(remote, "expired", key="expired", expiresAt=1)
    plant(remote, "implausible", expiresAt=10**14)
    plant(remote, "unreadable")
    remote.plant(f"{PREFIX}not-a-claim", "")
    for key, at in (("old", 1), ("recent", int(time.time() * 1000))):
        remote.plant(f"refs/workboard/claims-attempts/{key_digest(key)}", json.dumps({"key": key, "at": at}))
    before = set(remote.refs())

    rehearsed = claim("prune", "--dry-run").json
    assert set(remote.refs()) == before
    assert claim("prune").json == rehearsed
    assert ([gone["key"] for gone in rehearsed["pruned"]], rehearsed["live"]) == (["expired"], 2)
    assert {ref[-40:] for ref in before - set(remote.refs())} == {key_digest("expired"), key_digest("old")}
    assert sorted(left["state"] for left in claim("ls").json["claims"]) == ["implausible", "live", "live", "unreadable"]


def test_prune_goes_by_a_counts_ref_and_not_by_the_key_that_it_gives(claim, remote):
    remote.plant(f"refs/workboard/claims-attempts/{key_digest(KEY)}", json.dumps({"key": "", "at": 1}))
    assert (claim("prune").code, remote.refs()) == (0, [])


@pytest.mark.parametrize("command", [["ls"], ["prune"], ["show", KEY], ["release", KEY]])
def test_skew_is_bounded_for_commands_that_make_no_claim(claim, command):
    assert claim(*command, "--skew", "9999999d").json["code"] == "bad_timing"


def test_unreadable_claim_can_be_deleted_by_its_ref(claim, remote):
    commit = plant(remote, KEY)
    (listed,) = claim("ls").json["claims"]
    assert claim("release", listed["ref"]).json["code"] == "bad_claim"
    assert claim("release", listed["ref"], "--expect", commit[:4]).code == 2
    assert claim("release", listed["ref"], "--expect", commit[:12]).code == 0
    assert remote.refs() == []


def test_strangers_record_can_not_drive_the_terminal(remote):
    plant(remote, KEY, holder="\x1b[2J\ud800", expiresAt=1)
    listed = run_in_process("workboard", ["claim", "ls", "--remote", remote.url])
    assert listed.code == 0
    assert "\x1b" not in listed.out


def test_roster_supplies_what_the_flags_leave_out(remote, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/roster.toml").write_text(f'[claims]\nremote = "{remote.url}"\nref_prefix = "refs/heads/c/"\n')
    assert run_in_process("workboard", ["claim", "acquire", KEY]).code == 0
    assert remote.refs() == [f"refs/heads/c/{key_digest(KEY)}"]


@pytest.mark.slow
def test_handbooks_example_runs(remote):
    example = re.search(
        r"```sh\n(git init.*?)```", (Path(__file__).parents[2] / "handbook/runners.md").read_text(), re.S
    )
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    assert f"released {KEY}" in subprocess.check_output(["sh", "-ec", example[1]], env=env, text=True)
