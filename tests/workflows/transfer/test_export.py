import json

import msgspec
import psycopg
import pytest

from tests.support.beads import BRIEF, bead, write_beads
from tests.support.transcripts import Agent, of_requests
from tests.support.world import finish
from workboard.board.tables import all_tables
from workboard.workflows.transfer.export import LINE_TYPES, _Hold, _Link, _Note, _Origin, _Usage

BEADS = [
    bead("a", ("related", "b"), "gone", comments=[{"author": "alice", "text": "é\x1b[2J\u2028"}], odd={"x": [1.5]}),
    bead("b", "c", ("parent-child", "a")),
    bead("c", status="closed"),
]


def exported(run):
    result = run("export")
    assert result.code == 0, result
    return result.out


@pytest.fixture
def restore(tmp_path):
    def run(into, text, *flags, code=0):
        (tmp_path / "board.jsonl").write_text(text)
        result = into("import", tmp_path / "board.jsonl", *flags, "--json")
        assert result.code == code, result
        return result.json

    return run


@pytest.fixture
def export(world, load):
    load(BEADS)
    row = world.add(after=(3,), paths=("src/*",), labels=("ours",))
    agent = Agent(world)
    world.ok("take", row, seat="a")
    agent.answer(), agent.status_line(0.125), agent.stop()
    world.ok("note", row, "Halfway", seat="a")
    world.ok("release", "--to", "done", "--evidence", "pytest passed", seat="a")
    world.ok("remember", "Deploys are on Tuesdays", seat="a")
    return exported(world.workboard)


def test_export_restored_to_an_empty_board_exports_the_same_bytes(world, other, export, restore):
    report = restore(other, export)
    assert (report["created"], report["skipped"], report["changes"]) == (4, [], [])
    assert exported(other) == export
    assert export.isascii()
    assert "\x1b" not in export
    for argv in (["show", 1], ["show", 2], ["show", 4], ["ls", "--all"], ["ls", "--all", "uploader"]):
        assert other(*argv, "--json", program="work-task").json == world.ok(*argv)
    assert other("show", 4, "--json", program="work-task").json["row"]["usage"] == of_requests(1, 0.125)


def test_restored_board_carries_on(other, export, restore, tmp_path):
    restore(other, export)
    again = other("import", write_beads(tmp_path / "issues.jsonl", BEADS), "--json").json
    assert (again["created"], again["updated"]) == (0, 0)
    assert other("add", "Another", "--body", BRIEF, "--json", program="work-task").json["row"]["id"] == 5
    assert other("take", 2, "--json", program="work-task", seat="b").json["lease"]["fence"] == 2
    for argv in (["note", 2, "Begun"], ["remember", "More"]):
        assert other(*argv, program="work-task", seat="b").code == 0


def test_reviews_and_names_that_the_roster_lacks_are_restored(other, plain_project, restore):
    row = plain_project.approved()
    export = exported(plain_project.world.workboard)
    assert {"seat", "lease", "verdict"} <= {json.loads(line).get("type") for line in export.splitlines()}
    report = restore(other, export)
    assert "add repository api to the roster" in report["changes"][0]["reason"]
    assert exported(other) == export
    assert other("show", row, "--json", program="work-task").json["row"]["state"] == "in_review"


def test_live_lease_does_not_travel(world, other, restore):
    world.ok("take", world.add(), seat="a")
    export = exported(world.workboard)
    restore(other, export)
    assert exported(other) == export
    assert other("take", 1, program="work-task", seat="b").code == 0
    assert world.row(1)["holder"] == "a"


def test_holder_of_a_live_lease_stays_an_author_after_a_restore(world, other, restore):
    world.ok("take", world.add(), seat="a")
    restore(other, exported(world.workboard))
    attempts = other("log", 1, "--json", program="work-task").json["attempts"]
    url = other("db", "url", "--json").json["url"]
    with psycopg.connect(url, options="-c search_path=workboard_private") as connection:
        assert connection.execute("select authors_of(1)").fetchone() == ([attempts[0]["seat"]],) == (["a"],)


def test_export_imported_into_its_own_board_undoes_nothing(world, export, restore):
    world.ok("edit", 1, "--title", "Renamed since")
    before = exported(world.workboard)
    report = restore(world.workboard, export)
    assert (report["created"], len(report["skipped"])) == (0, 4)
    assert "the board's version stays" in report["skipped"][0]["reason"]
    assert exported(world.workboard) == before


def test_rows_take_new_ids_on_a_board_that_has_others_and_come_only_once(other, export, restore):
    assert other("add", "Already here", "--body", BRIEF, "--ready", program="work-task").code == 0
    assert other("take", 1, program="work-task").code == other("note", 1, "Ours", program="work-task").code == 0
    assert restore(other, export, "--dry-run")["created"] == 4
    assert len(restore(other, export)["changes"]) == 4
    row = other("show", 3, "--json", program="work-task").json["row"]
    assert (row["source_id"], row["after"], row["parent"]) == ("b", [4], 2)
    assert restore(other, export)["created"] == 0


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace('export": 2', 'export": 3'), "line 1: the export has version 3"),
        (lambda text: text[: text.rindex("{")], "cut short"),
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: text + text, "follows the end"),
        (lambda text: "\n".join(line for line in text.split("\n") if '"memory"' not in line), "counts otherwise"),
        (lambda text: text.replace('"priority": 2', '"priority": 7'), "<= 4 - at `$.priority`"),
        (lambda text: text.replace('"priority": 2', '"priority": 2, "size": 1'), '"size" is not a field'),
        (lambda text: text.replace('"created_at": "2025-0', '"created_at": "2025-9'), "a field of the row is wrong"),
        (lambda text: text.replace('"parent": 1', '"parent": 9'), "names row 9"),
        (lambda text: text.replace('"parent": null', '"parent": 2', 1), "closes a cycle"),
        (lambda text: text.replace('"pytest passed"', "null"), 'needs "evidence"'),
        (lambda text: text.replace('"term": "', '"term": "x'), "breaks a rule of the board"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_spoilt_export_is_refused_whole(other, export, restore, spoil, cause):
    assert cause in restore(other, spoil(export), code=2)["message"]
    assert len(exported(other).splitlines()) == 2


@pytest.mark.slow
def test_export_can_be_piped_into_import(world, export):
    writer = world.spawn("workboard", "export")
    report = finish(world.spawn("workboard", "import", "/dev/stdin", "--json", stdin=writer.stdout)).json
    assert (finish(writer).code, len(report["skipped"])) == (0, 4)


def test_every_column_is_exported_or_left_out_on_purpose():
    def columns(line):
        return {field.name for field in msgspec.structs.fields(line)}

    exported = {
        **{f"{kind}s": columns(line) for kind, line in LINE_TYPES.items()},
        "briefs": {*columns(LINE_TYPES["row"]), "row_id", "title_key", "search"},
        "rows": {*columns(LINE_TYPES["row"]), "awaiting"},  # derived, like `path_folders`
        "dependencies": {"row_id", "after_id"},
        "notes": {*columns(_Note), "row_id"},
        "links": {*columns(_Link), "row_id"},
        "origins": {*columns(_Origin), "row_id"},
        "holds": {*columns(_Hold), "fence"},
        "leases": {*columns(LINE_TYPES["lease"]), "family"},  # the roster gives families anew
        "verdicts": {*columns(LINE_TYPES["verdict"]), "family"},
        "lease_usage": {*columns(_Usage), "fence"},
        "cleanups": {"fence", "at"},
        "dispatches": {*columns(LINE_TYPES["dispatch"]), "began", "process"},
        "events": {*columns(LINE_TYPES["event"]), "seq"},
        "memories": columns(LINE_TYPES["memory"]),
    }
    left_out = {"head", "requests", "tallies", "repos", "seats", "staged_rows", "staged_lines", "meters"}
    left_out |= {"meter_samples", "messages", "watches", "takeovers", "ticks", "logins", "path_folders"}
    left_out |= {"readings", "notices", "autopilot", "pauses", "retries", "alerts", "rests"}
    left_out |= {"schedules", "issues"}  # an issue finds its row again by its source id
    left_out |= {"changes", "change_rows", "merges"}  # an import makes the open changes from the rows and events
    tables = {table.name: set(table.columns.keys()) for table in all_tables().tables.values()}
    missing = {name: columns - set(exported.get(name, ())) for name, columns in tables.items() if name not in left_out}
    assert {name: columns for name, columns in missing.items() if columns} == {}
