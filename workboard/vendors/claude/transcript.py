"""Claude Code's transcripts, and its output under `--output-format json` or `stream-json`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from workboard.core.usage import EntryKind, Usage
from workboard.vendors.transcripts import (
    ModelRequest,
    Record,
    RunningCost,
    RunTotals,
    Speech,
    TranscriptFormat,
    count,
    dollars,
    name,
    objects,
    text_of,
    tool_call,
)


class ClaudeTranscript(TranscriptFormat):
    def usage(self, record: Record) -> Iterator[ModelRequest | RunningCost | RunTotals]:
        match record:
            case {"message": {"model": "<synthetic>"}}:  # the program's own words, such as an error
                pass
            case {"type": "assistant", "message": {"id": str(id), "usage": dict(used)} as message}:
                yield ModelRequest(id, name(message.get("model")), _tokens(used))
            case {"type": "cost-state"} if (usd := dollars(record.get("totalCostUSD"))) is not None:
                yield RunningCost(usd)
            case {"type": "result", "usage": used} if not _tokens(used).tokens:  # refused; any totals are old
                pass
            case {"type": "result", "total_cost_usd": usd}:
                by_model = record.get("modelUsage")
                if isinstance(by_model, dict):
                    models = {model: _model_totals(used) for model, used in by_model.items() if isinstance(used, dict)}
                else:
                    models = {"": _tokens(record.get("usage"))}
                if models and all(used.cost_usd is None for used in models.values()):
                    models[next(iter(models))] += Usage(cost_usd=dollars(usd))
                yield RunTotals(name(record.get("session_id")), models, includes_earlier_runs="" not in models)

    def speech(self, record: Record) -> Iterator[Speech]:
        match record:
            case {"type": "user" | "assistant" as role, "message": {"content": content}} if not record.get("isMeta"):
                yield Speech(EntryKind.PROMPT if role == "user" else EntryKind.SAID, text_of(content))
                for part in objects(content):
                    if part.get("type") == "tool_use":
                        yield Speech(EntryKind.RAN, tool_call(part.get("name"), part.get("input")))
                    elif part.get("type") == "tool_result":
                        yield Speech(EntryKind.OUTPUT, text_of(part.get("content")))
            case {"type": "result", "result": str(text)}:
                yield Speech(EntryKind.SAID, text)

    def subagents(self, transcript: Path, since: float) -> Iterable[Path]:
        return (transcript.with_suffix("") / "subagents").rglob("agent-*.jsonl")

    def conversation(self, record: Record) -> str | None:
        return name(record.get("session_id"))

    def transcript(self, config_folder: Path, conversation: str) -> Path | None:
        return next(config_folder.glob(f"projects/*/{conversation}.jsonl"), None)


def _tokens(used: object) -> Usage:
    """What was written to the cache was not read from it, so it is input."""
    fresh = count(used, "input_tokens", "cache_creation_input_tokens")
    return Usage(fresh, count(used, "cache_read_input_tokens"), count(used, "output_tokens"))


def _model_totals(used: Record) -> Usage:
    fresh = count(used, "inputTokens", "cacheCreationInputTokens")
    return Usage(fresh, count(used, "cacheReadInputTokens"), count(used, "outputTokens"), dollars(used.get("costUSD")))
