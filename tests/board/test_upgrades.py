"""Upgrades: the level follows the SQL, nothing old is left, users' objects survive, and nobody is stalled."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.world import wait_for
from workboard.board import definitions, schema
from workboard.board.connection import SCHEMA_LEVEL
from workboard.workflows.setup import backups

# What `schema.digest()` was at each level. A released level's line never changes.
DIGESTS = {
    3: "a566a704111eeee1",
}


def test_the_level_is_raised_whenever_the_sql_or_the_migrations_change():
    assert DIGESTS.get(SCHEMA_LEVEL) == schema.digest(), (
        f"If level {SCHEMA_LEVEL} is released, raise SCHEMA_LEVEL. Then set its line in DIGESTS to {schema.digest()!r}."
    )


@pytest.fixture
def release(world, tmp_path, monkeypatch):
    """Upgrades to a release whose `sql/` has one more file, with the given text."""
    folder = shutil.copytree(definitions.SQL_FOLDER, tmp_path / "sql")
    monkeypatch.setattr(definitions, "SQL_FOLDER", folder)

    def upgrade_to(*statements, code=0):
        (folder / "views" / "zz.sql").write_text("".join(f"create or replace {each};\n" for each in statements))
        result = world.workboard("db", "upgrade", "--json")
        assert result.code == code, result
        return result.json

    return upgrade_to


def installed(world):
    return {each.identity for each in definitions._objects(world.connection)}


def schema_check(world):
    return next(each for each in world.workboard("doctor", "--json").json["checks"] if each["check"] == "schema")


def waiting(world):
    return world.sql("select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'")


@pytest.mark.slow
def test_what_the_sql_no_longer_defines_is_dropped_and_a_users_objects_are_not(world, release):
    world.sql("create function workboard_private.mine() returns trigger language plpgsql as 'begin return null; end'")
    world.sql("create trigger mine after insert on workboard_private.rows execute function workboard_private.mine()")
    world.sql("create view workboard.mine as select id from workboard.board")
    before = installed(world)
    release(
        "function gone(a int) returns int language sql return a",
        "view workboard.gone as select gone(1)",
        "view workboard.gone_too as select * from workboard.gone",
        "trigger gone before truncate on notes execute function forbid_rewriting_events()",
    )
    assert len(installed(world) - before) == 4
    assert release()["changed"]
    assert installed(world) == before


@pytest.mark.slow
def test_a_function_may_change_its_result_its_argument_names_and_its_arguments(world, release):
    view = "view workboard.answers as select result(1) as a, named(1) as b, longer(1) as c"
    release(
        *(f"function {name}(a int) returns int language sql return 1" for name in ("result", "named", "longer")), view
    )
    world.sql("create view public.mine as select b, c from workboard.answers")
    count = len(installed(world))
    release(
        "function result(a int) returns text language sql return 'two'",
        "function named(b int) returns int language sql return 2",
        "function longer(a int, b int default 1) returns int language sql return a + b",
        view,
    )
    assert world.sql("select a, mine.* from workboard.answers, public.mine") == [{"a": "two", "b": 2, "c": 2}]
    assert len(installed(world)) == count


@pytest.mark.slow
def test_a_view_may_change_its_columns_under_a_users_view_and_keeps_its_grants(world, release):
    release("view workboard.shape as select 1 as a, 1 as b")
    world.sql("create view public.mine with (security_barrier) as select b from workboard.shape")
    world.sql(
        "grant select on public.mine to workboard_reader; grant select (a, b) on workboard.shape to workboard_reader"
    )
    release("view workboard.shape as select 'new' as first, 2 as b")
    assert world.sql("select reloptions from pg_class where relname = 'mine'")[0]["reloptions"] == [
        "security_barrier=true"
    ]
    world.sql("set role workboard_reader")
    assert world.sql("select b from public.mine union all select b from workboard.shape") == [{"b": 2}] * 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["view", "materialized view"])
def test_an_upgrade_that_would_break_a_users_view_names_it_and_changes_nothing(world, release, kind):
    release("view workboard.shape as select 1 as a, 1 as b")
    world.sql(f"create {kind} public.mine as select a from workboard.shape")
    refusal = release("view workboard.shape as select 2 as b", code=1)
    assert f"{kind} public.mine depends on view workboard.shape" in refusal["message"]
    assert world.sql("select * from workboard.shape") == [{"a": 1, "b": 1}]


def test_a_migration_may_change_a_column_that_a_view_reads(world):
    row = world.add()
    world.sql("create view public.mine as select id from workboard.board")
    with schema.changing(world.url, "upgrade") as change:
        definitions.detach_views(change.connection)
        change.connection.execute("alter table workboard_private.rows alter source_id type varchar")
        change.apply_sql()
    assert world.sql("select id from public.mine") == [{"id": row}]


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        "comment on function workboard.schema_level is null",
        "drop view workboard.notes",
        "create function workboard_private.clock(a int default 0) returns int language sql return 1",
    ],
)
def test_stale_sql_at_the_right_level_is_noticed_and_renewed(world, damage):
    before = installed(world)
    world.sql(damage)
    assert world.workboard("db", "status", "--json").json["needs_upgrade"]
    assert schema_check(world)["mend"] == "workboard db upgrade"
    assert "renewed" in world.workboard("db", "upgrade").out
    assert installed(world) == before
    assert schema.status(world.url).current


@pytest.mark.parametrize("command", [("db", "upgrade"), ("init",)])
def test_with_nothing_to_do_an_open_transaction_is_no_obstacle(world, command):
    with psycopg.connect(world.url) as other:
        other.execute("select from workboard.board")
        assert world.workboard(*command).code == 0


@pytest.mark.slow
def test_an_upgrade_steps_back_from_a_reader_and_names_it_while_writes_go_on(world):
    world.sql("comment on function workboard.schema_level is null")
    with psycopg.connect(world.url, application_name="grafana") as dashboard, ThreadPoolExecutor() as pool:
        dashboard.execute("select from workboard.board")
        upgrading = pool.submit(schema.upgrade, world.url)
        wait_for(lambda: waiting(world) or upgrading.done())
        world.add()
        error = upgrading.exception()
        assert (error.exit_code, error.code) == (69, "board_busy")
        assert f"pid {dashboard.info.backend_pid}, " in error.message
        assert "grafana" in error.message
    assert schema.upgrade(world.url).stale


@pytest.mark.slow
def test_commands_that_arrive_during_a_restore_wait_and_see_the_restored_board(world, tmp_path, monkeypatch):
    row = world.add()
    assert world.workboard("db", "backup", tmp_path / "backup").code == 0
    connected, writer, fresh = (world.session(seat).board for seat in "abc")
    connected.read("show", None, {"id": row})
    writer.read("show", None, {"id": row})
    install, arrivals = definitions.install, []

    def install_with_arrivals(*args):
        arrivals.append(pool.submit(lambda: connected.read("show", None, {"id": row})["row"]["id"]))
        arrivals.append(pool.submit(lambda: writer.call("note", "b", {"id": row, "text": "kept"})["ok"] and row))
        arrivals.append(pool.submit(lambda: fresh.query("select id from workboard.board")[0]["id"]))
        arrivals.append(pool.submit(lambda: schema.status(world.url).current and row))
        wait_for(lambda: len(waiting(world)) == len(arrivals))
        install(*args)

    monkeypatch.setattr(definitions, "install", install_with_arrivals)
    with ThreadPoolExecutor(4) as pool:
        assert world.workboard("db", "restore", tmp_path / "backup", "--force").code == 0
    assert [each.result() for each in arrivals] == [row] * 4
    assert world.sql("select text from workboard.notes") == [{"text": "kept"}]


@pytest.mark.slow
def test_two_restores_at_once_take_turns(world, tmp_path):

    world.add()
    backups.backup(world.session(), tmp_path / "backup")
    with ThreadPoolExecutor() as pool:
        restores = [pool.submit(backups.restore, world.session(), tmp_path / "backup", force=True) for _ in range(2)]
    assert [each.result().rows for each in restores] == [1, 1]


def test_reads_and_writes_go_on_through_an_upgrade(world):
    row, upgraded = world.add(), threading.Event()
    world.sql("comment on function workboard.schema_level is null")

    def work(board):
        notes = 0
        while not (upgraded.is_set() and notes):
            board.call("note", "a", {"id": row, "text": "still here"})
            notes += 1
            assert board.read("ls", None, {"states": ["ready"], "labels": [], "free": False})["total"] == 1
            assert board.query("select id from workboard.free_rows") == [{"id": row}]
        return notes

    with ThreadPoolExecutor(3) as pool:
        workers = [pool.submit(work, world.session(seat).board) for seat in "abc"]
        try:
            wait_for(lambda: world.workboard("db", "upgrade").code == 0)
        finally:
            upgraded.set()
    assert sum(each.result() for each in workers) == len(world.sql("select from workboard.notes"))
