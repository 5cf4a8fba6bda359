import tracemalloc
from dataclasses import replace

import pytest

from workboard.core.path_patterns import selected
from workboard.core.reviews import MAX_REMARKS, Decision, Verdict, parse_verdict

HEAD = "a" * 40
LINE = f"workboard review: approve {HEAD} by codex-1"


def approve(seat, commit=HEAD):
    return Verdict(seat, Decision.APPROVE, commit)


def test_a_verdict_typed_in_a_browser_is_read():
    assert parse_verdict(f"\r\n{LINE} \r\n\r\nFine.") == replace(approve("codex-1"), remarks="Fine.")


def test_blank_lines_before_a_verdict_cost_no_memory():
    comment = "\n" * 200_000 + LINE
    tracemalloc.start()
    try:
        assert parse_verdict(comment) == approve("codex-1")
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_remarks_typed_on_a_forge_are_cut_to_what_a_note_holds():
    assert len(parse_verdict(f"{LINE}\n{'x' * 1_000_000}").remarks) == MAX_REMARKS


@pytest.mark.parametrize(
    "comment",
    [
        f"> {LINE}",
        f"```\n{LINE}\n```",
        f"    {LINE}",
        f"They said:\n{LINE}",
        f"{LINE} is what I would write",
        LINE.replace(HEAD, HEAD[:12]),
        LINE.replace(HEAD, HEAD + "a"),
        pytest.param(LINE + "x" * 1_000_000, id="a name without end"),
        f"{LINE}\x1b[2J",
    ],
)
def test_a_quoted_or_inexact_verdict_is_none(comment):
    assert parse_verdict(comment) is None


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("src", "src/a.py src/db/b.sql"),
        ("/src/db/", "src/db/b.sql"),
        ("src/**", "src/a.py src/db/b.sql"),
        ("*.sql", "src/db/b.sql c.sql"),
        ("**/*.sql", "src/db/b.sql c.sql"),
        ("src/**/*.py", "src/a.py"),
        ("**/db", "src/db/b.sql"),
        ("src2/[id]", "src2/[id]/x"),
    ],
)
def test_a_path_pattern_is_a_file_a_folder_or_a_glob(pattern, matched):
    assert selected(["src/a.py", "src/db/b.sql", "src2/[id]/x", "c.sql"], [pattern]) == matched.split()
