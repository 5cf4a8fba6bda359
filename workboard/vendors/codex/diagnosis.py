"""The settings of Codex that would stop a seat."""

import tomllib
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path
from typing import Any

from workboard.core.text import some
from workboard.vendors.codex.trust import hook_key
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
    hiding,
    options,
    overriding,
    read_layer,
    unwritable,
)
from workboard.vendors.hook_settings import our_hooks

MANAGED = Path("/etc/codex")

_POLICY, _SANDBOX = "shell_environment_policy", "sandbox_workspace_write"
_SECRETS = ("*KEY*", "*SECRET*", "*TOKEN*")  # what its default excludes match
_UNSANDBOXED = ("danger-full-access", ":danger-full-access")
_SHUT_OFF = "shuts the agent's commands off from the board"


def setting_faults(start: AgentStart, folder: Path) -> Iterator[SettingFault]:
    user_file = folder / "config.toml"
    files = [MANAGED / "config.toml", user_file]
    files += [folder / f"{profile.value}.config.toml" for profile in options(start.argv, "-p", "--profile")]
    files += [start.clone / ".codex/config.toml"] if start.clone else []
    required = read_layer(MANAGED / "requirements.toml")
    settings = Layers([*map(start.layer, files), *_given(start), read_layer(MANAGED / "managed_config.toml"), required])

    hooks = settings.get("features", "hooks") or settings.get("features", "codex_hooks")
    yield from causing(
        NO_HOOKS,
        hooks if hooks and hooks.value is False else None,
        Layers([required]).where("allow_managed_hooks_only", equals=True),
    )
    yield from causing("switches one of workboard's hooks off", *_disabled_hooks(settings, folder / "hooks.json"))
    yield from causing(NO_SHELL, settings.where("features", "shell_tool", equals=False))
    yield from causing(NO_INSTRUCTIONS, settings.where("project_doc_max_bytes", equals=0), fatal=False)
    yield from _variables(settings, start)
    yield from _sandbox(settings, start, user_file)


def _given(start: AgentStart) -> Iterator[Layer]:
    """Read the flags that override settings."""
    pairs = [each.value.partition("=")[::2] for each in options(start.argv, "-c", "--config")]
    pairs += [("sandbox_mode", each.value) for each in options(start.argv, "-s", "--sandbox")]
    for name, state in (("--enable", "true"), ("--disable", "false")):
        pairs += [(f"features.{each.value}", state) for each in options(start.argv, name)]
    for key, text in pairs:
        value: Any
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text  # as Codex takes it
        yield Layer(COMMAND, reduce(lambda inner, name: {name: inner}, reversed(key.strip().split(".")), value))


def _disabled_hooks(settings: Layers, path: Path) -> Iterator[Setting]:
    """Find what its `/hooks` menu has switched off, which it keeps under each hook's place in its file."""
    for event, place, _, _ in our_hooks(read_layer(path).table):
        for file in {path, path.parent.resolve() / path.name}:
            if off := settings.where("hooks", "state", hook_key(file, event, place), "enabled", equals=False):
                yield off


def _variables(settings: Layers, start: AgentStart) -> Iterator[SettingFault]:
    if Path(start.argv[0]).name == "codex" and not flag(start.argv, "--no-daemon", "exec", "e"):
        yield SettingFault(Setting(COMMAND, "the lack of --no-daemon"), "gives every seat the first one's variables")
    names = [name for name in start.variables if not settings.get(_POLICY, "set", name)]
    if (inherit := settings.get(_POLICY, "inherit")) and inherit.value != "all":
        yield from hiding(inherit, [name for name in names if name != "PATH" or inherit.value != "core"])
    yield from hiding(settings.where(_POLICY, "ignore_default_excludes", equals=False), _matching(names, _SECRETS))
    if excluded := settings.get(_POLICY, "exclude"):
        yield from hiding(excluded, _matching(names, excluded.value))
    if (only := settings.get(_POLICY, "include_only")) and only.value:
        yield from hiding(only, [name for name in start.variables if not _matching([name], only.value)])
    if (filters := settings.get(_POLICY, "filters")) and isinstance(filters.value, dict):
        kept = [pattern for pattern, action in filters.value.items() if action == "include"]
        dropped = _matching(names, filters.value.keys() - kept)
        hidden = [name for name in start.variables if name in dropped or not _matching([name], kept or ["*"])]
        yield from hiding(filters, hidden)
    yield from overriding(settings.each(_POLICY, "set"), start)


def _matching(names: Iterable[str], patterns: object) -> list[str]:
    listed = [str(pattern).upper() for pattern in patterns] if isinstance(patterns, Iterable) else []
    return [name for name in names if any(fnmatchcase(name.upper(), pattern) for pattern in listed)]


def _sandbox(settings: Layers, start: AgentStart, user_file: Path) -> Iterator[SettingFault]:
    allowed = settings.get("allowed_sandbox_modes")
    if allowed and allowed.value == ["read-only"]:
        yield SettingFault(allowed, _SHUT_OFF)
        return
    mode = settings.get("sandbox_mode")
    if not (mode and mode.source == COMMAND):
        mode = settings.get("default_permissions") or mode
    if flag(start.argv, "--dangerously-bypass-approvals-and-sandbox", "--yolo") or (
        mode and mode.value in _UNSANDBOXED
    ):
        return
    if mode and mode.value in ("read-only", ":read-only", ":workspace"):
        yield SettingFault(mode, _SHUT_OFF)
    elif mode and mode.name == "default_permissions":
        effect = "replaces the openings that `setup` makes in its sandbox: try a seat with `doctor --live`"
        yield SettingFault(mode, effect, fatal=False)
    else:
        yield from _openings(settings, start, user_file)


def _openings(settings: Layers, start: AgentStart, user_file: Path) -> Iterator[SettingFault]:
    def in_force(key: str) -> Setting:
        return settings.get(_SANDBOX, key) or Setting(user_file, f"the lack of {_SANDBOX}.{key}")

    network, roots = in_force("network_access"), in_force("writable_roots")
    if network.value is not True:
        yield SettingFault(network, _SHUT_OFF, fixed_by_setup=network.source == user_file)
    opened = [
        *(roots.value if isinstance(roots.value, list) else []),
        *(each.value for each in options(start.argv, "--add-dir")),
    ]
    if closed := unwritable(start, (Path(str(root)) for root in opened)):
        effect = f"keeps the agent's commands from writing in {some(closed)}"
        yield SettingFault(roots._replace(value=None), effect, fixed_by_setup=roots.source == user_file)
    if start.socket and start.socket.is_relative_to("/dev"):
        effect = f"hides the board's socket in {start.socket}, since it gives commands a /dev of their own"
        yield SettingFault(Setting(user_file, "its sandbox"), effect, fatal=False)
