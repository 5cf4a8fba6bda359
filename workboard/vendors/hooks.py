"""One vocabulary for the events that agent programs hand to a hook, and for the hook's answers."""

import json
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from workboard.core.json_objects import lookup

if TYPE_CHECKING:
    from workboard.vendors.program import Program

MAX_PAYLOAD = 64 * 2**20
MAX_TEXT = 500
ANSWER_WAIT = 12 * 3600  # seconds for which the hook of a permission request waits for the operator: a night
_MAX_NAME = 100  # of a conversation, a model or an effort


class HookKind(StrEnum):
    START = "start"  # a conversation began, resumed or was compacted
    CLEAR = "clear"  # a conversation began because the last one was cleared
    RECEIPT = "receipt"  # a line was submitted
    TOOL = "tool"  # a tool is about to run
    TOOL_END = "tool_end"
    PROMPT = "prompt"  # the program asks for permission
    TURN_END = "turn_end"


class HookEvent(NamedTuple):
    """What is kept of a hook call. None means that the program didn't say."""

    kind: HookKind
    at: float  # epoch seconds, by this machine's clock
    instance: str | None = None
    session: str | None = None
    text: str | None = None  # the start of a submitted line, or of the error that ended a turn
    model: str | None = None
    effort: str | None = None
    background: int | None = None  # shells and scheduled loops that would outlive a clear
    command: str | None = None  # what a permission request is for, with its secrets masked
    subagent: str | None = None  # its id, if the event is not the main agent's

    def is_receipt_of(self, line: str) -> bool:
        """Whether this very line was submitted. Leftover input joined to it does not count."""
        return self.kind is HookKind.RECEIPT and (self.text or "").strip() == line.strip()


class HookCall(NamedTuple):
    """A hook call, with the parts that are acted on but never stored."""

    name: str  # the vendor's own name for the event
    event: HookEvent
    command: str | None = None  # the shell command of a tool call
    continued: bool = False  # a hook has already prolonged this turn once


class HookReply(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0


def event_name(data: dict[str, Any]) -> str | None:
    return _text(data, "hook_event_name")


def parse(program: "Program", data: dict[str, Any], *, at: float, instance: str | None) -> HookCall | None:
    """Read a hook's payload. An event of no interest gives None."""
    name = event_name(data)
    if name is None or (kind := program.event_kind(name, data)) is None:
        return None
    event = HookEvent(
        kind,
        at,
        instance,
        session=_text(data, "session_id"),
        text=_text(data, "prompt", MAX_TEXT) if kind is HookKind.RECEIPT else program.turn_error(name, data),
        model=_text(data, "model"),
        effort=_text(data.get("effort"), "level"),
        background=_background(data),
        command=_requested(program, data) if kind is HookKind.PROMPT else None,
        subagent=_text(data, "agent_id"),
    )
    return HookCall(name, event, program.shell_command(data), continued=data.get("stop_hook_active") is True)


def _requested(program: "Program", data: dict[str, Any]) -> str | None:
    """Say what a permission request is for: a shell command, or else the tool and its file or address."""
    from workboard.core.text import masked_command  # a prompt waits for a person, so this is not the usual path

    details, tool_input = data.get("details"), data.get("tool_input")
    target = _text(tool_input, "file_path", MAX_TEXT) or _text(tool_input, "url", MAX_TEXT)
    words = (
        program.shell_command(data)
        or _text(details, "command", MAX_PAYLOAD)
        or " ".join(filter(None, [_text(data, "tool_name") or _text(details, "title", MAX_TEXT), target]))
    )
    return masked_command(words, MAX_TEXT) or None


def tool_call(data: dict[str, Any]) -> str:
    """Spell out a call of any tool with all its input."""
    return f"{data.get('tool_name')} {json.dumps(data.get('tool_input'), ensure_ascii=False)}"


def _background(data: dict[str, Any]) -> int | None:
    lists = [data[key] for key in ("background_tasks", "session_crons") if isinstance(data.get(key), list)]
    return sum(map(len, lists)) if lists else None


def _text(data: object, key: str, most: int = _MAX_NAME) -> str | None:
    value = lookup(data, key)
    return value[:most] if isinstance(value, str) else None
