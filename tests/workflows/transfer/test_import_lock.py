"""An import holds the board's lock only to confirm what it has written beside it."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.beads import bead, write_beads
from tests.support.world import wait_for
from workboard.board.connection import accepted, as_jsonb
from workboard.board.imports import Staging
from workboard.core.errors import WorkboardError
from workboard.workflows.transfer import importing
from workboard.workflows.transfer.importing import import_backlog

WAITING = "select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"


@pytest.fixture(params=["backlog", "export"])
def file(request, tmp_path):
    path = write_beads(tmp_path / "issues.jsonl", [bead("a", "b", comments=[{"text": "Seen"}]), bead("b")])
    if request.param == "export":
        other = request.getfixturevalue("other")
        other("import", path)
        path.write_text(other("export").out)
    return path


def rows(world):
    listed = world.ok("ls", "--all")
    tallied = world.sql("select coalesce(sum(count), 0) as n from workboard_private.tallies")[0]["n"]
    assert tallied == len(listed["rows"])
    return tallied


@pytest.mark.parametrize("killed", [False, True])
def test_writes_go_on_while_rows_are_inserted_and_nothing_shows_until_all_does(world, file, killed):
    world.ok("take", world.add(), seat="a")
    session = world.session()
    with ThreadPoolExecutor() as pool, psycopg.connect(session.board.url) as blocker:
        blocker.execute("lock table workboard_private.origins in share mode")  # written after the rows
        running = pool.submit(import_backlog, session, file)
        wait_for(lambda: world.sql(WAITING))
        world.ok("extend", seat="a")
        world.ok("note", world.add(), "Added meanwhile")
        assert rows(world) == 2
        if killed:
            world.sql(f"select pg_cancel_backend(pid) from ({WAITING}) waiting")
            assert isinstance(running.exception(), WorkboardError)
    assert rows(world) == (2 if killed else 4)
    assert import_backlog(session, file).created == (2 if killed else 0)
    assert rows(world) == 4
    log = world.sql("select max(seq) = count(*) as gapless from workboard.events")
    assert log == [{"gapless": True}]


@pytest.fixture
def in_parts(world, load, tmp_path, monkeypatch):
    """Update three rows, one a write, and add one; `between` runs after the first write."""

    def run(between):
        def apply(*args):
            plan = real(*args)
            monkeypatch.setattr(Staging, "apply", real)
            between()
            return plan

        real = Staging.apply
        monkeypatch.setattr(Staging, "apply", apply)
        return import_backlog(world.session(), path)

    load([bead("a", "b"), bead("b"), bead("c")])
    changed = [bead("a", "b", "new"), bead("b", status="closed"), bead("c", "new"), bead("new")]
    path = write_beads(tmp_path / "later.jsonl", changed)
    monkeypatch.setattr(importing, "UPDATES_A_WRITE", 1)
    return run


def test_updates_in_parts_bring_dependencies_before_states(world, in_parts):
    seen = []
    report = in_parts(lambda: seen.append(world.row(2)["state"]))
    assert (seen, report.created, report.updated) == (["ready"], 1, 3)
    assert (world.row(1)["after"], world.row(2)["state"], world.row(3)["after"]) == ([2, 4], "done", [4])


def test_row_taken_between_two_parts_is_left_alone_and_the_report_counts_both_attempts(world, in_parts):
    report = in_parts(lambda: world.ok("take", 2, seat="a"))
    assert (report.created, report.updated, [skip.source_id for skip in report.skipped]) == (1, 2, ["b"])
    assert (world.row(1)["after"], world.row(2)["state"]) == ([2, 4], "ready")


def test_import_that_stops_between_two_parts_is_finished_by_the_next(world, in_parts):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_parts(stop)
    report = in_parts(lambda: None)
    assert (report.created, report.updated, world.row(1)["after"]) == (0, 2, [2, 4])


def test_earlier_client_that_calls_the_verb_itself_still_imports(world, file, monkeypatch):
    def call(staging, verb, args):
        return staging.board.call(verb, staging.actor, {"import": str(staging.id), **args})

    monkeypatch.setattr(Staging, "_apply", call)
    assert import_backlog(world.session(), file).created == rows(world) == 2
    assert (world.row(1)["after"], world.add()) == ([2], 3)


def meanwhile(world, monkeypatch, write):
    """Have `write` commit between an import's inserts and its turn at the lock."""

    def apply(staging, verb, args):
        args = {"import": str(staging.id), **args}
        with psycopg.connect(world.url, options="-c search_path=workboard_private") as connection:
            [[prepared]] = connection.execute("select answer(%s, null, %s)", (f"prepare_{verb}", as_jsonb(args)))
            write(connection)
            confirmation = (verb, uuid.uuid4(), as_jsonb(args | {"prepared": prepared}))
            [[answer]] = connection.execute("select workboard.call(%s, %s, null, %s)", confirmation)
        return accepted(answer)

    monkeypatch.setattr(Staging, "_apply", apply)


def test_new_rows_follow_dependencies_that_moved_while_they_were_inserted(world, load, tmp_path, monkeypatch):
    def swap(_):
        world.ok("move", 1, "done", "--evidence", "Seen")
        world.ok("move", 2, "blocked", "--reason", "It broke again")

    first = [bead("a", issue_type="research"), bead("b", status="closed")]
    load(first)
    meanwhile(world, monkeypatch, swap)
    import_backlog(world.session(), write_beads(tmp_path / "later.jsonl", [*first, bead("c", "a"), bead("d", "b")]))
    assert [row["source_id"] for row in world.ok("ls", "--free")["rows"]] == ["c"]


@pytest.mark.slow
def test_an_import_logs_most_events_off_the_lock_and_leaves_no_gap(world, tmp_path, monkeypatch):
    def write(importing):
        assert importing.execute("select count(*) from events where kind = 'imported'").fetchone() == (49,)
        world.ok("note", world.add(), "Added meanwhile")

    meanwhile(world, monkeypatch, write)
    import_backlog(world.session(), write_beads(tmp_path / "issues.jsonl", [bead(f"b-{n}") for n in range(1_050)]))
    imported = "count(distinct row_id) filter (where kind = 'imported') as imported"
    log = world.sql(f"select max(seq) = count(*) as gapless, {imported} from workboard.events")
    assert log == [{"gapless": True, "imported": 1_050}]


def test_a_restore_logs_most_events_off_the_lock_and_leaves_no_gap(world, other, tmp_path, monkeypatch):
    def renew(restoring):
        [[inserted]] = restoring.execute("select count(*) from events where kind = 'counted'")
        assert inserted == 6 * 540  # of the eight rows, two fill the room
        for _ in range(3):
            world.ok("extend", seat="a")

    other("import", write_beads(tmp_path / "issues.jsonl", [bead(name) for name in "abcdefgh"]))
    export = tmp_path / "export.jsonl"
    event = {"type": "event", "at": "2025-01-01T00:00:00Z", "kind": "counted"}
    history = [event | {"row_id": 1 + n % 8, "data": {"n": n}} for n in range(4_320)]
    *lines, end = map(json.loads, other("export").out.splitlines())
    write_beads(export, [*lines, *history, end | {"lines": end["lines"] + len(history)}])
    world.ok("take", world.add(), seat="a")
    meanwhile(world, monkeypatch, renew)
    assert import_backlog(world.session(), export).created == 8
    world.ok("extend", seat="a")
    assert world.sql("select max(seq) = count(*) as gapless from workboard.events") == [{"gapless": True}]
    counts = "array_agg((data -> 'n')::int order by seq) as n from workboard.events where kind = 'counted'"
    histories = world.sql(f"select {counts} group by row_id order by row_id")
    assert [each["n"] for each in histories] == [list(range(first, 4_320, 8)) for first in range(8)]
