"""What the environment says about where things are and who is acting."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self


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
            return Path(env[name]).expanduser().absolute() if env.get(name) else None

        home = path("WORKBOARD_HOME") or (path("XDG_STATE_HOME") or Path.home() / ".local/state") / "workboard"
        return cls(
            home=home,
            roster_path=path("WORKBOARD_ROSTER") or home / "roster.toml",
            url=env.get("WORKBOARD_URL") or None,
            seat=env.get("WORKBOARD_SEAT") or None,
            instance=env.get("WORKBOARD_INSTANCE") or None,
            tmux_socket=path("WORKBOARD_TMUX_SOCKET"),
        )
