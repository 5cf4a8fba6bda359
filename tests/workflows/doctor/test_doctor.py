import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.homes import Home
from tests.support.world import git, run_in_process
from workboard.board.connection import SCHEMA_LEVEL

PARTS = [
    "server",
    "schema",
    "roster",
    "clones",
    "tmux",
    "hooks",
    "settings",
    "trust",
    "seats",
    "meters",
    "memory",
    "forge",
    "worktrees",
]


def ailing(part=None):
    """The findings that are not ok, once it is checked that every part was reported and the exit code agrees."""
    result = run_in_process("workboard", ["doctor", "--json"])
    checks = result.json["checks"]
    assert list(dict.fromkeys(each["check"] for each in checks)) == PARTS
    assert result.code == any(each["state"] == "failed" for each in checks)
    assert all(each["mend"] for each in checks if each["state"] in ("failed", "warning"))
    wanted = [part] if part else set(PARTS) - {"seats"}  # none of a test's seats is running
    return [each for each in checks if each["state"] != "ok" and each["check"] in wanted]


def assert_fixed_by_its_command(part, state):
    [found] = ailing(part)
    assert found["state"] == state
    subprocess.run(found["mend"], shell=True, check=True, capture_output=True)
    assert ailing(part) == []


def test_a_healthy_board_passes_and_nothing_changes(world):
    world.repo()
    world.ok("take", world.add(repo="api"), seat="a")

    def state():
        files = {path: path.stat().st_mtime_ns for path in world.folder.rglob("*")}
        return files, world.sql("select * from workboard_private.head")

    before = state()
    assert ailing() == []
    assert state() == before


@pytest.mark.slow
def test_from_nothing_to_a_private_server_that_doctor_never_starts(tmp_path, monkeypatch):
    home = Home(tmp_path / "home")
    monkeypatch.setenv("WORKBOARD_HOME", str(home.path))
    assert {each["mend"] for each in ailing()} == {"workboard init", None}
    assert not home.path.exists()
    try:
        home.run("workboard", "init")
        assert ailing() == []
        home.run("workboard", "db", "stop")
        assert "fix: workboard db start" in home.run("workboard", "doctor", expect=1)
        assert home.server.pid is None
    finally:
        home.server.remove()


def test_with_the_server_down_the_rest_is_still_checked(world, monkeypatch):
    shutil.rmtree(world.repo().clone)
    monkeypatch.setenv("WORKBOARD_URL", f"postgresql://me:secret@/board?host={world.folder}")
    found = ailing()
    states = {each["check"]: each["state"] for each in found}
    assert [states[part] for part in ("server", "schema", "clones")] == ["failed", "skipped", "failed"]
    assert "secret" not in str(found)


@pytest.mark.slow
def test_an_old_schema_is_fixed(world):
    world.sql("update workboard_private.head set schema_level = %s", SCHEMA_LEVEL - 1)
    assert_fixed_by_its_command("schema", "failed")


@pytest.mark.slow
def test_a_roster_that_is_not_synced_is_fixed_and_a_broken_one_is_named(world):
    roster = world.home / "roster.toml"
    roster.write_text(roster.read_text() + 'new = { vendor = "scripted" }\n')
    assert_fixed_by_its_command("roster", "failed")
    roster.write_text("[seats\n")
    [found] = ailing("roster")
    assert (found["state"], str(roster) in found["mend"]) == ("failed", True)


def test_each_fault_of_a_clone_is_named(world):
    plain, no_remote, no_base, unreachable = (world.repo(name) for name in ("plain", "no-remote", "no-base", "gone"))
    shutil.rmtree(plain.clone / ".git")
    git(no_remote.clone, "remote", "remove", "origin")
    git(no_base.origin, "branch", "-m", "main", "trunk")
    shutil.rmtree(unreachable.origin)
    causes = ["not a usable git clone", "no remote origin", "no branch main", "can't read origin"]
    assert all(cause in found["message"] for cause, found in zip(causes, ailing("clones"), strict=True))


def test_tmux_is_needed_only_where_agents_sit(world, monkeypatch):
    monkeypatch.setenv("PATH", str(world.folder))
    assert "install tmux" in ailing("tmux")[0]["mend"]
    world.seats = {"operator": 'vendor = "human"', "night": 'vendor = "scripted", run = "true"'}
    world.configure()
    assert ailing() == []


@pytest.mark.slow
def test_missing_hooks_and_hooks_of_a_moved_install_are_fixed(world):
    world.add_seats("claude-1", keys='vendor = "claude"')
    assert_fixed_by_its_command("hooks", "warning")
    settings = world.folder / ".claude" / "settings.json"
    settings.write_text(settings.read_text().replace("/workboard hook", "/moved/workboard hook"))
    assert_fixed_by_its_command("hooks", "failed")
    settings.write_text(settings.read_text().replace('"timeout"', '"was"'))  # as an earlier release wrote them
    assert_fixed_by_its_command("hooks", "warning")
    settings.write_text("{")
    assert str(settings) in ailing("hooks")[0]["message"]


def test_hooks_are_looked_for_in_the_folder_that_the_vendors_profile_names(world):
    profile = f'[vendors.second]\nlike = "claude"\nenv = {{ CLAUDE_CONFIG_DIR = "{world.folder}/second" }}'
    world.configure(profile, seats={"second-1": 'vendor = "second"'})
    [found] = ailing("hooks")
    assert (f"{world.folder}/second/" in found["message"], found["mend"]) == (True, "workboard setup second")


def test_a_meter_without_a_reading_warns_and_a_broken_one_fails(world):
    seats = {"codex-1": 'vendor = "codex"', "gemini-1": 'vendor = "gemini"'}
    world.configure('[vendors.gemini]\nusage_command = "false"', seats=seats)
    assert [found["state"] for found in ailing("meters")] == ["warning", "failed"]


def test_a_token_that_the_forge_refuses_is_named_and_never_shown(github_project, monkeypatch):
    assert ailing("forge") == []
    assert not (github_project.world.home / "forge").exists()
    for name in github_project.site.env:
        if "TOKEN" in name:
            monkeypatch.setenv(name, "wrong-secret")
    [found] = ailing("forge")
    assert (found["state"], "TOKEN" in found["mend"], "wrong-secret" in str(found)) == ("failed", True, False)


@pytest.mark.slow
def test_orphaned_lost_and_finished_worktrees_are_fixed(world, monkeypatch):
    clone = world.repo().clone
    git(clone, "worktree", "add", "-b", "stray", world.home / "worktrees" / "api" / "a stray")
    assert_fixed_by_its_command("worktrees", "warning")

    shutil.rmtree(Path(world.ok("take", world.add(repo="api", kind="research"), seat="a")["lease"]["worktree"]))
    monkeypatch.setenv("WORKBOARD_INSTANCE", "in-a")
    assert_fixed_by_its_command("worktrees", "failed")

    world.ok("release", "--to", "done", "--evidence", "found it", seat="a")
    assert_fixed_by_its_command("worktrees", "warning")
