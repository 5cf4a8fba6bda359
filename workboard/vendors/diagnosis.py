"""Reading an agent program's layers of settings, to find those that would stop a seat.

Each program's own `diagnosis` module lists its layers and says which values are faults. `doctor` prints them.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from json import dumps
from pathlib import Path
from typing import Any, NamedTuple

from workboard.core.json_objects import lookup
from workboard.core.text import some
from workboard.vendors.config_files import read_settings
from workboard.vendors.program import Table

# Where a setting is, if not in a file.
COMMAND, ENVIRONMENT = "the launch command", "the environment"

# The effects that several programs' settings have.
NO_HOOKS = "switches workboard's hooks off"
NO_SHELL = "keeps the agent from running `work-task`"
NO_INSTRUCTIONS = "keeps the repository's own instructions from loading"


@dataclass(frozen=True)
class AgentStart:
    """How a seat's agent would be started, and what its commands have to reach."""

    env: Mapping[str, str]
    argv: Sequence[str]
    clone: Path | None = None  # whose project settings apply
    variables: Sequence[str] = ()  # those that its commands and hooks must be able to read
    folders: Sequence[Path] = ()  # those that its commands write in
    socket: Path | None = None  # the folder of the board's socket; None for a board on the network
    committed: Callable[[Path], str | None] | None = None  # a file of the clone as a new worktree would have it

    def layer(self, path: Path, *, comments: bool = False) -> "Layer":
        """Read a file that may be the project's."""
        return read_layer(path, comments=comments, text=self.committed(path) if self.committed else None)


class Setting(NamedTuple):
    source: Path | str  # its file, or COMMAND or ENVIRONMENT
    name: str
    value: Any = None  # None: a flag, which has no value, or a key that is missing

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name} = {dumps(self.value, default=str)}"


class SettingFault(NamedTuple):
    setting: Setting
    effect: str  # completes the sentence "SETTING in FILE …"
    fatal: bool = True  # otherwise a seat works, with less than it could have
    fixed_by_setup: bool = False


class Layer(NamedTuple):
    source: Path | str
    table: Table


class Layers:
    """A program's settings, from the weakest layer to the one that overrides all others."""

    def __init__(self, layers: Iterable[Layer]) -> None:
        self.layers = list(layers)

    def each(self, *keys: str) -> Iterator[Setting]:
        """Yield the setting from every layer that has it, the strongest first. Lists are often merged like this."""
        for source, table in reversed(self.layers):
            if (found := lookup(table, *keys)) is not None:
                yield Setting(source, ".".join(keys), found)

    def get(self, *keys: str) -> Setting | None:
        """Find the setting that is in force."""
        return next(self.each(*keys), None)

    def where(self, *keys: str, equals: object) -> Setting | None:
        """Find the setting that is in force, if it has this value."""
        found = self.get(*keys)
        return found if found and found.value == equals else None

    def items(self, *keys: str) -> Iterator[Setting]:
        """Yield each string of a list that is merged across layers, as a setting of its own."""
        for setting in self.each(*keys):
            items = setting.value if isinstance(setting.value, list) else []
            yield from (setting._replace(value=[item]) for item in items if isinstance(item, str))


def read_layer(path: Path, *, comments: bool = False, text: str | None = None) -> Layer:
    return Layer(path, read_settings(path, comments=comments, text=text))


def flag(argv: Sequence[str], *names: str) -> Setting | None:
    """Find a flag of the launch command that takes no value."""
    return next((Setting(COMMAND, word) for word in argv if word in names), None)


def options(argv: Sequence[str], *names: str) -> list[Setting]:
    """Find each `--name VALUE` or `--name=VALUE` of the launch command."""
    found = []
    for word, following in zip(argv, [*argv[1:], ""], strict=True):
        name, joined, value = word.partition("=")
        if name in names:
            found.append(Setting(COMMAND, name, value if joined else following))
    return found


def listed(argv: Sequence[str], name: str) -> list[str]:
    """Read the values of an option that takes many, as words of their own or with commas between."""
    words: list[str] = []
    for at, word in enumerate(argv):
        if word == name:
            words += takewhile(lambda each: not each.startswith("-"), argv[at + 1 :])
        elif word.startswith(f"{name}="):
            words.append(word.removeprefix(f"{name}="))
    return [value.strip() for word in words for value in word.split(",")]


def switch(env: Mapping[str, str], name: str) -> Setting | None:
    """Find a variable that is set to anything but a way of writing "off"."""
    is_on = env.get(name, "").strip().lower() not in ("", "0", "false", "no", "off")
    return Setting(ENVIRONMENT, name, env[name]) if is_on else None


def causing(effect: str, *settings: Setting | None, fatal: bool = True) -> list[SettingFault]:
    """Make a fault of each setting that was found."""
    return [SettingFault(setting, effect, fatal) for setting in settings if setting]


def hiding(setting: Setting | None, names: Sequence[str]) -> list[SettingFault]:
    """Say that a setting hides these variables, if any. A seat may not need every credential that it was given."""
    fatal = any(name == "PATH" or name.startswith("WORKBOARD_") for name in names)
    return causing(f"hides {some(names)} from the agent's commands", setting, fatal=fatal) if names else []


def overriding(tables: Iterable[Setting], start: AgentStart) -> Iterator[SettingFault]:
    """Check tables of variables that a program sets for its commands. Their values may be secret, and are left out."""
    for source, table, variables in tables:
        for name, value in variables.items() if isinstance(variables, dict) else ():
            setting = Setting(source, f"{table}.{name}")
            if name == "PATH" and not shutil.which("work-task", path=str(value)):
                yield SettingFault(setting, "takes `work-task` off the PATH of the agent's commands")
            elif name.startswith("WORKBOARD_") and name in start.variables and value != start.env.get(name):
                yield SettingFault(setting, "overrides the value that each seat is launched with")


def unwritable(start: AgentStart, roots: Iterable[Path]) -> list[str]:
    """List the folders that a seat writes in and that lie under none of a sandbox's roots."""
    opened = [root.resolve() for root in roots]
    return [str(folder) for folder in start.folders if not any(map(folder.resolve().is_relative_to, opened))]
