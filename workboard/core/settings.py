"""What the environment says about where things are and who is acting."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from workboard.core import state
from workboard.core.errors import InvalidError


class Settings(NamedTuple):
    home: Path
    roster_path: Path
    url: str | None = None
    seat: str | None = None
    instance: str | None = None
    tmux_socket: Path | None = None

    @classmethod
    def from_env(cls, env: Mapping[str, str] = os.environ) -> Self:
        def path(name: str) -> Path | None:
            return _absolute(env[name]) if env.get(name) else None

        home = path("WORKBOARD_HOME") or (path("XDG_STATE_HOME") or _absolute("~/.local/state")) / "workboard"
        return cls(
            home=home,
            roster_path=path("WORKBOARD_ROSTER") or state.roster(home),
            url=env.get("WORKBOARD_URL") or None,
            seat=env.get("WORKBOARD_SEAT") or None,
            instance=env.get("WORKBOARD_INSTANCE") or None,
            tmux_socket=path("WORKBOARD_TMUX_SOCKET"),
        )


def _absolute(path: str) -> Path:
    try:
        return Path(path).expanduser().absolute()
    except RuntimeError:
        raise InvalidError("bad_home", f"there is no home folder for {path}", "Set HOME or WORKBOARD_HOME.") from None
