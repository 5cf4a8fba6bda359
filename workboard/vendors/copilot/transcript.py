"""Copilot CLI's `events.jsonl`, which has its subagents' events too, and its output under `--output-format json`."""

from collections.abc import Iterator
from pathlib import Path

from workboard.core.usage import EntryKind
from workboard.vendors.copilot import events_file
from workboard.vendors.transcripts import (
    ModelRequest,
    Record,
    Speech,
    TranscriptFormat,
    count,
    less_cached,
    name,
    tool_call,
)


class CopilotTranscript(TranscriptFormat):
    def usage(self, record: Record) -> Iterator[ModelRequest]:
        """Its `cost` is in premium requests, not dollars. Headless output has no counts, so the transcript is read."""
        match record:
            case {"type": "session.usage_record", "id": str(id), "data": {"usage": dict(used)}}:
                counts = (count(used, key) for key in ("inputTokens", "cacheReadTokens", "outputTokens"))
                yield ModelRequest(id, name(used.get("model")), less_cached(*counts))

    def speech(self, record: Record) -> Iterator[Speech]:
        if said := _said(record):
            yield Speech(*said, subagent=bool(record.get("agentId")))

    def conversation(self, record: Record) -> str | None:
        return name(record.get("sessionId")) if record.get("type") == "result" else None

    def transcript(self, config_folder: Path, conversation: str) -> Path | None:
        path = events_file(config_folder, conversation)
        return path if path and path.exists() else None


def _said(record: Record) -> tuple[EntryKind, str] | None:
    match record.get("type"), record.get("data"):
        case "user.message", {"content": str(text)}:
            return EntryKind.PROMPT, text
        case "assistant.message", {"content": str(text)}:
            return EntryKind.SAID, text
        case "tool.execution_start", {"toolName": tool, **call}:
            return EntryKind.RAN, tool_call(tool, call.get("arguments"))
        case "tool.execution_complete", {"result": {"content": str(text)}} | {"error": {"message": str(text)}}:
            return EntryKind.OUTPUT, text
        case "session.error", {"message": str(text)}:
            return EntryKind.OUTPUT, text
    return None
