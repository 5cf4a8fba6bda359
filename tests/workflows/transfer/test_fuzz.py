"""Whatever is done to a file, it is read or it is refused with a message."""

import json
import os
import random
import re

import pytest

from tests.support.beads import bead
from tests.workflows.transfer import test_backlog_md, test_issues, test_spreadsheet, test_taskmaster
from workboard.core.answers import plain
from workboard.core.errors import InvalidError
from workboard.workflows.transfer.export import Export
from workboard.workflows.transfer.formats import detect, latest_versions

ROUNDS = int(os.environ.get("WORKBOARD_TEST_FUZZ", "300"))
SAMPLES = {
    "beads.jsonl": "\n".join(json.dumps(bead(id, "a", labels=["x"], comments=[{"text": "y"}])) for id in "ab"),
    "tasks.json": json.dumps({"master": {"tasks": test_taskmaster.TASKS}}, indent=1),
    "issues.json": json.dumps(test_issues.ISSUES),
    "sheet.csv": test_spreadsheet.CLEAN.replace("Owner", "created").replace("alice", "1/13/25 3:04 pm"),
    "task.md": test_backlog_md.task("t-1", "labels: &a [x]\ndependencies: *a\nreporter: @a\npriority: 1", text="Text"),
}
PIECES = [
    *("null", "true", "[]", "{}", "[[1]]", "[null]", '{"nodes": 3}', "-1", "1e999", "9" * 5000, '""', '"\\u0000"'),
    *('"\\ud800"', '"0001-01-01T00:00:00+23:00"', "²", "\0", "\udcff", '"', "'", ",", "\n", ":", "*a", "---\n", "\\"),
]


def mutated(text, chance):
    tokens = re.findall(r'(?s)"[^"\n]*"|\[[^\[\]]*\]|\w+|.', text)
    for _ in range(chance.randint(1, 3)):
        words = [place for place, token in enumerate(tokens) if len(token) > 1 or token.isalnum()]
        place = chance.choice(words) if chance.random() < 0.8 else chance.randrange(len(tokens))
        tokens[place] = chance.choice(PIECES if chance.random() < 0.7 else tokens)
    return "".join(tokens).encode(errors="surrogateescape")


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_file_gives_storable_records_or_a_message(tmp_path, name):
    chance, path, readable = random.Random(name), tmp_path / name, 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(SAMPLES[name], chance))
        try:
            source = detect(path)
            assert not isinstance(source, Export)
            records, _ = latest_versions(source.records)
        except InvalidError:
            continue
        readable += 1
        assert all(record.title.strip() and record.source_id for record in records)
        assert b"\\u0000" not in json.dumps(plain(records), ensure_ascii=False, allow_nan=False).encode().replace(
            b"\\\\", b""
        )
    assert 0 < readable < ROUNDS


@pytest.mark.slow
def test_damaged_export_is_restored_or_refused(world, other, load, tmp_path):
    load([bead("a", "b", "gone", comments=[{"text": "y"}]), bead("b")])
    world.ok("take", 2, seat="a")
    export, chance, path = world.workboard("export").out, random.Random(0), tmp_path / "board.jsonl"
    for round in range(ROUNDS):
        # Rows born in another year are new to the board.
        path.write_bytes(mutated(export.replace('"2025-', f'"{3000 + round}-'), chance))
        result = other("import", path)
        assert result.code in (0, 2), result
