"""Postgres as an administrator would run it, on a loopback port."""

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
        self.port = free_port()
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
        argv = [self._programs / "postgres", "-D", self.data, *flags]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(argv, cwd=self.folder, stdout=log, stderr=log, **self._account.switch)
        self._stack.callback(self.process.wait)
        self._stack.callback(self.process.send_signal, signal.SIGQUIT)
        wait_for(lambda: self.process.poll() is not None or PGconn.ping(self.url.encode()) == Ping.OK)
        assert self.process.poll() is None, (self.folder / "log").read_text()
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


@contextmanager
def servers():
    """Yields a function that makes a Server. All of them are stopped and removed at the end."""
    with ExitStack() as stack:
        yield lambda programs=None: Server(stack, programs)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
