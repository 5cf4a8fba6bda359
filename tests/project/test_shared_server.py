"""The board on servers that workboard did not make: pooled, old, new, replicated, across a network, and full."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.islands import HUB, open_hub
from tests.support.pooler import transaction_pooler
from tests.support.servers import servers
from tests.support.world import BIN, World, finish, run_in_process, wait_for
from workboard.board import schema
from workboard.board.server.private import PrivateServer
from workboard.core.errors import RefusedError, UnavailableError, UnconfirmedError
from workboard.workflows.work import leases

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

LEASE_AND_WATCHER_TESTS = [
    "tests/board/test_races.py",
    "tests/board/test_lease_model.py",
    "tests/workflows/work/test_leases.py",
    "tests/workflows/watch",
]


@pytest.fixture
def new_server():
    with servers() as make:
        yield make


def assert_tests_pass(url, paths, folder):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={folder / 't'}", *paths]
    done = subprocess.run(
        argv, cwd=Path(__file__).parents[2], env=env | {"WORKBOARD_TEST_URL": url}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-6000:]


def test_the_lease_and_watcher_tests_pass_through_pgbouncer(new_server, tmp_path):
    needs_listen = "tests/workflows/watch/test_rows.py::test_a_change_wakes_a_watcher_long_before_its_next_poll"
    with transaction_pooler(new_server().create().start().url, pool_size=60) as url:
        assert_tests_pass(url, [*LEASE_AND_WATCHER_TESTS, f"--deselect={needs_listen}"], tmp_path)


@pytest.mark.parametrize("version", ["15", "18.6"])
def test_they_pass_on_the_oldest_and_newest_postgres(new_server, tmp_path, version):
    server = new_server(tools.conda(f"postgresql={version}", any_user=True)).create().start()
    assert server.sql("show server_version")[0][0].startswith(version)
    assert_tests_pass(server.url, [*LEASE_AND_WATCHER_TESTS, "tests/board/test_schema.py"], tmp_path)


def test_a_failover_to_a_synchronous_standby_loses_no_acknowledged_lease(new_server, tmp_path, monkeypatch):
    primary = new_server().create().start()
    standby = new_server().follow(primary).start()
    primary.sql("alter system set synchronous_standby_names = '*'")
    primary.sql("select pg_reload_conf()")
    wait_for(lambda: primary.sql("select sync_state from pg_stat_replication") == [("sync",)])
    url = f"postgresql://admin@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/postgres"
    schema.upgrade(url)

    with World(url, tmp_path, monkeypatch) as world:
        sessions = [world.session(seat) for seat in world.add_seats(*(f"seat-{number}" for number in range(8)))]
        for _ in range(400):
            world.add()
        acknowledged = []
        promoted = threading.Event()

        def work(session):
            since_promotion = 0
            while since_promotion < 3:
                late = promoted.is_set()
                try:
                    acknowledged.append(leases.take(session, unit=os.urandom(4).hex()).lease)
                    since_promotion += late
                except (UnavailableError, UnconfirmedError):
                    assert not late
                    promoted.wait(0.1)
                if len(acknowledged) > 300:  # keep some rows for afterwards, however slow the failover is
                    promoted.wait(120)

        with ThreadPoolExecutor(8) as pool:
            working = [pool.submit(work, session) for session in sessions]
            try:
                wait_for(lambda: len(acknowledged) >= 50)
                primary.kill()
                standby.sql("select pg_promote()")
            finally:
                promoted.set()
            for each in working:
                each.result()

        kept = set(standby.sql("select fence, holder, id from workboard.board"))
        assert {(lease.fence, lease.seat, lease.rows[0]) for lease in acknowledged} <= kept
        first = next(lease for lease in acknowledged if lease.seat == "seat-0")
        assert leases.extend(sessions[0], fence=first.fence).rows == first.rows
        with pytest.raises(RefusedError, match="held by seat-0"):
            leases.take(sessions[1], first.rows)


def test_a_board_with_tls_and_passwords_serves_seats_on_other_machines(new_server, tmp_path, monkeypatch):
    server = new_server().create()
    subject = ["-subj", "/CN=board", "-addext", f"subjectAltName=IP:{HUB}"]
    files = ["-keyout", "data/server.key", "-out", "data/server.crt"]
    server.run(tools.debian("openssl", "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)
    rules = "host all admin 127.0.0.1/32 trust\nhostssl all fleet 127.0.0.1/32 scram-sha-256\n"
    (server.data / "pg_hba.conf").write_text(rules)
    server.start(ssl="on")
    server.sql("create role fleet login password 'right-secret'")
    server.sql("create database board owner fleet")
    owner_url = f"postgresql://fleet:right-secret@127.0.0.1:{server.port}/board"
    schema.upgrade(owner_url)

    with World(owner_url, tmp_path, monkeypatch) as world, open_hub() as hub:
        row = world.add()
        port = hub.forward(("127.0.0.1", server.port))
        url = f"postgresql://fleet:right-secret@{HUB}:{port}/board?sslmode=verify-full"
        url += f"&sslrootcert={server.data}/server.crt"

        def on_a_new_machine(seat, url, *argv):
            env = os.environ | world.seat_env(seat) | {"WORKBOARD_URL": url}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            return subprocess.Popen([*hub.island()[0], BIN / "work-task", *argv], env=env, text=True, **pipes)

        racers = [on_a_new_machine(seat, url, "take", str(row)) for seat in "abc"]
        assert sorted(finish(racer).code for racer in racers) == [0, 1, 1]
        for piece, wrong, cause in (("right-", "wrong-", "password"), ("verify-full", "disable", "no encryption")):
            result = finish(on_a_new_machine("a", url.replace(piece, wrong), "ls"))
            assert (result.code, cause in result.err, "-secret" in result.err) == (69, True, False), result


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=150m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    PrivateServer(disk).remove()
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(small_disk):
    env = {"WORKBOARD_HOME": str(small_disk), "WORKBOARD_SEAT": "operator"}
    assert run_in_process("workboard", ["init"], env).code == 0

    def add():
        title = os.urandom(8).hex()
        argv = ["add", title, "--body", os.urandom(20_000).hex(" ", 4), "--json"]
        return title, run_in_process("work-task", argv, env)

    acknowledged = {add()[0]}
    space = os.statvfs(small_disk)
    with (small_disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, space.f_bavail * space.f_frsize - 500_000)
    for _ in range(100):
        title, result = add()
        if result.code:
            break
        acknowledged.add(title)
    assert (result.code, "No space left" in result.json["message"]) == (69, True), result

    (small_disk / "filler").unlink()
    listed = run_in_process("work-task", ["ls", "--limit", "0", "--json"], env).json["rows"]
    assert {row["title"] for row in listed} == acknowledged
    assert add()[1].code == 0
