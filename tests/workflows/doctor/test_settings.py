"""Users' own settings that would stop a seat are named, with their file."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.world import git
from workboard.core.files import write_whole
from workboard.core.roster.vendor import shipped_vendor
from workboard.vendors.diagnosis import COMMAND, ENVIRONMENT, AgentStart
from workboard.vendors.program import programs
from workboard.workflows.doctor.seats import check_settings, check_trust
from workboard.workflows.setup.folders import seat_folders

CLAUDE, CODEX, GEMINI = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"
COPILOT = ".copilot/settings.json"
OPENED = '[sandbox_workspace_write]\nnetwork_access = true\nwritable_roots = ["/work"]\n'
SANDBOX = {"enabled": True}
SOCKETS = SANDBOX | {"network": {"allowAllUnixSockets": True}}
REDACTION = "environmentVariableRedaction"

# Where a setting is, what it is, and words of what doctor says. None: it is in no seat's way.
CASES = {
    "claude": [
        (CLAUDE, {"disableAllHooks": True}, "disableAllHooks = true switches"),
        (CLAUDE, {"disableAllHooks": False, "allowManagedHooksOnly": True, "editorMode": "vim"}, None),
        (f"clone/{CLAUDE}", {"disableAllHooks": True}, "disableAllHooks"),
        ("clone/.claude/settings.local.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("managed/managed-settings.json", {"allowManagedHooksOnly": True}, "allowManagedHooksOnly"),
        ("managed/managed-settings.d/10.json", {"strictPluginOnlyCustomization": ["mcp", "hooks"]}, "hooks off"),
        (COMMAND, ["--bare"], "--bare switches"),
        (COMMAND, ["--setting-sources=project,local"], "hooks off"),
        (COMMAND, ["--setting-sources", "user"], "instructions"),
        (COMMAND, ["--settings", '{"disableAllHooks": true}'], "disableAllHooks"),
        (COMMAND, ["--permission-mode", "plan"], "from running `work-task`"),
        (COMMAND, ["--disallowedTools", "Edit", "Bash"], "from running `work-task`"),
        (COMMAND, ["--disallowed-tools=Edit Bash(work-task *)"], "from running `work-task`"),
        (COMMAND, ["--disallowedTools", "Bash(git push *),Edit"], None),
        (ENVIRONMENT, {"CLAUDE_CODE_SAFE_MODE": "1"}, "CLAUDE_CODE_SAFE_MODE"),
        (ENVIRONMENT, {"CLAUDE_CODE_SIMPLE": "0"}, None),
        (CLAUDE, {"env": {"CLAUDE_CODE_SIMPLE": "1"}}, "env.CLAUDE_CODE_SIMPLE"),
        (CLAUDE, {"env": {"WORKBOARD_SEAT": "other", "EDITOR": "vi"}}, "env.WORKBOARD_SEAT overrides"),
        (CLAUDE, {"env": {"PATH": "/nowhere"}}, "off the PATH"),
        (CLAUDE, {"permissions": {"deny": ["Bash(work-task:*)"]}}, "permissions.deny"),
        (CLAUDE, {"permissions": {"deny": ["Bash(rm *)", "Read"]}}, None),
        (CLAUDE, {"sandbox": SANDBOX}, "sandbox.enabled = true shuts"),
        (CLAUDE, {"sandbox": SANDBOX | {"excludedCommands": ["work-task"]}}, "shuts"),  # that is the bare word alone
        (CLAUDE, {"sandbox": SANDBOX | {"excludedCommands": ["work-task *"]}}, None),
        (CLAUDE, {"sandbox": SOCKETS}, "writing in /work/trees"),
        (CLAUDE, {"sandbox": SOCKETS | {"filesystem": {"allowWrite": ["/work"]}}}, None),
        (f"clone/{CLAUDE}", {"statusLine": {"command": "date"}}, "quota"),
        (CLAUDE, {"sandbox": [], "env": 1, "permissions": {"deny": [1]}}, None),
    ],
    "codex": [
        (CODEX, "features.hooks = false", "features.hooks = false switches"),
        (CODEX, "features.codex_hooks = false", "codex_hooks"),
        (f"clone/{CODEX}", "features.hooks = false", "features.hooks"),
        ("managed/requirements.toml", "allow_managed_hooks_only = true", "hooks off"),
        (CODEX, "allow_managed_hooks_only = true", None),
        (COMMAND, ["--disable", "hooks"], "features.hooks"),
        (COMMAND, ["-c", "shell_environment_policy.inherit=none"], "hides WORKBOARD_SEAT, PATH"),
        (CODEX, 'shell_environment_policy.inherit = "core"', "hides WORKBOARD_SEAT, GH_TOKEN"),
        (CODEX, 'shell_environment_policy.exclude = ["work*"]', "hides WORKBOARD_SEAT from"),
        (CODEX, 'shell_environment_policy.exclude = ["AWS_*"]', None),
        (CODEX, 'shell_environment_policy.include_only = ["PATH", "GH_*"]', "hides WORKBOARD_SEAT from"),
        (CODEX, 'shell_environment_policy.filters = { "WORK*" = "exclude" }', "hides WORKBOARD_SEAT from"),
        (CODEX, 'shell_environment_policy.filters = { "PATH" = "include" }', "hides WORKBOARD_SEAT, GH_TOKEN"),
        (CODEX, "shell_environment_policy.ignore_default_excludes = false", "hides GH_TOKEN"),
        (CODEX, 'shell_environment_policy.set.WORKBOARD_SEAT = "other"', "overrides"),
        (CODEX, "features.shell_tool = false", "from running `work-task`"),
        (CODEX, 'sandbox_mode = "read-only"', "shuts"),
        (CODEX, 'default_permissions = ":workspace"', "shuts"),
        (CODEX, 'default_permissions = "mine"', "replaces the openings"),
        (COMMAND, ["--sandbox", "read-only"], "shuts"),
        (f"clone/{CODEX}", "sandbox_workspace_write.network_access = false", "network_access = false shuts"),
        (f"clone/{CODEX}", 'sandbox_workspace_write.writable_roots = ["/tmp"]', "writing in /work/trees"),
        ("managed/managed_config.toml", 'sandbox_mode = "read-only"', "shuts"),
        (CODEX, "shell_environment_policy = { exclude = 1, filters = 2, set = 3 }", None),
    ],
    "copilot": [
        (COPILOT, '// mine\n{"disableAllHooks": true}', "disableAllHooks = true switches"),
        ("clone/.github/copilot/settings.local.json", {"disableAllHooks": True}, "hooks off"),
        (f"clone/{CLAUDE}", {"disableAllHooks": True, "sandbox": SANDBOX}, "hooks off"),
        ("managed/managed-settings.json", {"allowManagedHooksOnly": True}, "hooks off"),
        (COMMAND, ["--config-dir", "/elsewhere"], "COPILOT_HOME"),
        (COMMAND, ["--no-custom-instructions"], "instructions"),
        (COMMAND, ["--secret-env-vars=A,WORKBOARD_SEAT"], "hides WORKBOARD_SEAT from"),
        (COMMAND, ["--deny-tool", "write", "shell"], "from running `work-task`"),
        (COMMAND, ["--available-tools", "view"], "from running `work-task`"),
        (COMMAND, ["--deny-tool", "shell(rm)", "--available-tools", "view,bash", "--autopilot"], None),
        (COPILOT, {"defaultMode": "plan"}, "from running `work-task`"),
        (COPILOT, {"sandbox": SANDBOX}, "sandbox.enabled = true keeps"),
        (COPILOT, {"screenReader": True}, "never reads as idle"),
        (COPILOT, {"statusLine": {"command": "date"}}, "padding"),
        (COPILOT, {"statusLine": {"command": "date", "padding": 1}, "sandbox": []}, None),
    ],
    "gemini": [
        (GEMINI, '// mine\n{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled = false switches"),
        (f"clone/{GEMINI}", {"hooksConfig": {"disabled": ["/bin/workboard hook gemini"]}}, "hooks off"),
        (GEMINI, {"hooksConfig": {"disabled": ["lint"]}, "tools": {"sandbox": False}}, None),
        ("managed/settings.json", {"tools": {"sandbox": "docker"}}, "sandbox"),
        ("managed/system-defaults.json", {"security": {"toolSandboxing": True}}, "toolSandboxing"),
        (COMMAND, ["-s"], "sandbox"),
        (ENVIRONMENT, {"GEMINI_SANDBOX": "podman"}, "GEMINI_SANDBOX"),
        (ENVIRONMENT, {"GITHUB_SHA": "abc"}, "hides WORKBOARD_SEAT, GH_TOKEN"),
        (GEMINI, {"security": {REDACTION: {"enabled": True, "allowed": ["GH_TOKEN"]}}}, "hides GH_TOKEN"),
        (GEMINI, {"security": {REDACTION: {"blocked": ["WORKBOARD_SEAT"]}}}, None),
        (GEMINI, {"tools": {"core": ["read_file"]}}, "tools.core"),
        (GEMINI, {"tools": {"exclude": ["run_shell_command"]}}, "tools.exclude"),
        (GEMINI, {"tools": {"exclude": ["run_shell_command(rm)"]}}, None),
        (GEMINI, {"ui": {"hideFooter": True}}, "idle"),
        (GEMINI, {"context": {"fileName": "AGENTS.md"}}, "GEMINI.md"),
    ],
}


def found(home, vendor, *settings):
    argv = shipped_vendor(vendor).launch_argv()
    variables = ["WORKBOARD_SEAT", "PATH", "GH_TOKEN"]
    start = AgentStart({"HOME": str(home)}, argv, home / "clone", variables, [Path("/work/trees")], Path("/run/board"))
    write_whole(home / CODEX, OPENED)
    for place, value in settings:
        if place == COMMAND:
            start = replace(start, argv=[*start.argv, *value])
        elif place == ENVIRONMENT:
            start = replace(start, env=start.env | value)
        else:
            text = value if isinstance(value, str) else json.dumps(value)
            write_whole(home / place, f"\ufeff{text}\n{OPENED * (place == CODEX)}".replace("\n", "\r\n"))
    return [(each.setting.source, f"{each.setting} {each.effect}") for each in programs()[vendor].setting_faults(start)]


@pytest.mark.parametrize(
    ("vendor", "place", "value", "words"), [(each, *case) for each in CASES for case in CASES[each]]
)
def test_a_setting_is_named_where_it_stands_if_it_is_in_the_way(tmp_path, vendor, place, value, words):
    source = place if place in (COMMAND, ENVIRONMENT) else tmp_path / place
    named = [(where, words in said) for where, said in found(tmp_path, vendor, (place, value))]
    assert named == ([(source, True)] if words else [])


def test_only_the_layer_in_force_counts(tmp_path):
    off, on = {"disableAllHooks": True}, {"disableAllHooks": False}
    assert found(tmp_path, "claude", (CLAUDE, off), (f"clone/{CLAUDE}", on)) == []
    assert len(found(tmp_path, "claude", ("managed/managed-settings.json", off))) == 1
    profile = (".codex/night.config.toml", "features.hooks = false")
    assert found(tmp_path, "codex", profile) == []
    assert len(found(tmp_path, "codex", (COMMAND, ["-p", "night"]))) == 1
    assert (
        found(tmp_path, "codex", (CODEX, 'sandbox_mode = "read-only"'), (COMMAND, ["-s", "danger-full-access"])) == []
    )


def ailing(check, world):
    # The suite's own board may be in /dev/shm.
    return [each for each in check(world.session()) if each.state != "ok" and "/dev of their own" not in each.message]


def test_doctor_fails_on_a_clones_setting_and_on_a_file_that_it_cannot_read(world, tmp_path):
    clone = world.repo().clone
    world.configure(seats={"agent": 'vendor = "claude"'})
    write_whole(clone / CLAUDE, '{"disableAllHooks": true}')
    result = world.workboard("doctor")
    assert result.code == 1
    assert f"claude: disableAllHooks = true in {clone / CLAUDE} switches workboard's hooks off" in result.out
    write_whole(clone / CLAUDE, "{")
    [(state, message, _)] = ailing(check_settings, world)
    assert state == "failed"
    assert f"can't read {clone / CLAUDE}" in message


def test_a_setting_on_the_base_is_named_though_the_clone_has_not_checked_it_out(world):
    repository = world.repo()
    world.configure(seats={"agent": 'vendor = "claude"'})
    repository.advance(CLAUDE, '\ufeff{"disableAllHooks": true}')
    git(repository.clone, "fetch", "-q")
    [(state, message, _)] = ailing(check_settings, world)
    assert (state, "hooks off (as the file is on origin/main" in message) == ("failed", True)
    write_whole(repository.clone / CLAUDE, '{"disableAllHooks": true}')
    assert [each.message[-9:] for each in ailing(check_settings, world)] == ["hooks off"]
    repository.advance(CLAUDE, "{")
    git(repository.clone, "fetch", "-q")
    in_clone, on_base = (each.message for each in ailing(check_settings, world))
    assert (in_clone[-9:], "can't read" in on_base, "on origin/main" in on_base) == ("hooks off", True, True)


@pytest.mark.parametrize("vendor", ["claude", "codex", "gemini"])
def test_setup_fixes_what_a_repository_added_later_lacks(world, vendor):
    world.configure(seats={"agent": f'vendor = "{vendor}"'})
    assert world.workboard("setup", vendor).code == 0
    world.repo(keys=f'worktrees = "{world.folder}/trees"')
    [untrusted] = ailing(check_trust, world)
    assert "is not trusted" in untrusted.message
    assert "instructions and settings won't load" in untrusted.message
    assert [each.fix for each in ailing(check_settings, world)] == [untrusted.fix] * (vendor == "codex")
    assert world.workboard(*untrusted.fix.split()[1:]).code == 0
    assert ailing(check_trust, world) + ailing(check_settings, world) == []


def test_codex_hooks_that_are_unreviewed_or_disabled_and_its_shared_server_are_named(world, tmp_path):
    world.configure(seats={"agent": 'vendor = "codex"'})
    world.workboard("setup", "codex")
    config = tmp_path / CODEX
    config.write_text(config.read_text().replace('trusted_hash = "', 'enabled = false\ntrusted_hash = "0', 1))
    world.configure('[vendors.codex]\ncommand = "codex"')
    assert ["doesn't trust workboard's hooks" in each.message for each in ailing(check_trust, world)] == [True]
    disabled, shared = ailing(check_settings, world)
    assert "switches one of workboard's hooks off" in disabled.message
    assert "--no-daemon" in shared.message
    (tmp_path / ".codex/hooks.json").write_text('{"hooks": []}')
    assert ailing(check_trust, world) == []


def test_a_sandbox_is_opened_to_an_origin_on_this_machine_however_it_is_named(world):
    origin, clone, elsewhere = world.repo()
    for url, opened in [
        (origin, [origin]), (f"file://{origin}", [origin]), ("../origin", [origin]), (elsewhere, [elsewhere / ".git"]),
        ("git@forge.invalid:api.git", []), (clone / "gone", []),
    ]:  # fmt: skip
        git(clone, "remote", "set-url", "origin", url)
        folders = seat_folders(world.home, world.session().roster)
        assert folders[folders.index(clone / ".git") + 1 :] == opened
