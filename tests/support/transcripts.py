"""A made-up Claude Code in a seat: it writes a transcript and calls the hook as the real one does."""

import itertools
import json
from datetime import UTC, datetime
from pathlib import Path

from workboard.core.settings import Settings
from workboard.workflows.seats.hook import handle

SAMPLES = Path(__file__).parents[1] / "data/transcripts"
UNKNOWN = dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens", "cost_usd"))

_numbers = itertools.count()


def of_requests(count, cost_usd=None):
    """The usage of so many of `Agent.answer`'s requests."""
    return {
        "input_tokens": 300 * count,
        "cached_tokens": 900 * count,
        "output_tokens": 30 * count,
        "cost_usd": cost_usd,
    }


def recorded(world, row):
    """A row's usage as the board has it, with no collection on the way."""
    return world.session().board.read("show", None, {"id": row})["row"]["usage"]


class Agent:
    def __init__(self, world, seat="a", *, model="opus", vendor="claude", path=None, home=None, source="startup"):
        self.seat, self.model, self.vendor, self.home = seat, model, vendor, home or world.home
        self.path = path or world.folder / f"conversation-{next(_numbers)}.jsonl"
        self.hook("SessionStart", source=source)

    def hook(self, name, **more):
        named = {"hook_event_name": name} if name else {}
        payload = json.dumps({**named, "transcript_path": str(self.path), **more}).encode()
        settings = Settings.from_env()._replace(seat=self.seat, instance=f"in-{self.seat}", home=self.home)
        return handle(settings, self.vendor, payload)

    def write(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def line(self, kind, **message):
        return json.dumps({"type": kind, "timestamp": datetime.now(UTC).isoformat(), "message": message}) + "\n"

    def prompt(self, text="Go on."):
        self.hook("UserPromptSubmit", prompt=text)
        self.write(self.line("user", content=text))

    def request(self, *content):
        used = {"input_tokens": 200, "cache_creation_input_tokens": 100, "cache_read_input_tokens": 900}
        id = f"msg_{next(_numbers)}"
        return self.line("assistant", id=id, model=self.model, content=content, usage=used | {"output_tokens": 30})

    def answer(self, text="Done."):
        self.write(self.request({"type": "text", "text": text}))

    def run(self, command, output):
        self.write(self.request({"type": "tool_use", "name": "Bash", "input": {"command": command}}))
        self.write(self.line("user", content=[{"type": "tool_result", "content": output}]))

    def stop(self):
        self.hook("Stop", stop_hook_active=True)

    def status_line(self, usd):
        self.hook(None, cost={"total_cost_usd": usd})
