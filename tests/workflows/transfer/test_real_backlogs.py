import json

import pytest

from tests.support.backlogs import real_backlogs
from tests.support.seats import Floor
from tests.support.tmux import private_tmux

pytestmark = pytest.mark.slow


def sizes(folder):
    """How many records each backlog has, counted without the readers."""
    for path in sorted(folder.glob("beads/*.jsonl")):
        yield path, len(path.read_bytes().splitlines())
    for path in sorted(folder.glob("taskmaster/*.json")):
        tasks = [task for tag in json.loads(path.read_bytes()).values() for task in tag["tasks"]]
        yield path, sum(1 + len(task.get("subtasks", [])) for task in tasks)
    files = (folder / "backlog-md").rglob("*.md")
    yield folder / "backlog-md", sum(path.name != "readme.md" and path.parent.name != "milestones" for path in files)


def test_every_record_arrives_once_and_survives_export_and_import(world, other, tmp_path):
    backlogs = dict(sizes(real_backlogs()))
    for path, size in backlogs.items():
        report = world.workboard("import", path, "--json").json
        assert (report["created"], report["updated"], report["skipped"]) == (size, 0, []), path

    export = world.workboard("export").out
    (tmp_path / "board.jsonl").write_text(export)
    assert other("import", tmp_path / "board.jsonl", "--json").json["created"] == sum(backlogs.values())
    assert other("export").out.splitlines() == export.splitlines()
    for path, size in backlogs.items():
        again = other("import", path, "--json").json
        assert (again["created"], len(again["skipped"])) == (0, size), path


def test_real_backlogs_survive_backup_and_restore(world, other, tmp_path):
    for path, _ in sizes(real_backlogs()):
        assert world.workboard("import", path).code == 0
    assert world.workboard("db", "backup", tmp_path / "dump").code == 0
    assert other("db", "restore", tmp_path / "dump").code == 0
    assert other("export").out.splitlines() == world.workboard("export").out.splitlines()


def test_imported_beads_row_is_dispatched_and_carried_to_done(world, monkeypatch):
    assert world.workboard("import", real_backlogs() / "beads" / "beads.jsonl").code == 0
    free = (row for row in world.ok("ls", "--state", "ready")["rows"] if not row["waiting_for"])
    row = next(row["id"] for row in free if row["kind"] in ("feature", "fix"))
    with private_tmux() as tmux:
        floor = Floor(world, tmux, monkeypatch)
        floor.launch("a")
        floor.dispatch(0, row, "a")
        floor.await_row(row, "done")
    assert "scripted" in world.row(row)["evidence"]
