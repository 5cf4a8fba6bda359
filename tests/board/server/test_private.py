import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import psycopg
import pytest

from tests.support.postgres import local_server
from tests.support.world import run_in_process, wait_for
from workboard.board import location
from workboard.board.connection import ServerFullError, connect
from workboard.board.server import revive
from workboard.board.server.private import PrivateServer
from workboard.core.errors import UnavailableError
from workboard.core.settings import Settings


def settings_of(home, url=None):
    return Settings(home=home, roster_path=home / "roster.toml", url=url)


def ask(server, statement):
    with psycopg.connect(server.url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def crash(server):
    os.kill(server.pid, signal.SIGKILL)
    while server.pid:
        time.sleep(0.01)


def write_pid_file(server, pid, started_at):
    text = f"{pid}\n{server.cluster.data}\n{int(started_at)}\n5432\n..\n\n\nready\n"
    server.cluster.pid_file.write_text(text)
    (server.cluster.folder / ".s.PGSQL.5432.lock").write_text(text)


def test_start_and_stop_say_whether_they_changed_anything(server):
    assert [server.start(), server.start()] == [True, False]
    assert [server.stop(), server.stop()] == [True, False]
    with pytest.raises(psycopg.OperationalError):
        ask(server, "select 1")


def test_only_the_owner_can_reach_the_server(server):
    server.start()
    assert ask(server, "show listen_addresses") == ""
    for path in (server.folder, server.cluster.folder / ".s.PGSQL.5432"):
        assert (path.stat().st_uid, path.stat().st_mode & 0o077) == (os.geteuid(), 0)


def test_case_is_folded_beyond_ascii(server):
    server.start()
    assert ask(server, "select lower('ÉTÉ')") == "été"


def test_many_callers_after_a_crash_start_one_server_and_find_their_data(server):
    server.start()
    ask(server, "create table kept as select 7 as n")
    crash(server)

    def revived_pid(_):
        assert revive(settings_of(server.home))
        return server.pid

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(revived_pid, range(8)))) == 1
    assert ask(server, "select n from kept") == 7


def test_a_pid_that_another_program_has_reused_is_neither_believed_nor_signalled(server):
    with subprocess.Popen(["sleep", "300"]) as stranger:
        try:
            write_pid_file(server, stranger.pid, time.time())
            assert not server.stop()
            assert server.start()
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_a_pid_that_another_postgres_has_reused_is_neither_believed_nor_signalled(server):
    with local_server() as url, psycopg.connect(url) as other:
        write_pid_file(server, psutil.Process(other.info.backend_pid).ppid(), time.time() - 3600)
        assert not server.stop()
        assert server.start()
        assert other.execute("select 1").fetchone() == (1,)


@pytest.mark.parametrize("text", ["", "\0\0\0\0", "-5\n\n0\n", "9" * 30 + "\n\n0\n"])
def test_a_pid_file_torn_by_a_power_cut_is_replaced(server, text):
    server.cluster.pid_file.write_text(text)
    assert server.start()


def test_a_frozen_server_is_reported_and_not_replaced(server, monkeypatch):
    server.start()
    monkeypatch.setattr("workboard.board.server.private._ANSWER_WAIT", 0)
    pid = server.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        with pytest.raises(UnavailableError, match="to answer"):
            revive(settings_of(server.home))
    finally:
        os.kill(pid, signal.SIGCONT)
    assert server.pid == pid


def test_a_deleted_socket_comes_back(server):
    server.start()
    (server.cluster.folder / ".s.PGSQL.5432").unlink()
    assert revive(settings_of(server.home))
    assert ask(server, "select 1") == 1


def test_a_moved_state_folder_works_and_survives_a_wiped_tmp(server, tmp_path):
    moved = PrivateServer(server.home.rename(tmp_path / ("long, 100% 'odd' é " * 8)))
    link = location.socket_link(moved.home)
    try:
        moved.start()
        pid = moved.pid
        link.unlink()
        assert revive(settings_of(moved.home))
        assert ask(moved, "select 1") == 1
        assert moved.pid == pid
    finally:
        moved.stop()
        link.unlink(missing_ok=True)
        moved.home.rename(server.home)


def test_a_server_that_cannot_start_is_quoted(server):
    settings = server.cluster.data / "postgresql.conf"
    before = settings.read_text()
    settings.write_text(before + "shared_buffers = plenty\n")
    try:
        with pytest.raises(UnavailableError, match="shared_buffers"):
            server.start()
    finally:
        settings.write_text(before)


def test_data_is_never_opened_by_another_major_version(server):
    version = server.cluster.data / "PG_VERSION"
    before = version.read_text()
    version.write_text("99\n")
    try:
        with pytest.raises(UnavailableError, match="no Postgres server 99"):
            server.start()
    finally:
        version.write_text(before)


def test_a_configured_url_never_wakes_the_private_server(server):
    assert not revive(settings_of(server.home, url="postgresql:///elsewhere"))
    assert server.pid is None


def test_revive_creates_nothing(tmp_path):
    assert not revive(settings_of(tmp_path / "new"))
    assert not (tmp_path / "new").exists()

    location.record(tmp_path, location.PRIVATE)
    with pytest.raises(UnavailableError, match="data is gone"):
        revive(settings_of(tmp_path))
    assert not PrivateServer(tmp_path).exists


def test_a_link_to_programs_that_were_uninstalled_is_passed_over(server, tmp_path):
    link = server.folder / "bin"
    programs = link.readlink()
    link.unlink()
    link.symlink_to(tmp_path / "uninstalled")
    try:
        assert shutil.which("initdb", path=server.binaries())
    finally:
        link.unlink()
        link.symlink_to(programs)


def test_a_server_with_no_free_connection_is_not_said_to_be_stopped(server):
    limit = server.cluster.data / "postgresql.auto.conf"
    with ExitStack() as stack:
        stack.callback(limit.write_text, limit.read_text())
        limit.write_text("max_connections = 2\nsuperuser_reserved_connections = 0\n")
        server.start()
        for _ in range(2):
            stack.enter_context(wait_for(lambda: _connection_if_free(server)))
        for command, code in ((["db", "status"], 69), (["db", "upgrade"], 69), (["doctor"], 1)):
            result = run_in_process("workboard", [*command, "--json"], {"WORKBOARD_HOME": str(server.home)})
            assert result.code == code, result
            assert "no free connection" in result.out
            assert "db start" not in result.out


def _connection_if_free(server):
    with suppress(ServerFullError):
        return connect(server.url)
    return None
