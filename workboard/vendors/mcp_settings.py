"""workboard's entry among an agent program's MCP servers. Keys that the user adds to it are kept.

Adding says whether the entry is now there. It isn't if the user has a different server of that name, which stays.
"""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import tomlkit

from workboard.core.text import newline_of
from workboard.vendors.program import Table

NAME = "workboard"
_JSON_KEY, _TOML_KEY = "mcpServers", "mcp_servers"
_START_SECONDS = 60  # the default is 10, which thirty seats starting at once can use up
_CALL_SECONDS = 1800  # the default is a minute, and a take may fetch, check out and run set-up commands
# Our tables, each with the blank line before it. Comments after the last key belong to whatever follows.
_OUR_TABLES = re.compile(
    rf"(?:^\r?\n)?^\[{_TOML_KEY}\.{NAME}(?:\.[^\]\n]+)?\].*\n(?:(?:[ \t]*(?:#.*)?\r?\n)*+[ \t]*+[^\[\s].*\n?)*",
    re.MULTILINE,
)


def add_to_json(settings: Table, program: Path, variables: Sequence[str]) -> bool:
    """Add the server to JSON settings. `variables` are passed on by name, so no secret is written to the file."""
    servers = settings[_JSON_KEY] = _servers(settings, _JSON_KEY)
    entry = servers.setdefault(NAME, _entry(program))
    if is_ours := _is_ours(entry):
        entry["command"] = str(program)
        if variables and isinstance(env := entry.setdefault("env", {}), dict):
            env |= {name: f"${{{name}:-}}" for name in variables if name not in env}
    return is_ours


def remove_from_json(settings: Table) -> None:
    servers = settings.get(_JSON_KEY)
    if isinstance(servers, dict) and _is_ours(servers.get(NAME)):
        del servers[NAME]
        if not servers:
            del settings[_JSON_KEY]


def add_to_toml(text: str, program: Path, variables: Sequence[str]) -> tuple[str, bool]:
    """Add the server to TOML settings, where it gets only the `variables` that its entry names."""
    found = _servers(tomllib.loads(text), _TOML_KEY).get(NAME)
    if found is None:
        waits = {"startup_timeout_sec": _START_SECONDS, "tool_timeout_sec": _CALL_SECONDS}
        return _appended(text, _entry(program) | {"env_vars": variables} | waits), True
    if not _is_ours(found):
        return text, False
    passed = found.get("env_vars", [])
    if not isinstance(passed, list):
        raise ValueError(f"in [{_TOML_KEY}.{NAME}], env_vars must be a list")
    document: Any = tomlkit.parse(text)
    entry = document[_TOML_KEY][NAME]
    if found["command"] != str(program):
        entry["command"] = str(program)
    if missing := [name for name in variables if name not in passed]:
        entry.setdefault("env_vars", tomlkit.array()).extend(missing)
    return document.as_string(), True


def default_in_toml(text: str, key: str, value: object) -> tuple[str, object]:
    """Give a key of the server's entry this value, unless the user has set it. Returns the text and the key's value."""
    entry = tomllib.loads(text)[_TOML_KEY][NAME]
    if key in entry:
        return text, entry[key]
    newline = newline_of(text)
    header = f"[{_TOML_KEY}.{NAME}]{newline}"
    if header in text:  # tomlkit would put the key after the comments that belong to the next table
        return text.replace(header, header + tomlkit.dumps({key: value}).replace("\n", newline), 1), value
    document: Any = tomlkit.parse(text)
    document[_TOML_KEY][NAME][key] = value
    return document.as_string(), value


def remove_from_toml(text: str) -> str:
    servers = tomllib.loads(text).get(_TOML_KEY)
    if not (isinstance(servers, dict) and _is_ours(servers.get(NAME))):
        return text
    document: Any = tomlkit.parse(text)
    del document[_TOML_KEY][NAME]
    removed: str = document.as_string()
    # tomlkit also drops the comments above the next table, so prefer a plain cut that means the same.
    with suppress(tomllib.TOMLDecodeError):
        if tomllib.loads(cut := _OUR_TABLES.sub("", text)) == tomllib.loads(removed):
            return cut
    return removed


def _appended(text: str, entry: Table) -> str:
    """Append the entry as text: tomlkit may put a new header amid dotted keys, where it captures those that follow."""
    newline = newline_of(text)
    table = f"[{_TOML_KEY}.{NAME}]\n{tomlkit.dumps(entry)}".replace("\n", newline)
    longer = (text and text + newline) + table
    with suppress(tomllib.TOMLDecodeError):
        tomllib.loads(longer)
        return longer
    document: Any = tomlkit.parse(text)  # the servers are in an inline table, which no header may extend
    inline = tomlkit.inline_table()
    inline.update(entry)
    document[_TOML_KEY][NAME] = inline
    return str(document.as_string())


def _entry(program: Path) -> Table:
    return {"command": str(program), "args": ["mcp"]}


def _servers(settings: Table, key: str) -> Table:
    servers = settings.get(key) or {}
    if not isinstance(servers, dict):
        raise ValueError(f"{key!r} must hold servers by name")
    return servers


def _is_ours(entry: object) -> bool:
    match entry:
        case {"command": str(command), "args": ["mcp", *_]}:
            return PurePath(command).name == "workboard"
    return False
