"""The settings of Copilot CLI that would stop a seat."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from workboard.vendors.diagnosis import (
    COMMAND,
    NO_HOOKS,
    NO_INSTRUCTIONS,
    NO_SHELL,
    AgentStart,
    Layers,
    Setting,
    SettingFault,
    causing,
    flag,
    hiding,
    listed,
    options,
    read_layer,
)

MANAGED = Path("/Library/Application Support/GitHubCopilot" if sys.platform == "darwin" else "/etc/github-copilot")

_UNREADABLE = "changes its screen, so that a seat never reads as idle"


def setting_faults(start: AgentStart, user_file: Path) -> Iterator[SettingFault]:
    user, managed = read_layer(user_file, comments=True), Layers([read_layer(MANAGED / "managed-settings.json")])
    # It obeys the hook settings that a repository has for Claude Code too.
    folders = [start.clone / ".claude", start.clone / ".github/copilot"] if start.clone else []
    files = [folder / name for folder in folders for name in ("settings.json", "settings.local.json")]
    project = [start.layer(path, comments=True) for path in files]
    own = Layers([user, *managed.layers])

    yield from causing(
        NO_HOOKS,
        Layers([user, *project]).where("disableAllHooks", equals=True),
        managed.where("allowManagedHooksOnly", equals=True),
        managed.where("strictPluginOnlyCustomization", equals=True),
        *(each for each in managed.items("strictPluginOnlyCustomization") if each.value == ["hooks"]),
    )
    for moved in options(start.argv, "--config-dir"):
        if Path(moved.value) != user_file.parent:
            yield SettingFault(moved, "is not where `setup` writes: set COPILOT_HOME in the vendor's `env` instead")
    yield from causing(NO_INSTRUCTIONS, flag(start.argv, "--no-custom-instructions"), fatal=False)
    yield from causing(NO_SHELL, *_without_shell(own, start.argv))
    secret = listed(start.argv, "--secret-env-vars")
    yield from hiding(Setting(COMMAND, "--secret-env-vars"), [name for name in start.variables if name in secret])
    sandbox = flag(start.argv, "--sandbox") or own.where("sandbox", "enabled", equals=True)
    yield from causing("keeps `work-task` from the board's socket and the state folder", sandbox)
    yield from causing(_UNREADABLE, flag(start.argv, "--screen-reader"), own.where("screenReader", equals=True))
    padding = own.get("statusLine", "padding")
    if (line := own.get("statusLine", "command")) and not (padding and padding.value):
        yield SettingFault(Setting(line.source, "statusLine"), f"{_UNREADABLE}: give it a `padding` of 1 or more")


def _without_shell(settings: Layers, argv: Sequence[str]) -> Iterator[Setting]:
    if "bash" in listed(argv, "--excluded-tools"):
        yield Setting(COMMAND, "--excluded-tools", "bash")
    if (only := listed(argv, "--available-tools")) and "bash" not in only:
        yield Setting(COMMAND, "--available-tools", only)
    for denied in {"shell", "shell(work-task)", "shell(work-task:*)"}.intersection(listed(argv, "--deny-tool")):
        yield Setting(COMMAND, "--deny-tool", denied)
    mode = next(reversed(options(argv, "--mode")), None) or flag(argv, "--plan", "--autopilot")
    mode = mode or settings.get("defaultMode")
    if mode and "plan" in (mode.value, mode.name.removeprefix("--")):
        yield mode
