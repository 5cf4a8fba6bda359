"""The environment that an agent runs in, whoever starts it: a seat's launcher or a runner."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from workboard.core.roster.vendor import Vendor
from workboard.core.settings import Settings

# The launcher may itself be an agent, or a git hook. These would tell the new agent that it runs inside that one.
_NOT_INHERITED = (
    "WORKBOARD_", "TMUX", "COLUMNS", "LINES", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE",
    "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_BRIDGE_SESSION_ID", "CLAUDE_CODE_MESSAGING_", "CODEX_THREAD_ID", "CODEX_SANDBOX",
)  # fmt: skip


def agent_environment(settings: Settings, seat: str, vendor: Vendor) -> dict[str, str]:
    """Build the whole environment of a seat's agent: the vendor's, with the seat's identity and our commands."""
    env = vendor_environment(vendor)
    env["PATH"] = os.pathsep.join([str(own_commands(settings.home)), env.get("PATH", os.defpath)])
    ours = {
        "WORKBOARD_SEAT": seat,
        "WORKBOARD_HOME": settings.home,
        "WORKBOARD_ROSTER": settings.roster_path,
        "WORKBOARD_URL": settings.url,
        "WORKBOARD_TMUX_SOCKET": settings.tmux_socket,
    }
    return env | {name: str(value) for name, value in ours.items() if value}


def vendor_environment(vendor: Vendor) -> dict[str, str]:
    """Build the part that all of a vendor's seats share: this process's environment, under the vendor's `env`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    return inherited | dict(vendor.env)


def own_commands(home: Path) -> Path:
    """Make a folder with just this install's two commands. Its whole bin would shadow the agent's python and pip."""
    folder = home / "bin"
    folder.mkdir(parents=True, exist_ok=True)
    places = [sysconfig.get_path("scripts"), str(Path(sys.argv[0]).resolve().parent), os.environ.get("PATH", "")]
    for name in ("work-task", "workboard"):
        if found := shutil.which(name, path=os.pathsep.join(places)):
            draft = folder / f".{name}.{os.urandom(4).hex()}"
            draft.symlink_to(Path(found).resolve())
            draft.replace(folder / name)
    return folder
