"""A vendor's profile. Each field is a key of a shipped TOML profile, and of `[vendors.NAME]` in the roster."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from workboard.core.errors import InvalidError
from workboard.core.roster.decode import INLINE
from workboard.core.roster.meter import Meter
from workboard.core.vendors.screen import ScreenRules


@dataclass(frozen=True)
class Vendor:
    name: str
    like: str | None = None  # the shipped profile that this one starts from
    command: str | None = None
    model_flag: str | None = None
    effort_flag: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    programs: tuple[str, ...] = ()
    clear_by: Literal["command", "restart"] = "command"
    clear_command: str = "/clear"
    clear_confirmed_by: Literal["hook", "next-prompt", "screen", "nothing"] = "nothing"
    paste_wait: timedelta = timedelta(milliseconds=300)
    screen: ScreenRules = field(default_factory=ScreenRules)
    meter: Meter = field(default_factory=Meter, metadata=INLINE)

    def __post_init__(self) -> None:
        for key in ("command", "model_flag", "effort_flag"):
            try:
                shlex.split(getattr(self, key) or "")
            except ValueError as error:
                raise ValueError(f"{key} can't be split into words: {error}") from None
        for key, flag in (("model", self.model_flag), ("effort", self.effort_flag)):
            if flag and f"{{{key}}}" not in flag:
                raise ValueError(f"{key}_flag must say where the value goes, as in '--{key} {{{key}}}'")
        if not self.clear_command.isprintable():
            raise ValueError("clear_command must be one line of plain text")
        if not all(name.isidentifier() for name in self.env):
            raise ValueError("env takes variable names of letters, digits and _")

    @property
    def family(self) -> str:
        """The shipped vendor whose hooks and files this one has."""
        return self.like or self.name

    def launch_argv(self, model: str | None = None, effort: str | None = None) -> list[str]:
        """The words are split before the values go in, so a value stays one argument whatever it holds."""
        if self.command is None:
            hint = f"Set `command` under [vendors.{self.name}] in the roster."
            raise InvalidError("no_command", f"vendor {self.name!r} has no launch command", hint)
        argv = shlex.split(self.command)
        for slot, flag, value in (("{model}", self.model_flag, model), ("{effort}", self.effort_flag, effort)):
            if flag and value:
                argv += [word.replace(slot, value) for word in shlex.split(flag)]
        return argv
