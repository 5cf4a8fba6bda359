"""Where each agent program keeps its user's settings, and which of its events workboard listens to."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SHARED_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PermissionRequest", "Stop")


@dataclass(frozen=True)
class ConfigLayout:
    hooks: Path
    events: tuple[str, ...]
    instructions: Path
    mcp_servers: Path
    first_run: str  # what the program will ask its user, which workboard never answers for them
    allows_comments: bool = False
    has_status_line: bool = False
    sandbox: Path | None = None
    withholds_secrets: bool = False  # from an MCP server, unless its entry names them


def _claude(env: Mapping[str, str] = {}) -> ConfigLayout:
    folder = _folder(env, "CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    return ConfigLayout(
        hooks=folder / "settings.json",
        events=(*_SHARED_EVENTS, "PostToolUseFailure", "StopFailure"),
        instructions=folder / "CLAUDE.md",
        mcp_servers=(_folder(env, "CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json",
        first_run="Claude Code runs no hook until you trust the seats' folder",
        has_status_line=True,
    )


def _codex(env: Mapping[str, str] = {}) -> ConfigLayout:
    folder = _folder(env, "CODEX_HOME") or Path.home() / ".codex"
    override = folder / "AGENTS.override.md"  # where there is one, Codex reads it instead
    return ConfigLayout(
        hooks=folder / "hooks.json",
        events=(*_SHARED_EVENTS, "Interrupt"),
        instructions=override if override.is_file() and override.stat().st_size else folder / "AGENTS.md",
        mcp_servers=folder / "config.toml",
        first_run="Codex runs no hook until you have reviewed it",
        sandbox=folder / "config.toml",
    )


def _gemini(env: Mapping[str, str] = {}) -> ConfigLayout:
    folder = (_folder(env, "GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    return ConfigLayout(
        hooks=folder / "settings.json",
        events=("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "Notification", "AfterAgent"),
        instructions=folder / "GEMINI.md",
        mcp_servers=folder / "settings.json",
        first_run="Gemini CLI asks whether you trust the seats' folder",
        allows_comments=True,
        withholds_secrets=True,
    )


def _folder(env: Mapping[str, str], variable: str) -> Path | None:
    value = env.get(variable, os.environ.get(variable))
    return Path(value).expanduser().absolute() if value else None


# Each takes the `env` of a vendor's profile, which its seats get on top of ours.
LAYOUTS = {"claude": _claude, "codex": _codex, "gemini": _gemini}


# workboard's entries in a settings object. All three programs state hooks in the same shape.


Table = dict[str, Any]

_OURS = re.compile(r"(?:\S*/workboard|'.*/workboard'|workboard) hook \w+")
# A user's own status line gets the same input and keeps the screen, even if workboard is removed without an undo.
_FEED = 'printf "%s\\n" "$payload"'
_BEFORE_OURS = f"payload=$(cat); {_FEED} | "
_BEFORE_THEIRS = f" >/dev/null 2>&1; {_FEED} | eval "


def hook_command(program: Path, vendor: str) -> str:
    return shlex.join([str(program), "hook", vendor])


def add_hooks(settings: Table, events: Sequence[str], command: str) -> None:
    """An entry that is already there keeps its place, since Codex ties its trust in a hook to that."""
    for event in events:
        groups = _member(_member(settings, "hooks", dict), event, list)
        ours = list(_our_handlers(groups))
        for handler in ours:
            handler["command"] = command
        if not ours:
            groups.append({"hooks": [{"type": "command", "command": command}]})


def remove_hooks(settings: Table) -> None:
    hooks = settings.get("hooks")
    if not isinstance(hooks, dict):
        return
    for event, groups in list(hooks.items()):
        if not any(_our_handlers(groups)):
            continue
        for group in [group for group in groups if any(_our_handlers([group]))]:
            group["hooks"] = [handler for handler in group["hooks"] if not _is_ours(handler)]
            if not group["hooks"]:
                groups.remove(group)
        if not groups:
            del hooks[event]
        if not hooks:
            del settings["hooks"]


def programs(settings: Table) -> dict[str, str]:
    """For each event that has a hook of ours, the program that it runs."""
    hooks = settings.get("hooks")
    events = hooks.items() if isinstance(hooks, dict) else ()
    return {event: shlex.split(ours["command"])[0] for event, groups in events for ours in _our_handlers(groups)}


def add_status_line(settings: Table, command: str) -> None:
    line = _member(settings, "statusLine", dict)
    theirs = _their_status_command(line)
    line.setdefault("type", "command")
    line["command"] = f"{_BEFORE_OURS}{command}{_BEFORE_THEIRS}{shlex.quote(theirs)}" if theirs else command


def remove_status_line(settings: Table) -> None:
    line = settings.get("statusLine")
    if not isinstance(line, dict):
        return
    if _is_ours(line):
        del settings["statusLine"]
    elif theirs := _their_status_command(line):
        line["command"] = theirs


def _their_status_command(line: Table) -> str | None:
    command = line.get("command")
    if not isinstance(command, str) or _is_ours(line):
        return None
    if command.startswith(_BEFORE_OURS) and _BEFORE_THEIRS in command:
        return " ".join(shlex.split(command.partition(_BEFORE_THEIRS)[2]))
    return command


def _our_handlers(groups: object) -> Iterator[Table]:
    for group in groups if isinstance(groups, list) else []:
        if isinstance(group, dict) and isinstance(group.get("hooks"), list):
            yield from filter(_is_ours, group["hooks"])


def _is_ours(handler: object) -> bool:
    return isinstance(handler, dict) and _OURS.fullmatch(str(handler.get("command"))) is not None


def _member(table: Table, key: str, kind: type) -> Any:
    if table.get(key) is None:
        table[key] = kind()
    if not isinstance(table[key], kind):
        raise ValueError(f"{key!r} must be {'a list' if kind is list else 'an object'}")
    return table[key]
