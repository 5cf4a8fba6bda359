"""The journal in which the agents, the person and the run write down what they did, for the checker."""

import json
import time
from pathlib import Path
from typing import Any

Entry = dict[str, Any]


def write(stage: Path, what: str, **facts: object) -> None:
    """Append one entry. It is a single write, so the entries of several processes don't mix."""
    with (stage / "journal").open("ab", buffering=0) as file:
        file.write(json.dumps({"at": time.time(), "what": what, **facts}).encode() + b"\n")


def read(stage: Path) -> list[Entry]:
    return [json.loads(line) for line in (stage / "journal").read_text().split("\n")[:-1]]
