"""When Claude Code last had an answer from its model, by a transcript or by its `stream-json` output."""

from datetime import datetime
from pathlib import Path

from workboard.adapters.usage.tail import newest_first


def last_response(log: Path) -> float | None:
    """In seconds since 1970. Claude Code writes a failed request as a message of the assistant too, with an `error`."""
    try:
        if log.is_file():
            for line in newest_first(log, b'"assistant"'):
                if line.get("type") == "assistant" and not line.get("error"):
                    return datetime.fromisoformat(line["timestamp"]).timestamp()
    except (OSError, KeyError, TypeError, ValueError):
        pass
    return None
