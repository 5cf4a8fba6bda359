"""The environment that an agent runs in, whoever starts it. Its config folder follows from that."""

import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from workboard.core import state
from workboard.core.errors import InvalidError
from workboard.core.git_environment import users_environment
from workboard.core.roster.decode import resolve_path
from workboard.core.roster.vendor import Vendor
from workboard.core.settings import Settings
from workboard.vendors.program import programs

# The launcher may itself be an agent. These would tell the new agent that it runs inside that one.
_NOT_INHERITED = ("WORKBOARD_", "TMUX", "COLUMNS", "LINES")
# Before a folder variable's name: what it was until a vendor's `env` moved it. Empty means unset.
_OUTER = "WORKBOARD_OUTER_"


def agent_environment(settings: Settings, seat: str, vendor: Vendor) -> dict[str, str]:
    """Build the whole environment of a seat's agent: the vendor's, with the seat's identity and our commands."""
    env = vendor_environment(settings, vendor)
    env["PATH"] = os.pathsep.join([str(own_commands(settings.home)), env.get("PATH", os.defpath)])
    return env | settings_variables(settings) | {"WORKBOARD_SEAT": seat}


def settings_variables(settings: Settings) -> dict[str, str]:
    """Give the variables that lead another process to the same board, roster and tmux server."""
    ours = {
        "WORKBOARD_HOME": settings.home,
        "WORKBOARD_ROSTER": settings.roster_path,
        "WORKBOARD_URL": settings.url,
        "WORKBOARD_TMUX_SOCKET": settings.tmux_socket,
    }
    return {name: str(value) for name, value in ours.items() if value}


def vendor_environment(settings: Settings, vendor: Vendor) -> dict[str, str]:
    """Build the part that all of a vendor's seats share: this process's environment, under the vendor's `env`.

    HOME and the config folder variables are made absolute, so that the agent, `setup`, `doctor` and the meters find one
    folder wherever each is started. If the caller is an agent, the folders of its own vendor are not passed on.
    """
    dropped = (*_NOT_INHERITED, *(prefix for each in programs().values() for prefix in each.session_variables))
    env = {name: value for name, value in users_environment().items() if not name.startswith(dropped)}
    env |= vendor.env
    user_home = _outer("HOME") or "~"
    for name in ("HOME", *(each.folder_variable for each in programs().values())):
        if name in vendor.env:
            env[name] = _absolute(vendor.env[name], settings.roster_path.parent, user_home)
            env[_OUTER + name] = _outer(name)
        elif _outer(name):
            env[name] = _absolute(_outer(name), Path(), user_home)
        else:
            env.pop(name, None)
    return env


def launch_command(
    vendor: Vendor, model: str | None = None, effort: str | None = None, prompt: str | None = None
) -> list[str]:
    """Build the command that starts one of the vendor's agents on this machine."""
    argv = [sys.executable if word == "{python}" else word for word in vendor.launch_argv(model, effort, prompt)]
    return [os.path.expanduser(argv[0]), *argv[1:]]  # noqa: PTH111  (a Path would drop the ./ of a relative command)


def _outer(name: str) -> str:
    return os.environ.get(_OUTER + name, os.environ.get(name, ""))


def _absolute(path: str, folder: Path, user_home: str) -> str:
    in_home = path == "~" or path.startswith("~/")
    try:
        return str(resolve_path(user_home + path[1:] if in_home else path, folder).absolute())
    except ValueError as error:
        raise InvalidError("bad_home", str(error)) from None


def own_command(name: str) -> Path:
    """Find this install's `workboard` or `work-task`, for an agent or a hook that may not have it on its PATH."""
    places = [sysconfig.get_path("scripts"), str(Path(sys.argv[0]).resolve().parent), os.environ.get("PATH", "")]
    if found := shutil.which(name, path=os.pathsep.join(places)):
        return Path(found).absolute()
    raise InvalidError("not_installed", f"can't find the `{name}` program", "Put it on PATH.")


def own_commands(home: Path) -> Path:
    """Make a folder with just this install's two commands. Its whole bin would shadow the agent's python and pip."""
    folder = state.commands(home)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("work-task", "workboard"):
        with suppress(InvalidError):
            draft = folder / f".{name}.{os.urandom(4).hex()}"
            draft.symlink_to(own_command(name).resolve())
            draft.replace(folder / name)
    return folder


def locate_program(name: str, folder: Path, path: str) -> str | None:
    """Return a launch command's first word as it is to be run, or None if there is no such program.

    A relative one is in the seat's own folder, and must not be looked for in a row's worktree.
    """
    name = str(folder / name) if os.sep in name else name
    return name if shutil.which(name, path=path) else None
