import os

import pytest

from workboard.board.server import binaries
from workboard.board.server.account import ServerUser
from workboard.core.errors import UnavailableError

CALLER = ServerUser(os.geteuid(), os.getegid())


def installed(folder, version, programs=("postgres", "initdb")):
    folder.mkdir(parents=True)
    for name in programs:
        (folder / name).write_text(f"#!/bin/sh\necho '{name} (PostgreSQL) {version}'\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def on_path(monkeypatch):
    monkeypatch.setattr(binaries, "_places", lambda: map(binaries.Path, os.get_exec_path()))
    return lambda *folders: monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))


def test_client_programs_and_old_servers_are_passed_over(on_path, tmp_path):
    wanted = installed(tmp_path / "new", "17.2 (Homebrew)")
    on_path(installed(tmp_path / "client", "18.1", ["psql", "initdb"]), installed(tmp_path / "old", "14.9"), wanted)
    assert binaries.find(CALLER) == wanted


def test_existing_data_chooses_the_version(on_path, tmp_path):
    older = installed(tmp_path / "16", "16.4")
    on_path(installed(tmp_path / "18", "18.1"), older)
    assert binaries.find(CALLER, major=16) == older


def test_a_link_on_path_leads_to_the_whole_installation(on_path, tmp_path):
    real = installed(tmp_path / "real", "16.4")
    (tmp_path / "postgres").symlink_to(real / "postgres")
    on_path(tmp_path)
    assert binaries.find(CALLER) == real


def test_the_refusal_names_what_was_found_and_what_to_install(on_path, tmp_path):
    on_path(installed(tmp_path / "old", "14.9"))
    with pytest.raises(UnavailableError, match="old is version 14") as refusal:
        binaries.find(CALLER)
    assert "apt install postgresql" in refusal.value.hint
