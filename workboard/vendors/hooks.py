"""One vocabulary for the events that Claude Code, Codex and Gemini CLI hand to a hook."""

import json
from enum import StrEnum
from typing import Any, NamedTuple

MAX_PAYLOAD = 64 * 2**20
MAX_TEXT = 500
_MAX_NAME = 100  # of a conversation, a model or an effort


class HookKind(StrEnum):
    START = "start"  # a conversation began, resumed or was compacted
    CLEAR = "clear"  # a conversation began because the last one was cleared
    RECEIPT = "receipt"  # a line was submitted
    TOOL = "tool"  # a tool is about to run
    TOOL_END = "tool_end"
    PROMPT = "prompt"  # the program asks for permission
    TURN_END = "turn_end"


_KINDS = {
    "SessionStart": HookKind.START,
    "UserPromptSubmit": HookKind.RECEIPT,
    "BeforeAgent": HookKind.RECEIPT,
    "PreToolUse": HookKind.TOOL,
    "BeforeTool": HookKind.TOOL,
    "PostToolUse": HookKind.TOOL_END,
    "PostToolUseFailure": HookKind.TOOL_END,
    "AfterTool": HookKind.TOOL_END,
    "PermissionRequest": HookKind.PROMPT,
    "Stop": HookKind.TURN_END,
    "StopFailure": HookKind.TURN_END,
    "Interrupt": HookKind.TURN_END,
    "AfterAgent": HookKind.TURN_END,
}


class HookEvent(NamedTuple):
    """What is kept of a hook call. None means that the program didn't say."""

    kind: HookKind
    at: float  # epoch seconds, by this machine's clock
    instance: str | None = None
    session: str | None = None
    text: str | None = None  # the start of a submitted line
    model: str | None = None
    effort: str | None = None
    background: int | None = None  # shells and scheduled loops that would outlive a clear

    def is_receipt_of(self, line: str) -> bool:
        """Whether this very line was submitted. Leftover input joined to it does not count."""
        return self.kind is HookKind.RECEIPT and (self.text or "").strip() == line.strip()


class HookCall(NamedTuple):
    """A hook call, with the parts that are acted on but never stored."""

    name: str  # the vendor's own name for the event
    event: HookEvent
    command: str | None = None  # the shell command of a tool call
    continued: bool = False  # a hook has already prolonged this turn once


def is_status_line(data: dict[str, Any]) -> bool:
    return bool(data) and "hook_event_name" not in data


def parse(data: dict[str, Any], *, at: float, instance: str | None) -> HookCall | None:
    """An event of no interest gives None."""
    name = _text(data, "hook_event_name")
    if name is None or (kind := _kind(name, data)) is None:
        return None
    event = HookEvent(
        kind,
        at,
        instance,
        session=_text(data, "session_id"),
        text=_text(data, "prompt", MAX_TEXT) if kind is HookKind.RECEIPT else None,
        model=_text(data, "model"),
        effort=_text(data.get("effort"), "level"),
        background=_background(data),
    )
    return HookCall(name, event, _command(data), continued=data.get("stop_hook_active") is True)


def _kind(name: str, data: dict[str, Any]) -> HookKind | None:
    if name == "SessionStart" and data.get("source") == "clear":
        return HookKind.CLEAR
    # Claude Code's own notice of a prompt comes seconds late, perhaps after the answer, so only Gemini's counts.
    if name == "Notification" and data.get("notification_type") == "ToolPermission":
        return HookKind.PROMPT
    return _KINDS.get(name)


def _background(data: dict[str, Any]) -> int | None:
    lists = [data[key] for key in ("background_tasks", "session_crons") if isinstance(data.get(key), list)]
    return sum(map(len, lists)) if lists else None


def _command(data: dict[str, Any]) -> str | None:
    if data.get("tool_name") == "apply_patch":  # Codex hands over the text of an edit as if it were a command
        return None
    tool_input = data.get("tool_input")
    words = tool_input.get("command") if isinstance(tool_input, dict) else None
    if isinstance(words, list):
        import shlex

        return shlex.join(map(str, words))
    return words if isinstance(words, str) else None


def _text(data: object, key: str, most: int = _MAX_NAME) -> str | None:
    value = data.get(key) if isinstance(data, dict) else None
    return value[:most] if isinstance(value, str) else None


# How a hook answers, in the forms that all three programs accept.


# Not PreToolUse, where some releases of Codex count context as a failure of the hook, and drop it.
_TAKE_CONTEXT = {"SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "BeforeAgent", "AfterTool"}
_PROLONGED_BY = {"Stop": "block", "AfterAgent": "deny"}


class HookReply(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0


def refusal(reason: str) -> HookReply:
    """Stop the tool call, and give the model the reason."""
    return HookReply(stderr=reason, exit_code=2)


def can_tell(call: HookCall) -> bool:
    """Whether an answer to this call reaches the model."""
    return call.name in _TAKE_CONTEXT or (call.name in _PROLONGED_BY and not call.continued)


def telling(call: HookCall, news: str) -> HookReply:
    """At the end of a turn, the only way to be heard is to give the model another."""
    if call.name in _PROLONGED_BY:
        return HookReply(json.dumps({"decision": _PROLONGED_BY[call.name], "reason": news}))
    return HookReply(json.dumps({"hookSpecificOutput": {"hookEventName": call.name, "additionalContext": news}}))
