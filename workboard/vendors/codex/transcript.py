"""Codex's rollout logs, and the output of `codex exec --json`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workboard.core.json_objects import lookup, object_or_empty
from workboard.core.usage import EntryKind, Usage
from workboard.vendors.transcripts import (
    ModelRequest,
    Record,
    RunTotals,
    Speech,
    TranscriptFormat,
    count,
    less_cached,
    name,
    read_pieces,
    text_of,
    tool_call,
)

_CONTEXT = ("<environment_context>", "# AGENTS.md instructions", "<user_instructions>")  # sent in the user's name


class CodexTranscript(TranscriptFormat):
    def usage(self, record: Record) -> Iterator[ModelRequest | RunTotals]:
        """`token_count` events are of no use: they are cumulative, and a refused request repeats the last."""
        match record:
            case {"type": "token_usage_record", "payload": {"response_id": str(id), "usage": used} as payload}:
                yield ModelRequest(id, name(payload.get("model")), _tokens(used))
            case {"type": "turn.completed", "usage": used}:
                yield RunTotals(None, {"": _tokens(used)}, includes_earlier_runs=True)

    def speech(self, record: Record) -> Iterator[Speech]:
        match record:
            case {"type": "response_item", "payload": dict(item)}:
                yield from _item_speech(item)
            case {"type": "event_msg", "payload": {"type": "task_complete", "turn_id": str(turn)} as ending}:
                error = ending.get("error")
                words = error.get("message") if isinstance(error, dict) else ending.get("last_agent_message")
                yield Speech(EntryKind.SAID, text_of(words), turn)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                yield Speech(EntryKind.SAID, text)
            case {"type": "item.started" | "item.completed", "item": {"command": str(command)} as item}:
                yield Speech(EntryKind.RAN, command, f"{item.get('id')} {command}")
                yield Speech(EntryKind.OUTPUT, text_of(item.get("aggregated_output")))
            case {"type": "item.completed", "item": {"type": "file_change" | "mcp_tool_call" as tool} as item}:
                yield Speech(
                    EntryKind.RAN, tool_call(item.get("tool", tool), item.get("arguments", item.get("changes")))
                )
            case {"type": "turn.failed", "error": {"message": str(text)}}:
                yield Speech(EntryKind.OUTPUT, text)

    def subagents(self, transcript: Path, since: float) -> Iterator[Path]:
        """A subagent's rollout lies among all the others of its day. Its first line names the session."""
        session = _header(transcript).get("id")
        days = {transcript.parent}
        if len(transcript.parents) > 3 and transcript.parent.name.isdigit():
            days.update(day for day in transcript.parents[3].glob("[0-9]*/[0-9]*/[0-9]*") if day > transcript.parent)
        for path in (path for day in days for path in day.glob("rollout-*.jsonl") if session and path != transcript):
            with suppress(OSError):
                header = _header(path) if path.stat().st_mtime >= since else {}
                if session in (header.get("session_id"), header.get("parent_thread_id")):
                    yield path

    def conversation(self, record: Record) -> str | None:
        return name(record.get("thread_id")) if record.get("type") == "thread.started" else None

    def transcript(self, config_folder: Path, conversation: str) -> Path | None:
        return next(config_folder.glob(f"sessions/*/*/*/rollout-*-{conversation}.jsonl"), None)


def _tokens(used: object) -> Usage:
    """Its output includes reasoning."""
    return less_cached(count(used, "input_tokens"), count(used, "cached_input_tokens"), count(used, "output_tokens"))


def _header(rollout: Path) -> Record:
    for piece in read_pieces(rollout):
        payload = lookup(piece.record, "payload")
        return payload if isinstance(payload, dict) else {}
    return {}


def _item_speech(item: Record) -> Iterator[Speech]:
    """A subagent's rollout begins with a copy of its parent's items, which their ids give away."""
    id = name(item.get("id")) or (name(item.get("call_id")) and f"{item.get('type')} {item['call_id']}")
    match item:
        case {"type": "message", "role": "assistant", "content": content}:
            yield Speech(EntryKind.SAID, text_of(content), id)
        case {"type": "message", "role": "user", "content": content} if not text_of(content).startswith(_CONTEXT):
            yield Speech(EntryKind.PROMPT, text_of(content), id)
        case {"type": "function_call", "name": tool, "arguments": str(arguments)}:
            yield Speech(EntryKind.RAN, tool_call(tool, object_or_empty(arguments) or arguments), id)
        case {"type": "custom_tool_call", "name": tool, "input": given}:
            yield Speech(EntryKind.RAN, tool_call(tool, given), id)
        case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
            yield Speech(EntryKind.OUTPUT, text_of(output), id)
