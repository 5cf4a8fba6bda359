from tests.support.beads import BRIEF, bead, write_beads
from workboard.workflows.transfer.importing import import_backlog

COMMENT = {"author": "alice", "text": "+1"}


def counts(report):
    return report["created"], report["updated"], len(report["skipped"])


def test_same_records_under_another_file_name_change_nothing(load, show):
    records = [bead("a", "b", "gone", comments=[COMMENT, COMMENT]), bead("b", "a", description="")]
    load(records)
    before = show(1), show(2)
    assert counts(load(records[::-1], name="moved.jsonl")) == (0, 0, 2)
    assert (show(1), show(2)) == before
    assert len(before[0]["notes"]) == 2


def test_changes_in_the_source_reach_an_untouched_row(load, show):
    load([bead("a", "b", comments=[COMMENT]), bead("b")])
    changed = bead("a", "c", ("parent-child", "c"), title="Renamed", status="closed", priority=1, description="New")
    report = load([changed | {"comments": [COMMENT, {"text": "Shipped"}]}, bead("b"), bead("c")])
    row = show(1)
    assert counts(report) == (1, 1, 1)
    assert (row["title"], row["body"], row["state"], row["priority"]) == ("Renamed", "New", "done", 1)
    assert (row["after"], row["parent"], row["extra"]["status"]) == ([3], 3, "closed")
    assert [note["text"] for note in row["notes"]] == ["+1", "Shipped"]


def test_source_can_close_reopen_and_close_a_record(load, show):
    for status, state in [("open", "ready"), ("closed", "done"), ("open", "ready"), ("tombstone", "cancelled")]:
        load([bead("a", status=status)])
        assert show(1)["state"] == state


def test_editing_a_closed_record_does_not_finish_its_row_again(load, show):
    load([bead("a", status="closed")])
    finished_at = show(1)["finished_at"]
    load([bead("a", status="closed", description="Reworded")])
    assert (show(1)["body"], show(1)["finished_at"]) == ("Reworded", finished_at)


def test_edits_on_the_board_survive_and_other_fields_still_update(world, load, show):
    load([bead("a", labels=["old"])])
    world.ok("edit", 1, "--body", f"Ours. {BRIEF}", "--label", "ours")
    world.ok("note", 1, "Our note")
    report = load([bead("a", description=f"Theirs. {BRIEF}", priority=0, labels=["new"])])
    row = show(1)
    assert (row["body"], row["priority"], row["labels"]) == (f"Ours. {BRIEF}", 0, ["new", "ours"])
    assert len(row["notes"]) == 1
    assert report["changes"][-1]["reason"].endswith("row 1, body")


def test_state_set_on_the_board_stays(world, load, show):
    load([bead("a")])
    world.ok("move", 1, "blocked", "--reason", "Needs a key")
    report = load([bead("a", status="closed")])
    assert (show(1)["state"], counts(report)) == ("blocked", (0, 0, 1))
    assert "state" in report["skipped"][0]["reason"]


def test_row_made_ready_on_the_board_is_not_given_an_unusable_brief(world, load, show):
    load([bead("a", status="deferred")])
    world.ok("move", 1, "ready")
    load([bead("a", status="deferred", description="As discussed.")])
    assert (show(1)["state"], show(1)["body"]) == ("ready", BRIEF)


def test_row_that_was_taken_gets_new_comments_and_nothing_else(world, load, show):
    load([bead("a")])
    world.ok("take", 1, seat="a")
    load([bead("a", title="Renamed", status="tombstone", comments=[COMMENT])])
    row = show(1)
    assert (row["title"], row["state"], row["holder"], len(row["notes"])) == ("Title of a", "ready", "a", 1)


def test_row_taken_while_the_import_is_under_way_is_left_alone(world, load, show, tmp_path):
    def take_at_the_last_moment(step, done, total):
        if step == "applying":
            world.ok("take", 1, seat="a")

    load([bead("a")])
    path = write_beads(tmp_path / "later.jsonl", [bead("a", status="closed"), bead("b")])
    report = import_backlog(world.session(), path, progress=take_at_the_last_moment)
    assert (report.created, report.updated, show(1)["state"]) == (1, 0, "ready")


def test_new_dependency_cannot_close_a_cycle_with_one_made_on_the_board(world, load, show):
    load([bead("a"), bead("b")])
    world.ok("edit", 2, "--after", 1)
    report = load([bead("a", "b"), bead("b")])
    assert (show(1)["after"], show(2)["after"]) == ([], [1])
    assert "cycle" in report["changes"][-1]["reason"]


def test_source_can_reverse_a_dependency(load, show):
    load([bead("a", "b"), bead("b")])
    load([bead("a"), bead("b", "a")])
    assert (show(1)["after"], show(2)["after"]) == ([], [1])


def test_missing_target_becomes_a_dependency_once_it_is_imported(load, show):
    load([bead("a", "b")])
    load([bead("b")], name="other.jsonl")
    load([bead("a", "b")])
    assert (show(1)["after"], show(1)["links"]) == ([2], [])


def test_older_export_undoes_nothing(load, show):
    load([bead("a", status="closed", updated_at="2025-06-01T00:00:00Z")])
    assert "newer" in load([bead("a")])["skipped"][0]["reason"]
    assert show(1)["state"] == "done"


def test_another_project_with_the_same_ids_gets_its_own_rows(load, show):
    ours, theirs = [bead("bd-1")], [bead("bd-1", title="Other", created_at="2024-01-01T00:00:00Z")]
    load(ours)
    assert counts(load(theirs)) == (1, 0, 0)
    assert counts(load(ours)) == counts(load(theirs)) == (0, 0, 1)
    assert (show(1)["title"], show(2)["title"]) == ("Title of bd-1", "Other")


def test_options_given_later_apply_and_are_not_undone_by_leaving_them_out(world, load, show):
    world.repo("api")
    records = [bead("a", description="")]
    load(records)
    assert counts(load(records, "--repo", "api", "--trust-briefs")) == (0, 1, 0)
    assert counts(load(records)) == (0, 0, 1)
    assert (show(1)["repo"], show(1)["state"]) == ("api", "ready")
