"""Gemini CLI's chat files, and its output under `--output-format json` or `stream-json`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from workboard.core.usage import EntryKind, Usage
from workboard.vendors.program import is_plain_id
from workboard.vendors.transcripts import (
    ModelRequest,
    Record,
    RunTotals,
    Speech,
    TranscriptFormat,
    count,
    less_cached,
    name,
    objects,
    read_pieces,
    text_of,
    tool_call,
)

_CONTEXT = "<session_context>"  # sent in the user's name


class GeminiTranscript(TranscriptFormat):
    def usage(self, record: Record) -> Iterator[ModelRequest | RunTotals]:
        match record:
            case {"type": "gemini", "id": str(id), "tokens": dict(used)}:
                prompt, output = count(used, "input", "tool"), count(used, "output", "thoughts")
                yield ModelRequest(id, name(record.get("model")), less_cached(prompt, count(used, "cached"), output))
            case {"stats": {"models": dict(models)}}:
                totals = {model: _model_totals(used) for model, used in models.items()}
                yield RunTotals(
                    self.conversation(record), {model: used for model, used in totals.items() if used.tokens}
                )

    def speech(self, record: Record) -> Iterator[Speech]:
        """A message is written again each time that one of its tool calls moves on."""
        match record:
            case {"type": "user", "id": str(id), "content": content} if not text_of(content).startswith(_CONTEXT):
                yield Speech(EntryKind.PROMPT, text_of(content), id)
                for place, part in enumerate(objects(content)):
                    yield Speech(EntryKind.OUTPUT, _result(part), f"{id} result {place}")
            case {"type": "gemini", "id": str(id)}:
                yield Speech(EntryKind.SAID, text_of(record.get("content")), id)
                for place, call in enumerate(objects(record.get("toolCalls"))):
                    yield Speech(EntryKind.RAN, tool_call(call.get("name"), call.get("args")), f"{id} call {place}")
            case {"type": "message", "role": role, "content": str(text)}:
                yield Speech(EntryKind.PROMPT if role == "user" else EntryKind.SAID, text)
            case {"type": "tool_use", "tool_name": tool}:
                yield Speech(EntryKind.RAN, tool_call(tool, record.get("parameters")))
            case {"type": "tool_result", "output": str(text)} | {"error": {"message": str(text)}}:
                yield Speech(EntryKind.OUTPUT, text)
            case {"response": str(text), "stats": _}:
                yield Speech(EntryKind.SAID, text)

    def subagents(self, transcript: Path, since: float) -> Iterable[Path]:
        session = _session(transcript)
        return (transcript.parent / session).rglob("*.jsonl") if session and is_plain_id(session) else ()

    def conversation(self, record: Record) -> str | None:
        return name(record.get("session_id"))

    def transcript(self, config_folder: Path, conversation: str) -> Path | None:
        chats = config_folder.glob(f"tmp/*/chats/session-*-{conversation[:8]}.jsonl")
        return next((chat for chat in chats if _session(chat) == conversation), None)


def _model_totals(used: object) -> Usage:
    match used:
        case {"tokens": tokens}:
            prompt, output = count(tokens, "prompt", "tool"), count(tokens, "candidates", "thoughts")
            return less_cached(prompt, count(tokens, "cached"), output)
    # `stream-json` has thoughts only as part of its total.
    prompt, total = count(used, "input_tokens"), count(used, "total_tokens")
    output = total - prompt if prompt and total and total > prompt else count(used, "output_tokens")
    return less_cached(prompt, count(used, "cached"), output)


def _session(chat: Path) -> str | None:
    return next((name((piece.record or {}).get("sessionId")) for piece in read_pieces(chat)), None)


def _result(part: Record) -> str:
    match part:
        case {"functionResponse": {"response": {"output": str(text)} | {"error": str(text)}}}:
            return text.removeprefix("<untrusted_context>").removesuffix("</untrusted_context>")
    return ""
