"""Beads records and files for tests."""

import json

BRIEF = "Make the uploader retry three times on a timeout. Done when `pytest tests/test_upload.py` passes."


def bead(id, *links, **fields):
    """Each link is a target's id, or a pair of type and target."""
    pairs = [("blocks", link) if isinstance(link, str) else link for link in links]
    dependencies = [{"issue_id": id, "depends_on_id": target, "type": kind} for kind, target in pairs]
    return {
        "id": id,
        "title": f"Title of {id}",
        "description": BRIEF,
        "status": "open",
        "priority": 2,
        "issue_type": "task",
        "created_at": "2025-01-02T03:04:05.123456789-08:00",
        "updated_at": "2025-02-01T00:00:00Z",
        **({"dependencies": dependencies} if links else {}),
        **fields,
    }


def write_beads(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
