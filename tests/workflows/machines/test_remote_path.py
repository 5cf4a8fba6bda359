import os

from workboard.core.roster.model import Host
from workboard.workflows.machines.calls import run_workboard


def test_a_command_over_ssh_finds_homebrews_programs_after_the_logins_own(tmp_path, monkeypatch):
    ssh = tmp_path / "ssh"  # runs the command here, with the PATH that a Mac's sshd gives
    ssh.write_text('#!/bin/sh\nfor last; do :; done\nPATH=/usr/bin:/bin exec sh -c "$last"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    path = run_workboard(Host("mac", "nowhere.invalid", "printenv"), ["PATH"], timeout=60).stdout.split(":")
    assert path[:2] == ["/usr/bin", "/bin"]
    assert {"/opt/homebrew/bin", "/usr/local/bin"} <= set(path)
