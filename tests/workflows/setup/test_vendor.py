import json
import subprocess
import tomllib

import pytest

from tests.support.hook_payloads import FOLDER
from tests.support.world import run_in_process
from workboard.core.errors import InvalidError
from workboard.core.settings import Settings
from workboard.vendors import jsonc
from workboard.workflows.setup.vendor import set_up, undo

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify-send 'workboard hook x'"}]}
THEIR_FILES = {
    ".claude/settings.json": json.dumps(
        {"model": "opus", "hooks": {"Stop": [THEIR_HOOK]}, "statusLine": {"type": "command", "command": "wc -c # 'é"}},
        indent=4,
    ),
    ".claude/CLAUDE.md": "\ufeff# Mine\r\nBe brief.",
    ".codex/config.toml": '# mine\nmodel = "m" # why\n\n[sandbox_workspace_write]\nwritable_roots = ["/mine"]\n',
    ".codex/AGENTS.md": "Be brief.\n",
    ".copilot/config.json": '// This file is managed automatically.\n{\n  "trustedFolders": ["/mine"]\n}\n',
    ".copilot/settings.json": '{"hooks": {"Stop": [{"type": "command", "bash": "mine"}]}} // why\n',
    ".gemini/settings.json": '{\n  // mine\n  "ui": {"theme": "a//b"} // why\n}\n',
}
VENDORS = ["claude", "codex", "copilot", "gemini"]
BARE_FILES = {".codex/config.toml": "a = 1\n", ".claude/settings.json": "{}\n"}
EMPTY_TABLES = {
    ".claude/settings.json": '{"permissions": {"allow": []}, "env": {"A": "secret"}, "hooks": {"Stop": [ ]}}',
    ".claude.json": '{"mcpServers":{},"projects":{}}',
    ".codex/config.toml": "[projects]\n\n[mcp_servers]\n[sandbox_workspace_write]\nwritable_roots = [ ]\n\n\n",
    ".codex/hooks.json": '{"hooks": null}',
    ".gemini/settings.json": '{ "mcpServers": { /* none */ }, "hooks": {} }',
}
ODD_ENDINGS = {
    ".claude/settings.json": "",
    ".claude/CLAUDE.md": "\n\n",
    ".codex/config.toml": '\ufeffa = 1\r\nb = 2\n[projects."/a"]\r\ntrust_level = "trusted"',
    ".gemini/settings.json": " \r\n",
}


@pytest.fixture
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


@pytest.fixture
def where(tmp_path):
    return Settings.from_env({"WORKBOARD_HOME": str(tmp_path / "state")})


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def snapshot(folder):
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def claude_settings(user):
    return json.loads((user / ".claude/settings.json").read_text())


def sandbox(user):
    return tomllib.loads((user / ".codex/config.toml").read_text())["sandbox_workspace_write"]


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("files", [{}, THEIR_FILES, BARE_FILES, EMPTY_TABLES, ODD_ENDINGS])
def test_a_repeat_changes_nothing_and_an_undo_restores_every_byte(user, where, vendor, files):
    write(user, files)
    before = snapshot(user)
    assert set_up(where, vendor).changed
    assert set_up(where, vendor, allow=True).changed
    installed = snapshot(user)
    assert set_up(where, vendor).changed == []
    assert snapshot(user) == installed
    undo(where, vendor)
    assert snapshot(user) == before
    assert undo(where, vendor).changed == []


def test_the_users_hooks_comments_and_instructions_stay(user, where):
    write(user, THEIR_FILES)
    for vendor in VENDORS:
        set_up(where, vendor)
    theirs, ours = claude_settings(user)["hooks"]["Stop"]
    assert theirs == THEIR_HOOK
    assert ours["hooks"][0]["command"].endswith("/workboard hook claude")
    gemini = (user / ".gemini/settings.json").read_text()
    assert gemini.startswith('{\n  // mine\n  "ui": {"theme": "a//b"}, // why\n')
    assert "BeforeAgent" in jsonc.load(gemini, comments=True)["hooks"]
    assert (user / ".codex/config.toml").read_text().startswith('# mine\nmodel = "m" # why\n')
    assert (user / ".codex/AGENTS.md").read_text().startswith("Be brief.\n\n<!-- workboard: begin -->\n## Work board")


def test_an_undo_keeps_what_the_user_added_since(user, where):
    set_up(where, "claude")
    edited = claude_settings(user) | {"model": "opus"}
    edited["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    instructions = user / ".claude/CLAUDE.md"
    text = f"Above.\n{instructions.read_text()}Below.\n"
    write(user, {".claude/settings.json": json.dumps(edited), ".claude/CLAUDE.md": text})
    undo(where, "claude")
    assert claude_settings(user) == {"model": "opus", "hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]}}
    assert instructions.read_text() == "Above.\nBelow.\n"


def test_a_moved_install_is_pointed_to_in_place(user, where):
    old = {"hooks": [{"type": "command", "command": "'/old place/workboard' hook claude", "timeout": 9}]}
    write(user, {".claude/settings.json": json.dumps({"hooks": {"Stop": [old, THEIR_HOOK]}})})
    set_up(where, "claude")
    (ours,), _ = (group["hooks"] for group in claude_settings(user)["hooks"]["Stop"])
    assert "old place" not in ours["command"]
    assert ours["timeout"] == 9


def test_the_users_status_line_still_shows_and_the_quota_is_still_recorded(user, where):
    write(user, THEIR_FILES)
    set_up(where, "claude")
    payload = (FOLDER / "claude/statusline.rate_limits.json").read_bytes() + b"\n"
    env = {"WORKBOARD_HOME": str(where.home), "PATH": "/usr/bin:/bin"}
    shown = subprocess.check_output(claude_settings(user)["statusLine"]["command"], shell=True, input=payload, env=env)
    assert int(shown) == len(payload)
    assert "five_hour" in (where.home / "usage/claude.json").read_text()


def test_codex_may_write_worktrees_and_git_folders_but_not_the_roster(user, where, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "api"], check=True)
    write(user, THEIR_FILES)
    set_up(where, "codex")
    write(where.home, {"roster.toml": f'[repos.api]\npath = "{tmp_path}/api"\n[repos.far]\npath = "/nowhere"\n'})
    set_up(where, "codex")
    own = [str(where.home / name) for name in ("worktrees", "leases", "forge", "host/jobs", "host/events")]
    assert sandbox(user) == {"network_access": True, "writable_roots": ["/mine", *own, f"{tmp_path}/api/.git"]}


@pytest.mark.parametrize(
    "text",
    [
        '[projects."/a"]\ntrust_level = "trusted"\n\n[tui]\nx = 1\n\n[projects."/b"]\ntrust_level = "untrusted"\n',
        'projects = { "/a" = { trust_level = "trusted" } }\nsandbox_workspace_write = { exclude_slash_tmp = true }\n',
        'projects."/a".trust_level = "trusted"\nsandbox_workspace_write.exclude_slash_tmp = true\nmodel = "m"\n',
    ],
)
def test_codex_trusts_the_seats_folder_however_its_settings_are_laid_out(user, where, text):
    write(user, {".codex/config.toml": text})
    set_up(where, "codex")
    before, after = tomllib.loads(text), tomllib.loads((user / ".codex/config.toml").read_text())
    assert after["projects"] == before["projects"] | {str(where.home / "worktrees"): {"trust_level": "trusted"}}
    assert after.keys() == before.keys() | {"sandbox_workspace_write", "mcp_servers", "hooks"}
    undo(where, "codex")
    assert tomllib.loads((user / ".codex/config.toml").read_text()) == before


@pytest.mark.parametrize("was", [True, False])
def test_an_undo_puts_codexs_network_back_as_it_was(user, where, was):
    write(user, {".codex/config.toml": f"[sandbox_workspace_write]\nnetwork_access = {str(was).lower()}\n"})
    set_up(where, "codex")
    set_up(where, "codex")
    undo(where, "codex")
    assert sandbox(user) == {"network_access": was}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".claude/settings.json", '{\n"a": 1,\n}', "line [23]"),
        (".claude/settings.json", "{} // Claude Code takes no comments", "line 1"),
        (".claude/settings.json", "[]", "one JSON object"),
        (".claude/settings.json", '{"hooks": {"Stop": {}}}', "'Stop' must be a list"),
        (".claude/settings.json", '{"hooks": {}, "hooks": {}}', "twice"),
        (".claude/settings.json", "{}".encode("utf-16"), "UTF-16"),
        pytest.param(".claude/settings.json", '{"a":' * 100_000, "nested too deeply", id="deep"),
        (".gemini/GEMINI.md", "<!-- workboard: begin -->\nmine", "workboard: end"),
        (".gemini/GEMINI.md", b"one\ncaf\xe9", "line 2 is not UTF-8"),
        (".codex/config.toml", "a = 1\nb = \n", "line 2"),
        (".codex/config.toml", "[sandbox_workspace_write]\nwritable_roots = 'x'", "must be a list"),
    ],
)
def test_a_broken_file_is_named_and_nothing_is_written(user, where, name, content, cause):
    write(user, {name: content})
    before = snapshot(user)
    with pytest.raises(InvalidError, match=f"{name}: .*{cause}"):
        set_up(where, name.split("/")[0][1:])
    assert snapshot(user) == before


def test_a_linked_file_stays_a_link_and_keeps_its_mode(user, where):
    write(user, {"dotfiles/claude.json": "{}", ".claude/CLAUDE.md": ""})
    (user / "dotfiles/claude.json").chmod(0o664)
    (user / ".claude/settings.json").symlink_to("../dotfiles/claude.json")
    set_up(where, "claude")
    assert "hooks" in json.loads((user / "dotfiles/claude.json").read_text())
    assert (user / "dotfiles/claude.json").stat().st_mode & 0o777 == 0o664


def test_a_vendor_like_codex_is_set_up_where_codex_home_says(user, where, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(user / "second"))
    write(where.home, {"roster.toml": '[vendors.second]\nlike = "codex"\n'})
    assert user / "second/hooks.json" in set_up(where, "second").changed


def test_a_vendor_whose_seats_have_a_folder_of_their_own_is_set_up_there(user, where):
    write(where.home, {"roster.toml": f'[vendors.work]\nlike = "claude"\nenv.CLAUDE_CONFIG_DIR = "{user}/work"\n'})
    assert {path.parent for path in set_up(where, "work").changed} == {user / "work"}
    undo(where, "work")
    assert snapshot(user) == {}


@pytest.mark.parametrize(("vendor", "code"), [("grok", "no_hooks"), ("clod", "unknown_vendor")])
def test_a_vendor_without_hooks_is_refused(user, where, vendor, code):
    with pytest.raises(InvalidError) as refused:
        set_up(where, vendor)
    assert refused.value.code == code


def test_the_command_names_the_files_it_changed_and_needs_no_board(user):
    changed = [str(user / ".gemini" / name) for name in ("settings.json", "GEMINI.md", "trustedFolders.json")]
    assert run_in_process("workboard", ["setup", "gemini", "--json"]).json["changed"] == changed
    assert run_in_process("workboard", ["setup", "gemini"]).out.startswith("gemini is set up already")
    assert set(run_in_process("workboard", ["setup", "gemini", "--undo", "--json"]).json["changed"]) == set(changed)


def test_the_rules_are_printed_kept_up_to_date_and_taken_out_without_the_users_own(user, where, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOARD_HOME", str(where.home))
    theirs = {"permissions": {"allow": ["Bash(git add *)", "Bash(make *)"], "deny": ["Read(.env)"]}}
    write(user, {".claude/settings.json": json.dumps(theirs)})
    assert set_up(where, "claude").rules == []
    assert claude_settings(user)["permissions"] == theirs["permissions"]

    printed = run_in_process("workboard", ["setup", "claude", "--allow"]).out
    allowed = claude_settings(user)["permissions"]["allow"]
    assert {"Bash(work-task take *)", "Bash(git commit *)", f"Edit(/{where.home}/worktrees/**)"} < set(allowed)
    assert [rule for rule in allowed if rule not in printed] == ["Bash(make *)"]

    write(where.home, {"roster.toml": f'[repos.api]\npath = "/nowhere"\nworktrees = "{tmp_path}/w[1]"\n'})
    set_up(where, "claude")
    edited = claude_settings(user)
    assert edited["permissions"]["allow"] == [*allowed, rf"Edit(/{tmp_path}/w\[1\]/**)"]

    edited["permissions"]["allow"].append("Bash(ls *)")
    write(user, {".claude/settings.json": json.dumps(edited)})
    undo(where, "claude")
    theirs["permissions"]["allow"].append("Bash(ls *)")
    assert claude_settings(user) == theirs


@pytest.mark.parametrize("vendor", VENDORS)
def test_the_tools_of_somebody_elses_server_of_our_name_are_not_allowed(user, where, vendor):
    theirs = json.dumps({"mcpServers": {"workboard": {"command": "other"}}})
    in_toml = '[mcp_servers.workboard]\ncommand = "other"\n'
    write(user, dict.fromkeys([".claude.json", ".copilot/mcp-config.json", ".gemini/settings.json"], theirs))
    write(user, {".codex/config.toml": in_toml})
    rules = "\n".join(set_up(where, vendor, allow=True).rules)
    assert ("work-task" in rules) is (vendor != "codex")
    assert "mcp" not in rules.replace(str(where.home), "")


def test_a_users_file_of_rules_that_has_our_name_is_not_replaced(user, where):
    write(user, {".gemini/policies/workboard.toml": "# mine\n"})
    before = snapshot(user)
    with pytest.raises(InvalidError, match="workboard did not write it"):
        set_up(where, "gemini", allow=True)
    assert snapshot(user) == before


def test_codex_is_allowed_nothing_that_starts_git_hooks_outside_its_sandbox(user, where):
    set_up(where, "codex", allow=True)
    assert not (user / ".codex/rules").exists()
    server = tomllib.loads((user / ".codex/config.toml").read_text())["mcp_servers"]["workboard"]
    assert (server["default_tools_approval_mode"], server["disabled_tools"]) == ("approve", ["take", "release"])


def test_the_receipt_keeps_no_copy_of_the_users_settings(user, where):
    write(user, EMPTY_TABLES)
    set_up(where, "claude", allow=True)
    assert "secret" not in (user / ".claude/workboard-setup.json").read_text()


def test_an_undo_leaves_no_empty_table_beside_what_codex_has_written_since(user, where):
    before, since = 'model = "m"\n', '\n[projects."/a"]\ntrust_level = "trusted"\n'
    write(user, {".codex/config.toml": before})
    set_up(where, "codex", allow=True)
    config = user / ".codex/config.toml"
    config.write_text(config.read_text() + since)
    set_up(where, "codex")
    undo(where, "codex")
    assert config.read_text() == before + since
