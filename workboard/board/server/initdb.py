"""Making a data folder: built as a draft and renamed, so that it is there whole or not at all."""

import locale
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from workboard.board.location import DATABASE, PORT, ROLE
from workboard.board.server.account import owner_of, passwd_stand_in
from workboard.board.server.cluster import Cluster
from workboard.core.errors import UnavailableError

_TIMEOUT = 300

# The socket's folder is given relative to the data, so neither the length nor the letters of the path matter.
_SETTINGS = f"""
# workboard
listen_addresses = ''
port = {PORT}
unix_socket_directories = '..'
unix_socket_permissions = 0700
cluster_name = 'workboard'
max_connections = 300
idle_in_transaction_session_timeout = '60s'
jit = off
log_checkpoints = off
"""
_THROWAWAY_SETTINGS = "fsync = off\nfull_page_writes = off\n"


def make_data_folder(cluster: Cluster, binaries: Path, *, durable: bool) -> None:
    draft = cluster.folder / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    initdb: list[str | Path] = [
        binaries / "initdb",
        f"--username={ROLE}",
        "--auth-local=trust",  # the socket's permissions are the guard
        "--auth-host=reject",
        "--encoding=UTF8",
        "--locale=C",  # a sort order that no upgrade of libc can change under an index
        f"--lc-ctype={_unicode_locale()}",
        *([] if durable else ["--no-sync"]),
    ]
    env = passwd_stand_in(owner_of(cluster.folder), cluster.folder)
    _run(cluster, initdb, draft, env)
    with (draft / "postgresql.conf").open("a", encoding="utf-8") as file:
        file.write(_SETTINGS if durable else _SETTINGS + _THROWAWAY_SETTINGS)
        file.flush()
        os.fsync(file.fileno())
    single_user: list[str | Path] = [binaries / "postgres", "--single", "-c", "exit_on_error=on", "postgres"]
    _run(cluster, single_user, draft, env, stdin=f"CREATE DATABASE {DATABASE}\n")
    draft.rename(cluster.data)


def _run(cluster: Cluster, argv: Sequence[str | Path], draft: Path, env: Mapping[str, str], *, stdin: str = "") -> None:
    with cluster.spawn(argv, data=draft, env=env) as process:
        try:
            process.communicate(stdin.encode(), timeout=_TIMEOUT)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise UnavailableError("timeout", f"{argv[0]} did not finish in {_TIMEOUT}s") from None
        except KeyboardInterrupt:
            process.terminate()  # in a session of its own, it never saw the Ctrl-C
            raise
    if process.returncode != 0:
        raise UnavailableError(
            "server_failed",
            f"can't create the private server in {cluster.folder}: {cluster.last_words()}",
            "Mend that and run `workboard init` again, or use `workboard init --url`.",
        )


def _unicode_locale() -> str:
    """Search folds the case of letters beyond ASCII only under a UTF-8 locale."""
    before = locale.setlocale(locale.LC_CTYPE)
    for name in ("C.UTF-8", "en_US.UTF-8"):
        try:
            locale.setlocale(locale.LC_CTYPE, name)
        except locale.Error:
            continue
        locale.setlocale(locale.LC_CTYPE, before)
        return name
    return "C"
