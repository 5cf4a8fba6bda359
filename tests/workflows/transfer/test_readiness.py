"""After an import, the rows that are free are those that their source would hand out."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.beads import BRIEF, bead

DATA = Path(__file__).parents[2] / "data" / "backlogs"


def under(parent):
    return ("parent-child", parent)


@pytest.fixture
def free(world):
    def source_ids():
        return {row["source_id"] for row in world.ok("ls", "--free")["rows"]}

    return source_ids


@pytest.fixture
def load_text(world, tmp_path):
    def run(name, text):
        (tmp_path / name).write_text(text)
        result = world.workboard("import", tmp_path / name, "--json")
        assert result.code == 0, result
        return result.json

    return run


@pytest.mark.parametrize(("name", "first", "child"), [("tasks.json", "1", "2.1"), ("issues.jsonl", "sh-a", "sh-c")])
def test_child_waits_for_what_its_parent_waits_for_and_not_for_its_parent(world, free, name, first, child):
    [change] = world.workboard("import", DATA / name, "--json").json["changes"]
    assert (change["source_id"], free()) == (child, {first})
    assert change["reason"].startswith(f"it waits for {first}, as ")
    assert world.workboard("import", DATA / name, "--json").json["updated"] == 0
    world.ok("move", 1, "done", "--evidence", "pytest passed")
    assert child in free()


def test_inherited_dependency_reaches_grandchildren_and_leaves_with_the_source(load, free):
    rest = [bead("x"), bead("mid", under("top")), bead("leaf", under("mid"))]
    load([bead("top", "x"), *rest])
    assert free() == {"x"}
    load([bead("top"), *rest])
    assert free() == {"x", "top", "mid", "leaf"}


def test_ancestors_from_an_earlier_import_count(load, free):
    load([bead("x"), bead("top", "x"), bead("mid", under("top"), status="closed")])
    load([bead("leaf", under("mid"))])
    assert free() == {"x"}


def test_parent_that_waits_for_its_children_leaves_them_free(load, free):
    assert load([bead("top", "a", "b"), bead("a", under("top")), bead("b", under("top"))])["changes"] == []
    assert free() == {"a", "b"}


def test_inherited_dependency_gives_way_to_the_sources_own(load, free):
    records = [bead("leaf", under("top")), bead("top", "x"), bead("x", "leaf")]
    [change] = load(records)["changes"]
    assert (change["source_id"], "cycle" in change["reason"], free()) == ("leaf", True, {"leaf"})
    assert load(records)["updated"] == 0


@pytest.mark.parametrize("aside", [{"status": "deferred"}, {"defer_until": "2999-01-01T00:00:00Z"}])
def test_deferred_record_holds_all_that_is_under_it_until_it_is_taken_up(load, free, aside):
    rest = [bead("mid", under("top")), bead("leaf", under("mid"))]
    load([bead("top", **aside), *rest])
    assert free() == set()
    load([bead("top"), *rest])
    assert free() == {"top", "mid", "leaf"}


def test_dated_deferral_ends_by_itself_for_the_record_and_all_under_it(world, load, free):
    soon = (datetime.now(UTC) + timedelta(days=2)).isoformat()
    records = [bead("top", status="deferred", defer_until=soon), bead("leaf", under("top"))]
    load(records)
    assert (free(), load(records)["updated"]) == (set(), 0)
    world.pass_time(2 * 86400)
    assert free() == {"top", "leaf"}


def test_beads_gates_hold_as_they_do_in_beads(load, free):
    closed = bead("spawner", status="closed")
    gated = [
        bead("a", ("waits-for", "spawner")),
        bead("b", ("conditional-blocks", "spawner")),
        bead("c", "external:x:y"),
    ]
    load([closed, bead("child", under("spawner")), *gated, bead("d", "gone")])
    assert free() == {"child", "d"}


@pytest.mark.parametrize("holding", [{"status": "deferred"}, {"status": "blocked"}, {"dependencies": [9]}])
def test_task_that_task_master_holds_back_holds_its_subtasks(load_text, free, holding):
    subtask = {"id": 1, "title": "Query the orders", "description": BRIEF}
    tasks = [{"id": 1, "title": "Report", "description": BRIEF, "subtasks": [subtask], **holding}]
    load_text("tasks.json", json.dumps({"tasks": tasks}))
    assert free() == set()


def test_backlog_md_task_with_a_missing_dependency_is_not_ready(load_text, free):
    report = load_text("task.md", f"---\nid: task-2\ntitle: Report\ndependencies: [task-1]\n---\n{BRIEF}")
    assert ("holds it back for task-1" in report["changes"][0]["reason"], free()) == (True, set())


def test_linear_export_keeps_its_dates_and_its_archived_issue_is_not_ready(world, show):
    assert world.workboard("import", DATA / "linear.csv").code == 0
    assert (show(1)["state"], show(1)["finished_at"][:16]) == ("done", "2024-03-12T09:30")
    assert (show(2)["state"], show(2)["created_at"][:10]) == ("cancelled", "2024-03-05")


@pytest.mark.parametrize(
    ("columns", "cells", "state"),
    [
        ("List Name,Archived", "Ideas,false", "ready"),
        ("List Name,Archived", "Ideas,true", "cancelled"),
        ("List Name,Archived", "Done,true", "done"),
        ("List Name,Archived", "Doing,false", "inbox"),
        ("Section/Column,Completed At", "On hold,", "inbox"),
        ("Section/Column,Completed At", "To do,2025-02-01", "done"),
    ],
)
def test_cards_list_and_archive_say_whether_it_is_ready(read, columns, cells, state):
    assert read(f"Name,{columns}\nCard,{cells}\n")["Card"].state == state
