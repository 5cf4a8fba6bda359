import contextlib
import os
import pty

import pytest

from tests.support.beads import BRIEF, bead, write_beads
from tests.support.world import commit, finish, git, wait_for


def total(world):
    return world.ok("ls", "--all")["total"]


def test_record_becomes_a_row_with_all_that_it_had(world, load, show):
    comment = {"id": 7, "author": "alice", "text": "Seen again", "created_at": "2025-01-05T00:00:00Z"}
    closed = bead("a", status="closed", close_reason="shipped", closed_at="2025-01-03T00:00:00Z")
    links = ["a", ("parent-child", "c"), ("related", "a")]
    report = load([closed, bead("b", *links, labels=["cli"], comments=[comment], priority=0, odd=[1]), bead("c")])

    assert (report["created"], report["updated"], report["skipped"], report["changes"]) == (3, 0, [], [])
    row = show(2)
    assert (row["source_id"], row["state"], row["body"], row["priority"]) == ("b", "ready", BRIEF, 0)
    assert (row["after"], row["parent"], row["labels"], row["extra"]["odd"]) == ([1], 3, ["cli"], [1])
    assert row["links"] == [{"kind": "related", "target": "a", "target_id": 1}]
    assert row["created_at"].startswith("2025-01-02T11:04:05.123456")
    assert [(note["author"], note["text"], note["at"][:10]) for note in row["notes"]] == [
        ("alice", "Seen again", "2025-01-05")
    ]
    assert show(1)["evidence"] == "closed in Beads, and imported: shipped"
    assert world.ok("take", "--next", seat="a")["lease"]["rows"] == [2]
    assert world.add() == 4


def test_unusable_briefs_wait_in_inbox_and_the_report_says_why(load, show):
    report = load([bead("a", description="As discussed."), bead("b", description=f"{BRIEF} See row 900.")])
    assert [show(row)["state"] for row in (1, 2)] == ["inbox", "inbox"]
    assert "never saw" in report["changes"][0]["reason"]
    assert "row 900" in report["changes"][1]["reason"]


def test_an_open_wisp_is_ready_only_when_briefs_are_trusted(load, show):
    wisp = bead("a", ephemeral=True)
    assert "ephemeral" in load([wisp])["changes"][0]["reason"]
    assert show(1)["state"] == "inbox"
    load([wisp], "--trust-briefs")
    assert show(1)["state"] == "ready"


def test_trusted_briefs_are_waived_on_record_but_non_work_is_never_ready(world, load, show):
    load([bead("a", description=""), bead("b", issue_type="agent")], "--trust-briefs")
    assert (show(1)["state"], show(1)["brief_waiver"]) == ("ready", "imported with --trust-briefs")
    assert show(2)["state"] == "inbox"
    assert world.sql("select row_id from workboard.events where kind = 'brief_waived'") == [{"row_id": 1}]


def test_links_that_cannot_hold_stay_as_plain_links_and_are_reported(load, show):
    report = load(
        [
            bead("a", "b", "gone", "external:x:y", "a"),
            bead("b", "a", ("parent-child", "a"), ("parent-child", "c"), "c"),
            bead("c", status="tombstone"),
        ]
    )
    assert (show(1)["after"], show(2)["after"], show(2)["parent"]) == ([2], [], 1)
    assert len(show(1)["links"]) == len(show(2)["links"]) == 3
    reasons = " ".join(change["reason"] for change in report["changes"])
    assert [reasons.count(why) for why in ("missing", "cycle", "one parent", "deleted")] == [2, 2, 1, 1]


def test_dry_run_gives_the_same_report_and_changes_nothing(world, load):
    records = [bead("a", "gone"), bead("b", description="")]
    events = world.sql("select count(*) from workboard.events")
    dry = load(records, "--dry-run")
    assert (total(world), world.sql("select count(*) from workboard.events")) == (0, events)
    assert load(records) == dry | {"dry_run": False}


def test_one_bad_line_imports_nothing(world, tmp_path):
    path = write_beads(tmp_path / "issues.jsonl", [bead("a"), {"title": "no id"}])
    result = world.workboard("import", path)
    assert (result.code, total(world)) == (2, 0)
    assert "issues.jsonl line 2" in result.err


@pytest.mark.parametrize("argv", [["nowhere.jsonl"], ["empty"], ["issues.jsonl", "--repo", "nowhere"]])
def test_unknown_path_or_repository_is_bad_usage(world, tmp_path, argv):
    (tmp_path / "empty").mkdir()
    write_beads(tmp_path / "issues.jsonl", [bead("a")])
    result = world.workboard("import", tmp_path / argv[0], *argv[1:])
    assert (result.code, total(world)) == (2, 0)


def test_of_two_versions_in_one_file_the_later_is_taken(load, show):
    report = load([bead("a", title="New", updated_at="2025-03-01T00:00:00Z"), bead("a", title="Old")])
    assert show(1)["title"] == "New"
    assert [skip["where"] for skip in report["skipped"]] == ["issues.jsonl line 2"]


def test_text_report_names_every_changed_record_and_is_inert(world, tmp_path):
    (tmp_path / ".beads").mkdir()
    write_beads(tmp_path / ".beads" / "issues.jsonl", [bead(id, status="hooked") for id in ("a\x1b[2J", "b")])
    out = world.workboard("import", tmp_path).out
    assert "waits in inbox [a\\x1b[2J, b]" in out
    assert out.endswith("created 2, updated 0, skipped 0\n")


def test_events_stay_gapless_and_staging_is_cleared(world, load):
    load([bead("a"), bead("b")])
    world.add()
    numbers = [event["seq"] for event in world.sql("select seq from workboard.events order by seq")]
    assert numbers == list(range(1, len(numbers) + 1))
    assert world.sql("select from workboard_private.staged_rows") == []


@pytest.mark.slow
def test_imports_of_one_file_at_once_make_each_row_once(world, tmp_path):
    path = write_beads(tmp_path / "issues.jsonl", [bead(f"a-{number}") for number in range(50)])
    waiting = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    with world.connection.transaction():
        world.sql("select from workboard_private.head for update")
        racers = [world.spawn("workboard", "import", path, "--json") for _ in range(2)]
        wait_for(lambda: world.sql("select pg_stat_clear_snapshot()") and world.sql(waiting)[0]["count"] == 2)
    assert sorted(finish(racer).json["created"] for racer in racers) == [0, 50]
    assert total(world) == 50


def test_terminal_shows_progress_while_standard_output_stays_json(world, tmp_path):
    path = write_beads(tmp_path / "issues.jsonl", [bead("a")])
    screen, terminal = pty.openpty()
    process = world.spawn("workboard", "import", path, "--json", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    drawn = b""
    with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:  # Linux ends a pty with EIO
        while chunk := output.read(4096):
            drawn += chunk
    assert finish(process).json["created"] == 1
    assert b"applying" in drawn


def test_imported_row_is_taken_into_a_worktree_and_carried_to_done(world, load, show):
    repository = world.repo("api")
    load([bead("a")], "--repo", "api")
    lease = world.ok("take", "--next", seat="a")["lease"]
    commit(lease["worktree"])
    git(lease["worktree"], "push", "-q", "origin", "HEAD")
    repository.merge(lease["branch"])
    world.ok("release", "--to", "done", seat="a")
    load([bead("a", description="Changed since")], "--repo", "api")
    assert (show(1)["state"], show(1)["body"]) == ("done", BRIEF)
