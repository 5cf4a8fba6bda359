"""A runner's settings: the roster's, under the flags, and the name that it goes by."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from workboard.core.errors import InvalidError
from workboard.core.files import locked, write_whole
from workboard.core.roster.model import ClaimsPolicy, RunnerPolicy

MAX_HOLDER = 200

Policy = TypeVar("Policy", ClaimsPolicy, RunnerPolicy)


def overridden(policy: Policy, flags: Mapping[str, Any]) -> Policy:
    """A flag that was not given is None, and leaves the file's value."""
    try:
        return replace(policy, **{name: value for name, value in flags.items() if value is not None})
    except ValueError as error:
        raise InvalidError("usage", str(error)) from None


def holder_name(home: Path) -> str:
    """WORKBOARD_MACHINE_ID, else a pseudonym. That is drawn at random: the hash of a host name can be guessed."""
    if chosen := os.environ.get("WORKBOARD_MACHINE_ID", "").strip():
        if len(chosen) > MAX_HOLDER or not chosen.isprintable():
            raise InvalidError(
                "bad_machine_id", f"WORKBOARD_MACHINE_ID must be one line of at most {MAX_HOLDER} characters"
            )
        return chosen
    path = home / "pseudonym"
    try:
        if not path.exists():
            with locked(home / "locks/pseudonym.lock", wait=60):
                if not path.exists():
                    write_whole(path, f"machine-{os.urandom(6).hex()}\n")
        return path.read_text(errors="replace").strip()[:MAX_HOLDER] or "machine"
    except OSError as error:
        message = f"can't keep this machine's pseudonym in {path}: {error.strerror}"
        raise InvalidError("no_machine_id", message, "Set WORKBOARD_MACHINE_ID or WORKBOARD_HOME.") from None
