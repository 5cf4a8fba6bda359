"""The settings of Claude Code that would stop a seat."""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from workboard.core.errors import InvalidError
from workboard.core.text import some
from workboard.vendors import jsonc
from workboard.vendors.diagnosis import (
    COMMAND,
    NO_HOOKS,
    NO_INSTRUCTIONS,
    NO_SHELL,
    AgentStart,
    Layer,
    Layers,
    Setting,
    SettingFault,
    causing,
    flag,
    listed,
    options,
    overriding,
    read_layer,
    switch,
    unwritable,
)
from workboard.vendors.program import home_of

MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")

_TAKE = "work-task take 1"  # stands for a seat's commands, against a user's patterns
_WAY_OUT = 'add "work-task *" to sandbox.excludedCommands'


def setting_faults(start: AgentStart, user_file: Path) -> Iterator[SettingFault]:
    files = {"user": user_file}
    if start.clone:
        folder = start.clone / ".claude"
        files |= {"project": folder / "settings.json", "local": folder / "settings.local.json"}
    for chosen in options(start.argv, "--setting-sources")[-1:]:
        sources = [source.strip() for source in chosen.value.split(",")]
        files = {source: path for source, path in files.items() if source in sources}
        if "user" not in sources:
            yield SettingFault(chosen, NO_HOOKS)
        if "project" not in sources:
            yield SettingFault(chosen, NO_INSTRUCTIONS, fatal=False)
    managed_files = [MANAGED / "managed-settings.json", *sorted(MANAGED.glob("managed-settings.d/*.json"))]
    managed = Layers(map(read_layer, managed_files))
    settings = Layers([*map(start.layer, files.values()), *_given(start), *managed.layers])

    yield from causing(
        NO_HOOKS,
        settings.where("disableAllHooks", equals=True),
        managed.where("allowManagedHooksOnly", equals=True),
        managed.where("strictPluginOnlyCustomization", equals=True),
        *(each for each in managed.items("strictPluginOnlyCustomization") if each.value == ["hooks"]),
        flag(start.argv, "--bare", "--safe-mode", "--restricted"),
        *(_variable(settings, start, f"CLAUDE_CODE_{name}") for name in ("SIMPLE", "SAFE_MODE", "RESTRICTED")),
    )
    yield from causing(NO_INSTRUCTIONS, _variable(settings, start, "CLAUDE_CODE_DISABLE_CLAUDE_MDS"), fatal=False)
    yield from causing(NO_SHELL, *_without_shell(settings, start))
    yield from overriding(settings.each("env"), start)
    yield from _sandbox(settings, start)
    if (line := settings.get("statusLine", "command")) and line.source != user_file:
        effect = "replaces the status line through which seats report their quota"
        yield SettingFault(Setting(line.source, "statusLine"), effect, fatal=False)


def _given(start: AgentStart) -> Iterator[Layer]:
    """Read `--settings`, which takes JSON or a file's name."""
    for given in options(start.argv, "--settings")[-1:]:
        if not given.value.lstrip().startswith("{"):
            yield start.layer((start.clone or Path()) / given.value)
            continue
        try:
            yield Layer(COMMAND, jsonc.load(given.value, comments=False))
        except (ValueError, RecursionError) as error:
            raise InvalidError("bad_settings", f"--settings in {COMMAND} is not valid JSON: {error}") from None


def _variable(settings: Layers, start: AgentStart, name: str) -> Setting | None:
    """Find a variable that is on. The settings' own `env` overrides the one that it is started with."""
    if found := settings.get("env", name):
        return found if switch({name: str(found.value)}, name) else None
    return switch(start.env, name)


def _without_shell(settings: Layers, start: AgentStart) -> Iterator[Setting]:
    yield from (denied for denied in settings.items("permissions", "deny") if _denies_take(denied.value[0]))
    for name in ("--disallowedTools", "--disallowed-tools"):
        rules = re.findall(r"\w+(?:\([^)]*\))?", " ".join(listed(start.argv, name)))
        yield from (Setting(COMMAND, name, rule) for rule in rules if _denies_take(rule))
    mode = next(reversed(options(start.argv, "--permission-mode")), settings.get("permissions", "defaultMode"))
    if mode and mode.value == "plan":
        yield mode


def _sandbox(settings: Layers, start: AgentStart) -> Iterator[SettingFault]:
    enabled = settings.where("sandbox", "enabled", equals=True)
    if not enabled or any(_covers(each.value[0]) for each in settings.items("sandbox", "excludedCommands")):
        return
    roots = [_path(each.value[0], start) for each in settings.items("sandbox", "filesystem", "allowWrite")]
    if not _allows_socket(settings, start):
        yield SettingFault(enabled, f"shuts the agent's commands off from the board: {_WAY_OUT}")
    elif closed := unwritable(start, roots):
        yield SettingFault(enabled, f"keeps `work-task` from writing in {some(closed)}: {_WAY_OUT}")


def _allows_socket(settings: Layers, start: AgentStart) -> bool:
    """Its network is an HTTP and SOCKS proxy, which libpq can't use. Only macOS can allow one socket by its path."""
    if start.socket is None:
        return False
    sockets = settings.items("sandbox", "network", "allowUnixSockets") if sys.platform == "darwin" else ()
    return bool(settings.where("sandbox", "network", "allowAllUnixSockets", equals=True)) or any(
        start.socket.is_relative_to(path) or path.parent == start.socket
        for path in (_path(each.value[0], start) for each in sockets)
    )


def _denies_take(rule: str) -> bool:
    tool, _, pattern = rule.removesuffix(")").partition("(")
    return tool == "Bash" and _covers(pattern or "*")


def _covers(pattern: str) -> bool:
    return fnmatchcase(_TAKE, pattern.replace(":*", " *"))


def _path(written: str, start: AgentStart) -> Path:
    return home_of(start.env) / written[2:] if written.startswith("~/") else Path(written)
