"""The server under other users than the one who runs the tests. Only root can become them."""

import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import tools
from workboard.board.server import account, binaries
from workboard.board.server.private import PrivateServer
from workboard.core.errors import InvalidError, UnavailableError

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or sys.platform != "linux", reason="needs root on Linux")

NAMELESS_UID = 54321

# Everything is imported before root is given up, because the other user may not be able to read this Python.
AS_USER = """
import encodings.ascii, hashlib, os, pathlib, sys, psycopg
from workboard.board.server.private import PrivateServer
uid = int(sys.argv[1])
os.setgroups([]), os.setgid(uid), os.setuid(uid)
server = PrivateServer(pathlib.Path(sys.argv[2]))
try:
    with server.lock():
        server.create(durable=False)
        server.start()
    print(psycopg.connect(server.url).execute("select current_database()").fetchone()[0])
finally:
    server.remove()
"""


def run_a_server_as(uid):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, uid, uid)
        done = subprocess.run([sys.executable, "-c", AS_USER, str(uid), home], capture_output=True, text=True)
    return done.stdout.strip() or done.stderr


def without_users(monkeypatch, *names):
    real = pwd.getpwnam
    monkeypatch.setattr(pwd, "getpwnam", lambda name: real("no such user" if name in names else name))


def test_an_ordinary_user_runs_its_own_server():
    assert run_a_server_as(pwd.getpwnam("nobody").pw_uid) == "workboard"


@pytest.mark.slow
def test_a_uid_without_a_name_runs_a_server_through_nss_wrapper():
    tools.apt_install("libnss-wrapper")
    assert run_a_server_as(NAMELESS_UID) == "workboard"


def test_a_uid_without_a_name_or_nss_wrapper_is_told_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr(account, "_NSS_WRAPPER", "not-installed.so")
    with pytest.raises(InvalidError, match="no entry in /etc/passwd"):
        account.nss_wrapper_env(account.ServerUser(NAMELESS_UID, NAMELESS_UID), tmp_path)


def test_root_without_a_postgres_user_works_under_a_closed_folder_and_leaves_it_closed(monkeypatch, tmp_path):
    without_users(monkeypatch, "postgres")
    tmp_path.chmod(0o700)
    server = PrivateServer(tmp_path)
    try:
        server.create(durable=False)
        assert server.start()
        assert server.cluster.data.owner() == "nobody"
        assert tmp_path.stat().st_mode & 0o777 == 0o700
    finally:
        server.remove()
    assert list(tmp_path.iterdir()) == []


def test_root_with_nobody_to_stand_in_is_told_what_to_do(monkeypatch, tmp_path):
    without_users(monkeypatch, "postgres", "nobody", "daemon")
    with pytest.raises(InvalidError, match="won't run as root"):
        PrivateServer(tmp_path).create()
    assert list(tmp_path.iterdir()) == []


def test_programs_that_the_stand_in_cannot_reach_are_named(tmp_path):
    tmp_path.chmod(0o700)
    for name in ("postgres", "initdb"):
        Path(tmp_path, name).write_text("#!/bin/sh\necho 'postgres (PostgreSQL) 99.0'\n")
        Path(tmp_path, name).chmod(0o755)
    with pytest.raises(UnavailableError, match=f"can't run {tmp_path}"):
        binaries.find(account.for_new_server(), major=99, first=[tmp_path])
