import tracemalloc
from dataclasses import replace

import pytest

from workboard.core.path_patterns import selected
from workboard.core.reviews import MAX_REMARKS, Decision, Subject, Verdict, parse_verdict, tally
from workboard.core.roster.model import ReviewPolicy, Seat

HEAD, OLD = "a" * 40, "b" * 40
LINE = f"workboard review: approve {HEAD} by codex-1"
SEATS = {name: Seat(name, name.partition("-")[0]) for name in ("claude-1", "claude-2", "codex-1", "codex-2", "human")}
SUBJECT = Subject(HEAD, ["claude-1"])


def approve(seat, commit=HEAD):
    return Verdict(seat, Decision.APPROVE, commit)


def changes(seat, commit=HEAD):
    return Verdict(seat, Decision.CHANGES, commit)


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
    ("verdicts", "policy", "obstacles"),
    [
        ([approve("codex-1")], {}, ""),
        ([], {"approvals": 0}, ""),
        ([approve("codex-1", OLD), approve("claude-1"), approve("ghost")], {}, "needs_approval"),
        ([approve("codex-1"), approve("codex-1")], {"approvals": 2}, "needs_approval"),
        ([approve("codex-1"), changes("codex-1")], {}, "changes_requested needs_approval"),
        ([approve("codex-1"), changes("codex-1", OLD)], {}, "needs_approval"),
        ([changes("codex-1"), approve("codex-2")], {}, "changes_requested"),
        ([changes("codex-1"), approve("codex-1")], {}, ""),
        ([changes("codex-1", OLD), approve("codex-2")], {}, ""),
        ([approve("claude-2")], {"other_vendor": True}, "needs_other_vendor"),
        ([approve("human")], {"other_vendor": True}, ""),
    ],
)
def test_what_a_series_of_verdicts_leaves_missing(verdicts, policy, obstacles):
    count = tally(verdicts, SUBJECT, ReviewPolicy(**policy), SEATS)
    assert [obstacle.code for obstacle in count.obstacles] == obstacles.split()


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
