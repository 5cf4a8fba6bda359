"""Payloads that the real programs sent to a hook."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "data/hooks"


def payload(vendor, name, **changes):
    return json.dumps(json.loads((FOLDER / vendor / f"{name}.json").read_text()) | changes).encode()
