"""Vendors as data: how each agent program is started, cleared, read and metered.

Each field is a key of a shipped profile, `vendors/NAME.toml`, and of the roster's `[vendors.NAME]`, which wins.
"""

import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, Literal

from workboard.core.errors import InvalidError
from workboard.core.roster.decode import INLINE, Decoder
from workboard.core.roster.load import folded
from workboard.core.roster.model import PROFILES, shipped_vendors
from workboard.core.roster.source import located
from workboard.core.text import suggestion

Pattern = re.Pattern[str]
Patterns = tuple[Pattern, ...]

_HINT = "usage_hint"  # a key of shipped profiles alone
_SLOTS = ("model", "effort", "git_dir", "prompt")  # each has a key NAME_flag, and their words come in this order


@dataclass(frozen=True)
class Meter:
    """How a vendor's quota is read.

    `unmetered` beats `usage_command`, which beats `usage_format`. With none, only a figure set by hand counts.
    """

    usage_format: str | None = None  # The shipped vendor whose way of reporting quota this one has.
    # The folder of the logs that report quota. By default it is in the seats' config folder, wherever `env` puts that.
    usage_dir: Path | None = None
    account_dirs: Mapping[str, Path] = field(default_factory=dict)  # The same, for each named account.
    usage_command: str | None = None  # A command that prints the quota as JSON.
    unmetered: bool = False  # The budget gate always passes.
    reserve_percent: float = 15  # What the budget gate leaves for you.
    task_percent: float = 2  # What one piece of work is expected to use.
    pace: bool = True  # Rows that can wait do so while a long window is being spent too fast.
    usage_max_age: timedelta = timedelta(hours=1)  # Older data is stale.
    limit_patterns: Patterns = ()  # More wordings of a usage limit, at the end of a screen or of a run's log.
    error_patterns: Patterns = ()  # The same, for an error of the model's API.

    def __post_init__(self) -> None:
        if self.usage_format and not _has_meter(self.usage_format):
            formats = ", ".join(sorted(filter(_has_meter, shipped_vendors())))
            raise ValueError(f"usage_format {self.usage_format[:40]!r} is not one of {formats}")
        for key in ("reserve_percent", "task_percent"):
            if not 0 <= getattr(self, key) <= 100:
                raise ValueError(f"{key} must be from 0 to 100")
        if self.usage_max_age <= timedelta(0):
            raise ValueError("usage_max_age must be longer than 0s")

    @property
    def hint(self) -> str | None:
        """What to check when there is no reading, if the profile that `usage_format` names has a `usage_hint`."""
        return _profile(self.usage_format or "").get(_HINT)

    @property
    def has_source(self) -> bool:
        return not self.unmetered and (bool(self.usage_command) or self.fed_by_seats)

    @property
    def fed_by_seats(self) -> bool:
        """Whether a new reading arrives only when a seat does some work."""
        return not self.usage_command and (self.usage_format is not None or self.usage_dir is not None)


@dataclass(frozen=True)
class ScreenRules:
    """A profile's `[screen]` table: the shape of a vendor's terminal, as regular expressions.

    From the top, a screen is a transcript, notices, the input box and a footer. The transcript can quote anything, so
    the signs of a state are looked for only in the live rows: the notices, the footer and the head of the last entry.
    """

    # The top border of the input box; it may span rows. Without the borders and `input`, nothing is idle.
    box_top: Pattern | None = None
    box_bottom: Pattern | None = None  # The bottom border of the input box.
    input: Pattern | None = None  # What stands before the text on the box's first row.
    margin: Pattern | None = None  # Side borders, on any row of the box.
    placeholder: Patterns = ()  # The text of an empty box, where it is not dim.

    notice: Patterns = ()  # Rows between the transcript and the box.
    entry: Pattern | None = None  # A row that begins an entry of the transcript. Unset, every row does.
    reply: Pattern | None = None  # A row that begins the model's own words, in which a limit is only quoted.
    transcript: Patterns = ()  # For idle, the last entry must begin with one of these, if there are any.
    footer: Patterns = ()  # Every row under the box must match one, or the box is taken for a leftover.
    ready: Patterns = ()  # For idle, one of these must be found under the box, if there are any.

    busy: Patterns = ()  # Signs of a running turn, in the live rows.
    prompt: Patterns = ()  # Signs of a dialog, in the live rows or, with no box, in the last 30.
    background: Patterns = ()  # Signs of background tasks, in the live rows.
    title_busy: Patterns = ()  # Signs of a running turn, in the pane's title.
    title_prompt: Patterns = ()  # Signs of a dialog, in the pane's title.
    commands: Patterns = ()  # The whole of tmux's name for the agent's process. Unset, anything but a shell.

    model: Pattern | None = None  # The model, in a (group). The last match on the screen counts.
    effort: Pattern | None = None  # The effort, likewise.
    banner: Pattern | None = None  # What a new conversation shows at its top.
    # A prompt in the transcript, which a new conversation lacks. Unset, the same as `input`.
    echo: Pattern | None = None

    @property
    def has_box(self) -> bool:
        """Whether the screen can show that the agent is idle, and what is typed at it."""
        return bool(self.box_top and self.box_bottom and self.input)

    def __post_init__(self) -> None:
        for key, pattern in (("model", self.model), ("effort", self.effort)):
            if pattern and not pattern.groups:
                raise ValueError(f"{key} needs a (group) around the value")


@dataclass(frozen=True)
class Vendor:
    """A vendor's profile: the shipped one, with the roster's keys laid over it."""

    name: str
    like: str | None = None  # The shipped profile to start from.
    family: str = ""  # Whose model does the work, for `other_vendor`. By default what it is `like`, or its own name.
    # The launch command. It is split into words as a shell would, and nothing in it is expanded.
    command: str | None = None
    model_flag: str | None = None  # Words added when the seat sets `model`, with `{model}` for the value.
    effort_flag: str | None = None  # Words added when the seat sets `effort`, with `{effort}` for the value.
    prompt_flag: str | None = None  # Words that give a new process its first prompt, with `{prompt}` for the text.
    # How a row reaches a seat. By default `launch`, wherever `prompt_flag` is set and the clone is trusted.
    deliver: Literal["keys", "launch"] | None = None
    models: Patterns = ()  # Which of rows' `model:*` labels it is launched with, in lower case. Unset, any.
    # Words added when it starts in a worktree, with `{git_dir}` for the folder that its commits write in.
    git_dir_flag: str | None = None
    # The files that it loads from the folder it starts in. A review of a change to one starts outside the worktree.
    project_files: tuple[str, ...] = ()
    # Variables set for the agent. `setup`, `doctor` and the meter follow a config folder or HOME that is set here.
    env: Mapping[str, str] = field(default_factory=dict)
    # Process or script names by which an agent started by hand is recognised. By default the vendor's name.
    programs: tuple[str, ...] = ()
    clear_by: Literal["command", "restart"] = "command"  # How a new conversation is begun.
    clear_command: str = "/clear"  # What is sent to clear the conversation.
    clear_confirmed_by: Literal["hook", "next-prompt", "screen", "nothing"] = "nothing"  # What proves a clear.
    # The pause between a paste and Enter. An earlier Enter can be taken for a newline.
    paste_wait: timedelta = timedelta(milliseconds=300)
    screen: ScreenRules = field(default_factory=ScreenRules)
    meter: Meter = field(default_factory=Meter, metadata=INLINE)

    def __post_init__(self) -> None:
        # Another spelling must not pass for another family.
        object.__setattr__(self, "family", folded(self.family or self.profile))
        for key in ("command", *(f"{slot}_flag" for slot in _SLOTS)):
            try:
                shlex.split(getattr(self, key) or "")
            except ValueError as error:
                raise ValueError(f"{key} can't be split into words: {error}") from None
        for key in _SLOTS:
            if (flag := getattr(self, f"{key}_flag")) and f"{{{key}}}" not in flag:
                raise ValueError(f"{key}_flag must say where the value goes, as in '--{key} {{{key}}}'")
        # The roster's own keys are also checked by themselves, with no profile under them.
        if self.deliver == "launch" and not (self.prompt_flag or "prompt_flag" in _profile(self.profile)):
            raise ValueError("deliver must go with a prompt_flag, if it is 'launch'")
        if not self.clear_command.isprintable():
            raise ValueError("clear_command must be one line of plain text")
        if not all(name.isidentifier() for name in self.env):
            raise ValueError("env takes variable names of letters, digits and _")

    @property
    def profile(self) -> str:
        """The name of the shipped profile whose hooks and files this vendor has."""
        return self.like or self.name

    @property
    def needs_a_prompt(self) -> bool:
        """Whether its agent is started only with a row: without one, it could never be seen to be idle."""
        return bool(self.prompt_flag) and self.deliver != "keys" and not self.screen.has_box

    @property
    def borrows_prompt_flag(self) -> bool:
        """Whether it has a shipped profile's `prompt_flag`, and runs some other program than that profile does."""
        shipped = _profile(self.profile)
        return self.prompt_flag == shipped.get("prompt_flag") and not _runs_program_of(shipped, self.command)

    def launch_argv(
        self, model: str | None = None, effort: str | None = None, prompt: str | None = None, git_dir: str | None = None
    ) -> list[str]:
        """Build the launch command. It is split before the values go in, so each stays one argument."""
        if self.command is None:
            hint = f"Set `command` under [vendors.{self.name}] in the roster."
            raise InvalidError("no_command", f"vendor {self.name!r} has no launch command", hint)
        argv = shlex.split(self.command)
        for slot, value in zip(_SLOTS, (model, effort, git_dir, prompt), strict=True):
            if value and (flag := getattr(self, f"{slot}_flag")):
                argv += [word.replace(f"{{{slot}}}", value) for word in shlex.split(flag)]
        return argv


def shipped_vendor(name: str) -> Vendor:
    """Load a profile as it is shipped, for callers that have no roster."""
    return load_vendor(name, {}, PROFILES / f"{name}.toml", "")


def load_vendor(name: str, overrides: Mapping[str, Any], path: Path, text: str) -> Vendor:
    """Load a profile under `overrides`, the `[vendors]` table of the roster at `path`. `text` gives problems a line."""
    known = shipped_vendors().union(overrides)
    if name not in known:
        raise InvalidError("unknown_vendor", f"there is no vendor {name!r}", suggestion(name, known))
    own = overrides.get(name, {})
    decoder = Decoder(path.parent)
    shipped = {key: value for key, value in _profile(own.get("like", name)).items() if key != _HINT}
    if not _runs_program_of(shipped, own.get("command", shipped.get("command"))):
        # Another program has other models, and if it takes its prompt in its own way it is no wrapper of this one.
        for key in ("models", *(["git_dir_flag"] if "prompt_flag" in own else [])):
            shipped.pop(key, None)
    vendor: Vendor = decoder.value(Vendor, _overlaid(shipped, own), ("vendors", name), name=name)
    if decoder.problems:
        raise located(path, text, decoder.problems)
    return vendor


@cache
def _profile(name: str) -> Mapping[str, Any]:
    return tomllib.loads((PROFILES / f"{name}.toml").read_text("utf-8")) if name in shipped_vendors() else {}


def _runs_program_of(profile: Mapping[str, Any], command: object) -> bool:
    ours, theirs = (str(each).split()[:1] for each in (profile.get("command"), command))
    return ours == [Path(word).name for word in theirs]


def _has_meter(name: str) -> bool:
    return _profile(name).get("usage_format") == name


def _overlaid(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Merge tables key by key. Any other value, a list included, replaces the shipped one."""
    merged = dict(base)
    for key, value in own.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlaid(base[key], value) if both_tables else value
    return merged
