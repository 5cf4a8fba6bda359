"""workboard's hooks and status line in an agent program's settings, beside the user's own."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from workboard.vendors.hooks import ANSWER_WAIT
from workboard.vendors.program import Table

_OURS = re.compile(r"(?:\S*/workboard|'.*/workboard'|workboard) hook \w+")
# A user's own status line gets the same input and keeps the screen, even if workboard is removed without an undo.
_FEED = 'printf "%s\\n" "$payload"'
_BEFORE_OURS = f"payload=$(cat); {_FEED} | "
_BEFORE_THEIRS = f" >/dev/null 2>&1; {_FEED} | eval "


def hook_command(program: Path, vendor: str) -> str:
    return shlex.join([str(program), "hook", vendor])


def add_hooks(settings: Table, events: Iterable[str], command: str) -> None:
    """Hook each event. An entry that is already there keeps its place, which a program may tie its trust to."""
    for event in events:
        groups = member(member(settings, "hooks", dict), event, list)
        ours = list(_our_handlers(groups))
        for handler in ours:
            handler["command"] = command
        if not ours:
            groups.append({"hooks": [{"type": "command", "command": command}]})


def let_hook_wait(settings: Table, event: str, *, says_so: bool) -> None:
    """Give the hook of a permission request the time to wait for the operator, unless the user has set another."""
    for handler in _our_handlers(settings["hooks"][event]):
        handler.setdefault("timeout", ANSWER_WAIT)
        if says_so:
            handler.setdefault("statusMessage", "Waiting for permission: see `workboard top`")


def lacks_time_to_wait(settings: Table, event: str) -> bool:
    """Whether the event has a hook of ours from before `let_hook_wait`."""
    hooks = settings.get("hooks")
    return isinstance(hooks, dict) and any("timeout" not in handler for handler in _our_handlers(hooks.get(event)))


def remove_hooks(settings: Table) -> None:
    hooks = settings.get("hooks")
    if not isinstance(hooks, dict):
        return
    for event, groups in list(hooks.items()):
        if not any(_our_handlers(groups)):
            continue
        for group in [group for group in groups if any(_our_handlers([group]))]:
            group["hooks"] = [handler for handler in group["hooks"] if not _is_ours(handler)]
            if not group["hooks"]:
                groups.remove(group)
        if not groups:
            del hooks[event]
        if not hooks:
            del settings["hooks"]


def hooked_programs(settings: Table) -> dict[str, str]:
    """Find the events that have a hook of ours, and the program that each runs."""
    hooks = settings.get("hooks")
    events = hooks.items() if isinstance(hooks, dict) else ()
    return {event: shlex.split(ours["command"])[0] for event, groups in events for ours in _our_handlers(groups)}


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


def our_places(groups: list[Table]) -> Iterator[tuple[tuple[int, int], Table]]:
    """Find our handlers of one event, each with the number of its group and its number there."""
    for outer, group in enumerate(groups):
        yield from (((outer, group["hooks"].index(handler)), handler) for handler in _our_handlers([group]))


def _our_handlers(groups: object) -> Iterator[Table]:
    for group in groups if isinstance(groups, list) else []:
        if isinstance(group, dict) and isinstance(group.get("hooks"), list):
            yield from filter(_is_ours, group["hooks"])


def _is_ours(handler: object) -> bool:
    return isinstance(handler, dict) and _OURS.fullmatch(str(handler.get("command"))) is not None


def member(table: Table, key: str, kind: type) -> Any:
    """Get a list or an object from settings, adding an empty one if there is none."""
    if table.get(key) is None:
        table[key] = kind()
    if not isinstance(table[key], kind):
        raise ValueError(f"{key!r} must be {'a list' if kind is list else 'an object'}")
    return table[key]
