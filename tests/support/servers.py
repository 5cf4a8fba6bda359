"""Postgres as an administrator would run it, on a loopback port, and PgBouncer in front of it."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import psycopg
from psycopg.pq import PGconn, Ping

from tests.support import tools
from tests.support.world import wait_for
from workboard.board.server import account, binaries


class Server:
    """`programs` is a folder of Postgres binaries; this machine's by default."""

    def __init__(self, stack, programs=None):
        self._stack = stack
        self._account = account.for_new_server()
        self._programs = programs or binaries.find(self._account)
        # Under /tmp, which the user who stands in for root can enter.
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="workboard-test-", dir="/tmp")))
        os.chown(self.folder, self._account.uid, self._account.gid)
        self.data = self.folder / "data"
        self.port = _free_port()
        self.url = f"postgresql://admin@127.0.0.1:{self.port}/postgres"

    def create(self):
        self.run("initdb", "--no-sync", "--username=admin", "--auth=trust", "--encoding=UTF8", "--locale=C", self.data)
        return self

    def follow(self, primary):
        self.run("pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "-d", primary.url, "-D", self.data)
        return self

    def start(self, **settings):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""} | settings
        settings = {"fsync": "off", "max_connections": 200} | settings
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.process = self._serve([self._programs / "postgres", "-D", self.data, *flags], self.url, signal.SIGQUIT)
        return self

    def kill(self):
        postmaster = psutil.Process(self.process.pid)
        postmaster.suspend()
        for process in [*postmaster.children(), postmaster]:
            process.kill()
        self.process.wait()

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description is not None else []

    def run(self, program, *args):
        program = self._programs / program if (self._programs / program).exists() else program
        done = subprocess.run([program, *args], cwd=self.folder, capture_output=True, text=True, **self._account.switch)
        assert done.returncode == 0, done.stderr

    def pooled_url(self):
        """Through PgBouncer in transaction mode, which here hands out a different server connection each time."""
        port = _free_port()
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=admin\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\nserver_round_robin = 1\ndefault_pool_size = 60\nmax_client_conn = 200\n"
        )
        (self.folder / "pgbouncer.ini").chmod(0o644)
        url = f"postgresql://admin@127.0.0.1:{port}/postgres"
        self._serve([tools.debian("pgbouncer", "pgbouncer"), "pgbouncer.ini"], url, signal.SIGKILL)
        return url

    def _serve(self, argv, url, stop):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(argv, cwd=self.folder, stdout=log, stderr=log, **self._account.switch)
        self._stack.callback(process.wait)
        self._stack.callback(process.send_signal, stop)
        wait_for(lambda: process.poll() is not None or PGconn.ping(url.encode()) == Ping.OK)
        assert process.poll() is None, (self.folder / "log").read_text()
        return process


@contextmanager
def servers():
    """Yields a function that makes a Server. All of them are stopped and removed at the end."""
    with ExitStack() as stack:
        yield lambda programs=None: Server(stack, programs)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
