import os
import stat
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support import tools
from tests.support.homes import Home
from tests.support.servers import servers
from tests.support.world import World, run_in_process, wait_for
from workboard.board import backups, schema
from workboard.board.connection import SCHEMA_LEVEL
from workboard.workflows.work import leases

AWKWARD = "Tab\t, back\\slash, café 🎉\n\\.\nCOPY workboard_private.rows (id) FROM stdin;\n\\N '; drop table rows; --"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "-my board.dump"


def db(world, *argv, code=0, url=None):
    result = run_in_process("workboard", ["db", *argv, "--json"], {"WORKBOARD_URL": url or world.url})
    assert result.code == code, result
    return result.json


def fill(world):
    first = world.add(kind="research")
    world.add(after=(first,), labels=("x", "é"), parent=world.add(kind="campaign"))
    world.ok("note", first, AWKWARD)
    world.ok("take", first, seat="a")
    world.ok("release", "--to", "done", "--evidence", "found it", seat="a")
    world.ok("take", world.add(), seat="b")
    world.ok("remember", "Mondays are slow", seat="b")


def contents(url):
    """Every record of every table."""
    listing = "select tablename from pg_tables where schemaname = 'workboard_private' and tablename <> 'skew'"
    with psycopg.connect(url, options="-c timezone=UTC") as connection:
        return {
            table: sorted(connection.execute(f"select t::text from workboard_private.{table} t").fetchall())
            for (table,) in connection.execute(listing).fetchall()
        }


@pytest.mark.slow
def test_a_restore_gives_back_every_record_and_work_goes_on(world, file, empty_database, monkeypatch):
    fill(world)
    db(world, "backup", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    restored = db(world, "restore", file, url=empty_database)
    assert (restored["rows"], contents(empty_database)) == (4, contents(world.url))
    assert ["skew" in warning for warning in restored["warnings"]] == [True]  # the tests' own clock

    monkeypatch.setenv("WORKBOARD_URL", empty_database)
    assert world.ok("extend", seat="b")["lease"]["rows"] == [4]
    assert world.ok("add", "Something else")["row"]["id"] == 5
    assert world.ok("ls", "--all")["total"] == 5


def test_a_backup_replaces_a_file_only_when_forced(world, file):
    file.write_text("precious")
    assert db(world, "backup", file, code=1)["code"] == "file_exists"
    assert file.read_text() == "precious"
    db(world, "backup", file, "--force")
    assert (file.read_bytes()[:5], stat.S_IMODE(file.stat().st_mode)) == (b"PGDMP", 0o600)
    assert db(world, "backup", file.parent, "--force", code=2)["code"] == "bad_file"
    assert db(world, "backup", file.parent / "no" / "folder", code=2)["code"] == "bad_file"


def test_a_backup_that_fails_midway_leaves_no_file(world, file, tmp_path, monkeypatch):
    failing = tmp_path / "pg_dump"
    major = world.connection.info.server_version // 10000
    failing.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "(PostgreSQL) {major}" && exit\n'
        'for word; do case $word in --file=*) echo PGDMP >"${word#--file=}";; esac; done\n'
        "echo No space left >&2; exit 1\n"
    )
    failing.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "No space left" in db(world, "backup", file, code=69)["message"]
    assert list(file.parent.iterdir()) == []


@pytest.mark.slow
def test_a_board_with_work_is_replaced_only_when_forced_and_no_number_repeats(world, file):
    row = world.add()
    world.sql("create view public.mine as select id from workboard.board")
    db(world, "backup", file)
    warm = world.session("a")
    later, fence = world.add(), leases.take(warm, (row,)).lease.fence
    before = contents(world.url)
    assert db(world, "restore", file, code=1)["code"] == "board_not_empty"
    assert contents(world.url) == before

    for _ in range(2):
        db(world, "restore", file, "--force")
        assert world.sql("select id from public.mine") == [{"id": row}]
        world.fails(4, "extend", "--fence", fence, seat="a")
        new = leases.take(warm, (row,)).lease.fence
        assert new > fence
        fence = new
    assert world.add() > later


@pytest.mark.slow
def test_a_board_that_was_wrecked_by_hand_can_be_restored(world, file):
    row = world.add()
    db(world, "backup", file)
    world.sql("drop table workboard_private.head, workboard_private.rows cascade")
    db(world, "restore", file, "--force")
    assert world.ok("take", row, seat="a")["lease"]["rows"] == [row]


@pytest.mark.slow
def test_a_write_that_waited_for_a_restore_lands_on_the_restored_board(world, file, monkeypatch):
    row = world.add()
    db(world, "backup", file)
    writer = world.session("a")
    writer.board.call("note", "a", {"id": row, "text": "lost with the old board"})
    load, waiting = backups._load, []

    def load_with_a_writer_waiting(*args):
        waiting.append(pool.submit(leases.take, writer, (row,)))
        wait_for(lambda: world.sql("select pid from pg_stat_activity where pg_blocking_pids(pid) <> '{}'"))
        return load(*args)

    monkeypatch.setattr(backups, "_load", load_with_a_writer_waiting)
    with ThreadPoolExecutor(1) as pool:
        db(world, "restore", file, "--force")
        assert waiting[0].result().lease.fence == world.row(row)["fence"]


def test_a_damaged_file_is_refused_and_changes_nothing(world, file):
    world.add(body=os.urandom(20_000).hex())
    db(world, "backup", file)
    whole, before = file.read_bytes(), contents(world.url)
    flipped = whole[:-15_000] + bytes([whole[-15_000] ^ 1]) + whole[-14_999:]
    for damaged in (b"", b'{"workboard": 1}\n', whole[:100], whole[: len(whole) // 2], whole[:-200], flipped):
        file.write_bytes(damaged)
        assert db(world, "restore", file, "--force", code=2)["code"] == "bad_backup"
    assert "No such file" in db(world, "restore", file.with_name("absent"), code=2)["message"]
    assert contents(world.url) == before


@pytest.mark.slow
def test_a_restore_that_fails_after_loading_changes_nothing(world, file):
    row = world.add()
    world.sql("alter table workboard_private.notes drop constraint notes_row_id_fkey")
    world.ok("note", row, "Soon without a row")
    world.sql("update workboard_private.notes set row_id = 99")
    db(world, "backup", file)
    world.add()
    before = contents(world.url)
    assert "foreign key" in db(world, "restore", file, "--force", code=2)["message"]
    assert contents(world.url) == before


@pytest.mark.parametrize(
    "future", [f"update head set schema_level = {SCHEMA_LEVEL + 1}", "insert into alembic_version values ('9999')"]
)
def test_the_backup_of_a_newer_board_is_refused(world, file, empty_database, future):
    world.sql(f"set search_path = workboard_private; {future}")
    db(world, "backup", file)
    assert db(world, "restore", file, url=empty_database, code=2)["code"] == "newer_backup"


@pytest.mark.slow
def test_the_backup_of_an_older_board_is_upgraded(world, file, empty_database):
    with schema.changing(empty_database, "set-up") as change:
        change.migrate("0001")
        change.connection.execute("insert into workboard_private.repos values ('old', null, null, true)")
    backups.write(empty_database, world.connection.info.server_version // 10000, file)
    assert "roster sync" in db(world, "restore", file)["warnings"][0]
    assert world.sql("select name from workboard_private.repos") == [{"name": "old"}]
    world.configure()
    assert world.ok("take", world.add(), seat="a")["lease"]["rows"] == [1]


@pytest.mark.slow
def test_a_board_moves_to_a_shared_server_to_a_newer_postgres_and_back(file, tmp_path, monkeypatch):
    old, new = (tools.conda(f"postgresql={version}", any_user=True) for version in ("15", "18.6"))
    home = Home(tmp_path / "home", {"PATH": f"{old}:{os.environ['PATH']}"})
    try:
        home.run("workboard", "init")
        with World(home.server.url, tmp_path, monkeypatch) as world:
            fill(world)
        before, exported = contents(home.server.url), home.run("workboard", "export")
        home.run("workboard", "db", "backup", file)

        home.run("workboard", "db", "stop")
        home.server.folder.rename(home.path / "postgres.old")
        home.variables["PATH"] = f"{new}:{os.environ['PATH']}"
        home.run("workboard", "init")
        home.run("workboard", "db", "restore", file)
        assert home.json("workboard", "db", "status")["postgres"] == 18
        assert contents(home.server.url) == before

        del home.variables["PATH"]
        home.run("workboard", "db", "backup", file, "--force")
        with servers() as make:
            shared = make(old).create()
            (shared.data / "pg_hba.conf").write_text(
                "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
            )
            shared.start().sql("create role fleet login password 'a secret'")
            shared.sql("create database board owner fleet")
            url = f"postgresql://fleet:a%20secret@127.0.0.1:{shared.port}/board"
            home.run("workboard", "init", "--url", url)
            home.run("workboard", "db", "restore", file)
            assert (contents(url), home.run("workboard", "export")) == (before, exported)
            home.run("workboard", "db", "backup", file, "--force")
    finally:
        home.server.remove()


def test_a_password_reaches_pg_dump_but_not_its_command_line(file, monkeypatch):
    seen = []
    run = backups.process.run
    monkeypatch.setattr(backups.binaries, "find_client", lambda name, first: {15: name})
    monkeypatch.setattr(
        backups.process, "run", lambda argv, **how: seen.append((argv, how["env"])) or run(["true"], **how)
    )
    backups.write("postgresql://fleet:a%20secret@/board?host=/nowhere", 15, file)
    [(argv, env)] = seen
    assert ("secret" in str(argv), env["PGPASSWORD"]) == (False, "a secret")
