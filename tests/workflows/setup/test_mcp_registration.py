import json
import tomllib

import pytest

from workboard.core.settings import Settings
from workboard.workflows.setup.vendor import set_up, undo

FILES = {"claude": ".claude.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}
THEIR_JSON = '{\n  "mcpServers": {\n    "docs": {"command": "d"}\n  }\n}\n'


@pytest.fixture
def where(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return Settings.from_env({"WORKBOARD_HOME": str(tmp_path / "state")})


def settings_file(where, vendor, text=""):
    path = where.home.parent / FILES[vendor]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def servers(path):
    text = path.read_text()
    return tomllib.loads(text)["mcp_servers"] if path.suffix == ".toml" else json.loads(text)["mcpServers"]


@pytest.mark.parametrize(
    ("vendor", "text"),
    [
        ("claude", THEIR_JSON),
        ("gemini", THEIR_JSON),
        ("codex", '# mine\n[mcp_servers.docs]\ncommand = "d" # why\n'),
        ("codex", '[mcp_servers.docs]\r\ncommand = "d"\r\n'),
        ("codex", 'mcp_servers.docs.command = "d"\nmodel = "m"\n'),
        ("codex", 'mcp_servers = {docs = {command = "d"}}\n'),
    ],
)
def test_the_server_joins_the_users_own_and_an_undo_restores_every_byte(where, vendor, text):
    path = settings_file(where, vendor, text)
    set_up(where, vendor)
    assert servers(path)["docs"] == {"command": "d"}
    assert servers(path)["workboard"]["command"].endswith("/workboard")
    assert set_up(where, vendor).changed == []
    undo(where, vendor)
    assert path.read_bytes().decode() == text


@pytest.mark.parametrize(
    ("vendor", "text"),
    [
        ("claude", '{"mcpServers": {"workboard": {"command": "mine"}}}'),
        ("codex", '[mcp_servers.workboard]\ncommand = "mine"\n'),
    ],
)
def test_another_server_of_the_same_name_is_left_alone(where, vendor, text):
    path = settings_file(where, vendor, text)
    assert any("left as it is" in note for note in set_up(where, vendor).notes)
    undo(where, vendor)
    assert path.read_text() == text


def test_codex_passes_on_the_seat_and_the_rosters_token_and_keeps_the_users_keys(where):
    ours = '[mcp_servers.workboard]\ncommand = "/old/workboard"\nargs = ["mcp"]\nenv_vars = ["MINE"]\nenabled = false\n'
    theirs = "\n# about the next table\n[tui]\nanimations = false\n"
    path = settings_file(where, "codex", ours + theirs)
    where.home.mkdir()
    where.roster_path.write_text('[repos.api]\npath = "."\nforge = "gitea"\ntoken_env = "API_TOKEN"\n')
    set_up(where, "codex")
    entry = servers(path)["workboard"]
    assert {"MINE", "WORKBOARD_SEAT", "WORKBOARD_INSTANCE", "API_TOKEN"} <= set(entry["env_vars"])
    assert entry["command"] != "/old/workboard"
    assert entry["enabled"] is False
    undo(where, "codex")
    assert path.read_text() == theirs


def test_gemini_passes_on_secrets_by_name_and_keeps_the_users_values(where):
    ours = {"command": "workboard", "args": ["mcp"], "env": {"GH_TOKEN": "$MINE"}}
    path = settings_file(where, "gemini", json.dumps({"mcpServers": {"workboard": ours}}))
    set_up(where, "gemini")
    env = servers(path)["workboard"]["env"]
    assert (env["SSH_AUTH_SOCK"], env["GH_TOKEN"]) == ("${SSH_AUTH_SOCK:-}", "$MINE")


@pytest.mark.slow
def test_claude_codes_history_may_be_larger_than_a_settings_file(where):
    path = settings_file(where, "claude", json.dumps({"history": "x" * 3_000_000}))
    set_up(where, "claude")
    assert "workboard" in servers(path)
