from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint

from workboard.board import schema
from workboard.board.connection import SCHEMA_LEVEL
from workboard.board.tables import all_tables
from workboard.board.tables.base import SCHEMA


@pytest.mark.slow
def test_the_migrations_build_the_tables_that_the_metadata_describes(empty_database):
    schema.upgrade(empty_database)
    options = {
        "include_schemas": True,
        "include_name": lambda name, kind, _: kind != "schema" or name == SCHEMA,
        "version_table_schema": SCHEMA,
        "compare_server_default": True,
    }
    with schema.engine(empty_database).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), all_tables()) == []
        # Alembic does not compare check constraints.
        built = connection.exec_driver_sql(
            f"select conname from pg_constraint where contype = 'c' and connamespace = '{SCHEMA}'::regnamespace"
        )
        tables = all_tables().tables.values()
        declared = {each.name for table in tables for each in table.constraints if isinstance(each, CheckConstraint)}
        assert set(built.scalars()) == declared


def test_upgrades_at_once_take_turns(empty_database):
    with ThreadPoolExecutor(3) as pool:
        before = sorted(status.level for status in pool.map(schema.upgrade, [empty_database] * 3))
    assert before == [0, SCHEMA_LEVEL, SCHEMA_LEVEL]


def test_an_upgrade_keeps_rows_and_the_operators_own_views(world):
    row = world.add()
    world.sql("create view public.mine as select id, title from workboard.board")
    schema.upgrade(world.url)
    assert [found["id"] for found in world.sql("select * from public.mine")] == [row]


def test_a_newer_client_says_to_upgrade(world):
    world.sql("update workboard_private.head set schema_level = %s", SCHEMA_LEVEL - 1)
    assert "db upgrade" in world.fails(2, "ls")["hint"]


def test_an_older_client_works_and_never_downgrades(world):
    row = world.add()
    world.sql("update workboard_private.head set schema_level = %s", SCHEMA_LEVEL + 1)
    world.sql("insert into workboard_private.alembic_version values ('from_the_future')")
    schema.upgrade(world.url)
    assert schema.status(world.url).level == SCHEMA_LEVEL + 1
    assert world.ok("take", row, seat="a")["lease"]["rows"] == [row]


@pytest.mark.parametrize(
    "change",
    ["state = 'done'", "state = 'done', evidence = ' '", "state = 'blocked'", "state = 'cancelled'", "state = 'held'"],
)
def test_the_database_itself_refuses_a_state_without_its_grounds(world, change):
    world.add()
    with pytest.raises(psycopg.errors.CheckViolation):
        world.sql(f"update workboard_private.rows set {change}")


def test_the_database_itself_refuses_a_second_holder(world):
    first, second = world.add(), world.add()
    world.ok("take", first, seat="a")
    fence = world.ok("take", second, seat="b")["lease"]["fence"]
    with pytest.raises(psycopg.errors.UniqueViolation):
        world.sql("insert into workboard_private.holds (row_id, fence) values (%s, %s)", first, fence)


@pytest.mark.parametrize("rewrite", ["update workboard.events set kind = 'x'", "delete from workboard.events"])
def test_the_event_log_is_append_only(world, rewrite):
    with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
        world.sql(rewrite)


def test_the_reader_role_reads_every_view_and_can_do_nothing_else(world):
    world.ok("take", world.add(), seat="a")
    views = [view["viewname"] for view in world.sql("select viewname from pg_views where schemaname = 'workboard'")]
    assert {"board", "leases", "seats", "events", "forced_releases"} <= set(views)
    world.sql("set role workboard_reader")
    for view in views:
        world.sql(f"select * from workboard.{view}")
    assert world.sql("select holder from workboard.board") == [{"holder": "a"}]
    for forbidden in (
        "select from workboard_private.rows",
        "select workboard.call('note', gen_random_uuid(), 'a', '{}')",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            world.sql(forbidden)
