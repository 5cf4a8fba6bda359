"""The settings of Gemini CLI that would stop a seat."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from workboard.vendors.diagnosis import (
    ENVIRONMENT,
    NO_HOOKS,
    NO_SHELL,
    AgentStart,
    Layers,
    Setting,
    SettingFault,
    causing,
    flag,
    hiding,
    options,
    switch,
)

MANAGED = Path("/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli")

_REDACTION = ("security", "environmentVariableRedaction")
_SECRET_NAME = re.compile("TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT")
_SHELL_TOOL = re.compile(r"(?:run_shell_command|ShellTool)(?:\(work-task\))?")


def setting_faults(start: AgentStart, user_file: Path) -> Iterator[SettingFault]:
    system = Path(start.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or MANAGED / "settings.json")
    defaults = Path(start.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.with_name("system-defaults.json"))
    project = [start.clone / ".gemini/settings.json"] if start.clone else []
    settings = Layers(start.layer(path, comments=True) for path in (defaults, user_file, *project, system))

    yield from causing(
        NO_HOOKS,
        settings.where("hooksConfig", "enabled", equals=False),
        *(each for each in settings.items("hooksConfig", "disabled") if re.search("workboard'? hook ", each.value[0])),
    )
    yield from causing(
        "runs the agent's commands in a sandbox, which shuts them off from the board",
        _whole_sandbox(settings, start),
        settings.where("security", "toolSandboxing", equals=True),
    )
    yield from causing(NO_SHELL, *_without_shell(settings, start))
    yield from _redaction(settings, start)
    yield from causing(
        "changes its screen so that it is never seen to be idle",
        settings.where("ui", "hideFooter", equals=True),
        settings.where("ui", "footer", "hideCWD", equals=True),
        flag(start.argv, "--screen-reader") or settings.where("ui", "accessibility", "screenReader", equals=True),
    )
    names = settings.get("context", "fileName")
    if names and "GEMINI.md" not in (names.value if isinstance(names.value, list) else [names.value]):
        yield SettingFault(names, "leaves out GEMINI.md, where `setup` puts the seats' instructions", fatal=False)


def _whole_sandbox(settings: Layers, start: AgentStart) -> Setting | None:
    """Its variable overrides its flag, which overrides its setting."""
    if start.env.get("GEMINI_SANDBOX"):
        return switch(start.env, "GEMINI_SANDBOX")
    if flag(start.argv, "--no-sandbox", "--sandbox=false"):
        return None
    found = settings.get("tools", "sandbox")
    is_on = found and (found.value.get("enabled") if isinstance(found.value, dict) else found.value)
    return flag(start.argv, "-s", "--sandbox", "--sandbox=true") or (
        found if is_on not in (None, False, "", "false") else None
    )


def _without_shell(settings: Layers, start: AgentStart) -> Iterator[Setting]:
    yield from (each for each in settings.items("tools", "exclude") if _SHELL_TOOL.fullmatch(each.value[0]))
    core = settings.get("tools", "core")
    if core and isinstance(core.value, list) and not any(_SHELL_TOOL.fullmatch(str(tool)) for tool in core.value):
        yield core
    mode = next(reversed(options(start.argv, "--approval-mode")), settings.get("general", "defaultApprovalMode"))
    if mode and mode.value == "plan":
        yield mode


def _redaction(settings: Layers, start: AgentStart) -> Iterator[SettingFault]:
    """Where it takes itself to be in GitHub Actions, it passes on only the variables that it knows."""
    allowed = {each.value[0].upper() for each in settings.items(*_REDACTION, "allowed")}
    names = [name for name in start.variables if name not in allowed or _SECRET_NAME.search(name)]
    in_actions = "GITHUB_SHA" if start.env.get("GITHUB_SHA") else "SURFACE" * (start.env.get("SURFACE") == "Github")
    if in_actions:
        yield from hiding(Setting(ENVIRONMENT, in_actions), [name for name in names if name != "PATH"])
    elif enabled := settings.where(*_REDACTION, "enabled", equals=True):
        yield from hiding(enabled, list(filter(_SECRET_NAME.search, names)))
        for blocked in settings.items(*_REDACTION, "blocked"):
            yield from hiding(blocked, [name for name in names if name == blocked.value[0].upper()])
