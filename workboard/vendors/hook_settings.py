"""workboard's hooks and status line in an agent program's settings, beside the user's own."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from workboard.core.json_objects import lookup
from workboard.vendors.hooks import ANSWER_WAIT
from workboard.vendors.jsonc import member
from workboard.vendors.program import Table

_OURS = re.compile(r"(?:\S*/workboard|'.*/workboard'|workboard) hook \w+")
# A user's own status line gets the same input and keeps the screen, even if workboard is removed without an undo.
_FEED = 'printf "%s\\n" "$payload"'
_BEFORE_OURS = f"payload=$(cat); {_FEED} | "
_BEFORE_THEIRS = f" >/dev/null 2>&1; {_FEED} | eval "


class OurHook(NamedTuple):
    """One of workboard's handlers in the settings. `place` is the number of its `group`, and its number there."""

    event: str
    place: tuple[int, int]
    group: Table
    handler: Table


def our_hooks(settings: Table) -> Iterator[OurHook]:
    """Find workboard's handlers, in settings of any shape."""
    hooks = settings.get("hooks")
    for event, groups in hooks.items() if isinstance(hooks, dict) else ():
        for outer, group in enumerate(groups if isinstance(groups, list) else ()):
            handlers = lookup(group, "hooks")
            for inner, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if _is_ours(handler):
                    yield OurHook(event, (outer, inner), group, handler)


def hook_command(program: Path, vendor: str) -> str:
    return shlex.join([str(program), "hook", vendor])


def add_hooks(settings: Table, events: Iterable[str], command: str) -> None:
    """Hook each event. An entry that is already there keeps its place, which a program may tie its trust to."""
    for event in events:
        groups = member(member(settings, "hooks", dict), event, list)
        ours = _our_handlers(settings, event)
        for handler in ours:
            handler["command"] = command
        if not ours:
            groups.append({"hooks": [{"type": "command", "command": command}]})


def let_hook_wait(settings: Table, event: str, *, says_so: bool) -> None:
    """Give the hook of a permission request the time to wait for the operator, unless the user has set another."""
    for handler in _our_handlers(settings, event):
        handler.setdefault("timeout", ANSWER_WAIT)
        if says_so:
            handler.setdefault("statusMessage", "Waiting for permission: see `workboard top`")


def lacks_time_to_wait(settings: Table, event: str) -> bool:
    """Whether the event has a hook of ours from before `let_hook_wait`."""
    return any("timeout" not in handler for handler in _our_handlers(settings, event))


def remove_hooks(settings: Table) -> None:
    """Take out workboard's handlers, and each group and table that this leaves empty."""
    for event, (outer, inner), group, _ in reversed(list(our_hooks(settings))):
        del group["hooks"][inner]
        if not group["hooks"]:
            del settings["hooks"][event][outer]
        if not settings["hooks"][event]:
            del settings["hooks"][event]
        if not settings["hooks"]:
            del settings["hooks"]


def hooked_programs(settings: Table) -> dict[str, str]:
    """Find the events that have a hook of ours, and the program that each runs."""
    return {hook.event: shlex.split(hook.handler["command"])[0] for hook in our_hooks(settings)}


def add_status_line(settings: Table, command: str) -> None:
    line = member(settings, "statusLine", dict)
    theirs = _their_status_command(line)
    line.setdefault("type", "command")
    line["command"] = f"{_BEFORE_OURS}{command}{_BEFORE_THEIRS}{shlex.quote(theirs)}" if theirs else command


def remove_status_line(settings: Table) -> None:
    line = settings.get("statusLine")
    if not isinstance(line, dict):
        return
    if _is_ours(line):
        del settings["statusLine"]
    elif theirs := _their_status_command(line):
        line["command"] = theirs


def _their_status_command(line: Table) -> str | None:
    command = line.get("command")
    if not isinstance(command, str) or _is_ours(line):
        return None
    if command.startswith(_BEFORE_OURS) and _BEFORE_THEIRS in command:
        return " ".join(shlex.split(command.partition(_BEFORE_THEIRS)[2]))
    return command


def _our_handlers(settings: Table, event: str) -> list[Table]:
    return [hook.handler for hook in our_hooks(settings) if hook.event == event]


def _is_ours(handler: object) -> bool:
    return isinstance(handler, dict) and _OURS.fullmatch(str(handler.get("command"))) is not None
