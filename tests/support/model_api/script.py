"""What the model is to do and what it was asked, kept in a folder that a test and the server share."""

import json
import re
from dataclasses import asdict, dataclass, field
from itertools import dropwhile
from pathlib import Path

from workboard.core.files import write_whole

DONE = "Mock reply: done."


@dataclass(frozen=True)
class Said:
    """One thing that the model was told: text from the user's side, or the result of a command."""

    text: str
    is_result: bool = False


@dataclass(frozen=True)
class Step:
    """The model's next move: a shell command, a tool of workboard's MCP server, a subagent, or else plain text."""

    command: str | None = None
    escalate: bool = False  # Codex asks for permission only when the model asks to leave the sandbox
    background: bool = False
    tool: str | None = None
    built_in: bool = False  # the tool is the program's own
    arguments: dict = field(default_factory=dict)
    subagent: str | None = None  # its prompt
    text: str = DONE


@dataclass(frozen=True)
class Quota:
    """Percent used of the five-hour and weekly windows. At 100, requests are refused."""

    short: float = 42
    weekly: float = 61

    @property
    def spent(self):
        return max(self.short, self.weekly) >= 100


@dataclass(frozen=True)
class Request:
    path: str
    body: dict
    said: list = field(default_factory=list)  # empty for side requests, such as for a title

    def mentions(self, text):
        return json.dumps(text)[1:-1] in json.dumps(self.body)


class Script:
    def __init__(self, folder):
        self.folder = Path(folder)

    def on(self, pattern, *steps):
        r"""When a user's line matches, take these steps in turn, each after the last one's result.

        A string is a shell command, in which \1 stands for the pattern's first group. Later rules win.
        In it, <<REGEX>> stands for the last match of that in the results so far, as a model copies from what it reads.
        """
        rule = {"pattern": pattern, "steps": [asdict(Step(s) if isinstance(s, str) else s) for s in steps]}
        self._write("rules", [rule, *self._read("rules", [])])

    def set_quota(self, **used):
        self._write("quota", used)

    @property
    def quota(self):
        return Quota(**self._read("quota", {}))

    def next_step(self, said):
        rules = self._read("rules", [])
        results = []
        for item in reversed(said):
            if item.is_result:
                results.insert(0, item.text)
                continue
            for rule in rules:
                if found := re.search(rule["pattern"], item.text):
                    steps = rule["steps"][len(results) :]
                    return _filled(steps[0], found, "\n".join(results)) if steps else Step()
        return Step()

    def log(self, request):
        with (self.folder / "requests.jsonl").open("ab", buffering=0) as file:
            file.write(json.dumps(asdict(request)).encode() + b"\n")

    def turns(self):
        """The requests that carried a conversation, oldest first."""
        log = self.folder / "requests.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        entries = [entry for entry in map(json.loads, lines) if entry["said"]]
        return [Request(entry["path"], entry["body"], [Said(**item) for item in entry["said"]]) for entry in entries]

    def results(self, after=""):
        """What commands printed, as the model last saw it: all of a conversation's, or those after a matching line."""
        for turn in reversed(self.turns()):
            said = list(dropwhile(lambda item: item.is_result or not re.search(after, item.text), turn.said))
            if said:
                return [item.text for item in said if item.is_result]
        return []

    def _read(self, name, default):
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else default

    def _write(self, name, value):
        write_whole(self.folder / f"{name}.json", json.dumps(value))


def _filled(step, found, read):
    command = step["command"] and re.sub(r"\\([1-9])", lambda group: found[int(group[1])], step["command"])
    command = command and re.sub("<<(.+?)>>", lambda copy: ["NOT-SHOWN", *re.findall(copy[1], read)][-1], command)
    return Step(**step | {"command": command})
