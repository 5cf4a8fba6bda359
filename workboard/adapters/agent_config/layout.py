"""Where each agent program keeps its user's settings, and which of its events workboard listens to."""

import os
from dataclasses import dataclass
from pathlib import Path

_SHARED_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PermissionRequest", "Stop")


@dataclass(frozen=True)
class Layout:
    hooks: Path
    events: tuple[str, ...]
    instructions: Path
    mcp_servers: Path
    first_run: str  # what the program will ask its user, which workboard never answers for them
    allows_comments: bool = False
    has_status_line: bool = False
    sandbox: Path | None = None


def _claude() -> Layout:
    folder = _folder("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    return Layout(
        hooks=folder / "settings.json",
        events=(*_SHARED_EVENTS, "PostToolUseFailure", "StopFailure"),
        instructions=folder / "CLAUDE.md",
        mcp_servers=(_folder("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json",
        first_run="Claude Code runs no hook until you trust the seats' folder",
        has_status_line=True,
    )


def _codex() -> Layout:
    folder = _folder("CODEX_HOME") or Path.home() / ".codex"
    override = folder / "AGENTS.override.md"  # where there is one, Codex reads it instead
    return Layout(
        hooks=folder / "hooks.json",
        events=(*_SHARED_EVENTS, "Interrupt"),
        instructions=override if override.is_file() and override.stat().st_size else folder / "AGENTS.md",
        mcp_servers=folder / "config.toml",
        first_run="Codex runs no hook until you have reviewed it",
        sandbox=folder / "config.toml",
    )


def _gemini() -> Layout:
    folder = (_folder("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    return Layout(
        hooks=folder / "settings.json",
        events=("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "Notification", "AfterAgent"),
        instructions=folder / "GEMINI.md",
        mcp_servers=folder / "settings.json",
        first_run="Gemini CLI asks whether you trust the seats' folder",
        allows_comments=True,
    )


def _folder(variable: str) -> Path | None:
    return Path(os.environ[variable]).expanduser().absolute() if os.environ.get(variable) else None


LAYOUTS = {"claude": _claude, "codex": _codex, "gemini": _gemini}
