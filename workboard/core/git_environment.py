"""The environment that the user's own git would have, when workboard is called from an agent's shell or a git hook."""

import os

# Set in a git hook; they would aim every command at that hook's repository.
_AIMING = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}
_COUNT, _KEY, _VALUE = "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"
# What Gemini CLI overrides for each command that it runs, and then what Copilot CLI does.
_BLANKED = {("credential.helper", ""), ("core.hookspath", ""), ("core.sshcommand", "")}
_IMPOSED = {*_BLANKED, ("safe.barerepository", "explicit")}


def users_environment() -> dict[str, str]:
    """Copy this process's environment, without what an agent program or a calling hook has done to git's settings."""
    env = {name: value for name, value in os.environ.items() if name not in _AIMING}
    overrides = _overrides(env)
    # A blank that a value follows is the user's own way of replacing a list, such as of credential helpers.
    imposed = {key.lower(): value for key, value in overrides}.items() & _IMPOSED
    if not imposed:
        return env
    env = {name: value for name, value in env.items() if not name.startswith((_KEY, _VALUE))}
    kept = [(key, value) for key, value in overrides if (key.lower(), value) not in imposed]
    env[_COUNT] = str(len(kept))
    for at, (key, value) in enumerate(kept):
        env |= {f"{_KEY}{at}": key, f"{_VALUE}{at}": value}
    # With the blanks go the system's settings, where the keychain helper and Git LFS are set up, and the keyring's bus.
    if imposed & _BLANKED and env.get("GIT_CONFIG_SYSTEM") == os.devnull:
        for name in ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"):
            env.pop(name, None)
        if env.get("DBUS_SESSION_BUS_ADDRESS") == "":
            del env["DBUS_SESSION_BUS_ADDRESS"]
    return env


def _overrides(env: dict[str, str]) -> list[tuple[str, str]]:
    """Read the settings that variables give. If they are malformed there are none, and git will say what is wrong."""
    try:
        return [(env[f"{_KEY}{at}"], env[f"{_VALUE}{at}"]) for at in range(int(env.get(_COUNT) or 0))]
    except (KeyError, ValueError):
        return []
