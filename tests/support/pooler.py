"""A real PgBouncer in transaction mode, on loopback, in front of a test's server."""

import os
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support import tools
from tests.support.proxy import Proxy
from tests.support.servers import free_port
from tests.support.world import wait_for

_CONFIG = """\
[databases]
* = host=127.0.0.1 port={info.port} user={info.user} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
default_pool_size = {pool_size}
max_client_conn = 200
"""


@contextmanager
def transaction_pooler(url, pool_size=2):
    """Yields the URL to use. PgBouncer refuses root, and another user can't open the socket: hence the relay."""
    program = tools.debian("pgbouncer", "pgbouncer")
    port = free_port()
    with closing(Proxy(url)) as relay, tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "pgbouncer.ini")
        with psycopg.connect(relay.url) as direct:
            info = direct.info
            password = f"password={info.password}" if info.password else ""
            config.write_text(_CONFIG.format(info=info, password=password, port=port, pool_size=pool_size))
            pooled = f"host=127.0.0.1 port={port} dbname={info.dbname} user={info.user}"
        as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "--quiet", *as_user, config]) as process:
            try:
                wait_for(lambda: _answers(pooled))
                yield pooled
            finally:
                process.kill()


def _answers(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as connection:
        return connection.execute("select 1").fetchone()
    return None
