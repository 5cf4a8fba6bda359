import json
from datetime import UTC, datetime

import pytest

from tests.support.beads import bead, write_beads
from workboard.core.backlog import Role
from workboard.core.errors import InvalidError
from workboard.workflows.transfer.formats import detect


def read_beads(path):
    return iter(detect(path).records)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "issues.jsonl"


@pytest.fixture
def read(path):
    return lambda record: next(read_beads(write_beads(path, [record])))


@pytest.mark.parametrize(
    ("fields", "kind", "state"),
    [
        ({"issue_type": "bug"}, "fix", "ready"),
        ({"issue_type": "Epic", "status": "Closed."}, "campaign", "done"),
        ({"issue_type": "spike", "status": "tombstone"}, "research", "cancelled"),
        ({"issue_type": "decision", "status": "blocked"}, "research", "blocked"),
        ({"issue_type": "custom", "status": "in_progress"}, "feature", "inbox"),
        ({"issue_type": "agent"}, "chore", "inbox"),
        ({"labels": ["gt:agent"]}, "feature", "inbox"),
        ({"is_template": True}, "feature", "inbox"),
        ({"pinned": True}, "feature", "inbox"),
        ({"defer_until": "2999-01-01T00:00:00Z", "status": "deferred"}, "feature", "ready"),
        ({"defer_until": "2020-01-01T00:00:00Z"}, "feature", "ready"),
        ({"status": "resolved"}, "feature", "inbox"),
        ({"status": "pending"}, "feature", "inbox"),
    ],
)
def test_types_and_statuses_map_to_kinds_and_states(read, fields, kind, state):
    record = read(bead("a", **fields))
    assert (record.kind, record.state) == (kind, state)


def test_all_the_text_of_a_record_reaches_the_brief(read):
    record = read(bead("a", description="What", design="How", acceptance_criteria="Proof", notes="Aside"))
    assert record.body == "What\n\n## Design\n\nHow\n\n## Acceptance criteria\n\nProof\n\n## Notes\n\nAside"


def test_nanosecond_times_with_offsets_become_utc(read):
    assert read(bead("a")).created_at == datetime(2025, 1, 2, 11, 4, 5, 123456, UTC)


def test_link_types_have_their_roles_however_spelt(read):
    record = read(bead("a", ("waits-for", "b"), ("parent_child", "c"), ("related", "d"), parent="c"))
    assert {link.target: link.role for link in record.links} == {"b": Role.AFTER, "c": Role.PARENT, "d": Role.PLAIN}
    assert len(record.links) == 3


@pytest.mark.parametrize(("name", "value"), [("priority", 9), ("created_at", "last week"), ("title", "long " * 200)])
def test_value_that_does_not_fit_is_reported_and_kept(read, name, value):
    record = read(bead("a", **{name: value}))
    assert record.extra[name] == value
    assert name in record.adjustments[0]


def test_characters_that_postgres_cannot_store_are_replaced_and_reported(read):
    record = read(bead("a", description="x\0y\ud800 😀", odd={"\0": float("nan")}))
    assert (record.body, record.extra["odd"]) == ("x\ufffdy\ufffd 😀", {"\ufffd": "NaN"})
    assert "U+FFFD" in record.adjustments[0]


def test_memory_is_a_record_that_is_never_ready(read):
    record = read({"_type": "memory", "key": "deploys", "value": "Never on a Friday."})
    assert (record.source_id, record.body, record.state) == ("memory:deploys", "Never on a Friday.", "inbox")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("gap", ["\n", "\r\n", "\r", "\n \n\n"])
def test_encodings_line_ends_and_blank_lines_change_nothing(path, encoding, gap):
    lines = [json.dumps(bead(id, description="é\u2028ß"), ensure_ascii=False) for id in "ab"]
    path.write_bytes(gap.join(lines).encode(encoding))
    assert [(record.source_id, record.body) for record in read_beads(path)] == [("a", "é\u2028ß"), ("b", "é\u2028ß")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"id": "b", "title": "cut of', "not valid JSON"),
        (b"<<<<<<< HEAD", "conflict markers"),
        (b"[", "indented JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"title": "x"}', 'no "id"'),
        (b'{"id": "b", "title": {}}', '"title" should be text'),
        (b'{"id": "b", "comments": 3}', '"comments" should be a list'),
        (b'{"id": "caf\xe9"}', "not valid UTF-8"),
        (b'{"id": "b", "x": ' + b"[" * 70 + b"]" * 70 + b"}", "nested deeper"),
        (b"[" * 200_000, "nested deeper"),
        (b'{"id": ' + b"9" * 5000 + b"}", "too many digits"),
        (b'{"id": "b", "description": "' + b"x" * 1_000_001 + b'"}', "the limit is 1,000,000"),
        (json.dumps(bead("b", labels=list(range(1001)))).encode(), "1,001 labels"),
        (json.dumps(bead("b", ("x" * 101, "a"))).encode(), "type has 101 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_line_is_named_with_its_cause(path, line, cause):
    path.write_bytes(b'{"id": "a"}\n\n' + line)
    with pytest.raises(InvalidError, match=f"issues.jsonl line 3: .*{cause}"):
        list(read_beads(path))
