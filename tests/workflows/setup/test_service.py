"""`workboard service`, in a temporary home, with stand-ins for the service managers' commands."""

import os
import plistlib
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from workboard.workflows.setup import service

ANALYZE = shutil.which("systemd-analyze")
AWKWARD = "my 100%h $HOME ${x} [a]"
SECRET = 'se"cr\\et $HOME `id` %h'
SYSTEMCTL = 'case "$2" in show) printf "ActiveState=active\\nUnitFileState=enabled\\n";; esac'
LOGINCTL = 'case "$1" in enable-linger) : > "$0.on";; *) [ -e "$0.on" ] && echo Linger=yes || echo Linger=no;; esac'
LAUNCHCTL = """case "$1" in
bootstrap) [ ! -s "$0.on" ] && echo on > "$0.on";;
bootout) [ -s "$0.on" ] && : > "$0.on";;
print) [ -s "$0.on" ] && echo "state = running";;
esac"""


class Machine:
    """Its PATH has only the stand-ins, so that no test can reach a real service manager."""

    def __init__(self, world, monkeypatch):
        self.world, self._monkeypatch = world, monkeypatch
        self.home = world.folder / AWKWARD
        self.bin = self.home / "bin"
        self.bin.mkdir(parents=True)
        for name in ("XDG_CONFIG_HOME", *(name for name in os.environ if name.endswith(("_KEY", "_TOKEN")))):
            monkeypatch.delenv(name, raising=False)
        for name, value in {"HOME": self.home, "PATH": self.bin, "CALLS": world.folder / "calls"}.items():
            monkeypatch.setenv(name, str(value))
        for name, script in {"systemctl": SYSTEMCTL, "loginctl": LOGINCTL, "launchctl": LAUNCHCTL}.items():
            self.program(name, script)
        self.program("workboard", "")
        monkeypatch.setattr(service, "own_command", lambda name: self.bin / name)
        self.runs("linux")

    def runs(self, platform):
        self._monkeypatch.setattr(service, "sys", SimpleNamespace(platform=platform))

    def program(self, name, script):
        (self.bin / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "$CALLS"\n{script}\n')
        (self.bin / name).chmod(0o755)

    def calls(self):
        return (self.world.folder / "calls").read_text().splitlines()

    def service(self, *words):
        return self.world.workboard("service", *words, "--json").json


@pytest.fixture
def machine(world, monkeypatch):
    return Machine(world, monkeypatch)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_service_is_installed_twice_and_removed(machine, platform):
    machine.runs(platform)
    assert not machine.service("status")["installed"]
    first, second = machine.service("install"), machine.service("install")
    assert first == second
    assert (second["left"], second["warnings"]) == ([], [])
    found = machine.service("status")
    assert (found["installed"], found["running"], found["starts_by_itself"]) == (True, True, True)

    assert machine.service("uninstall")["files"] == first["files"]
    assert not any(Path(path).exists() for path in first["files"])
    assert any(" stop " in call or " bootout " in call for call in machine.calls()[-3:])
    assert machine.service("uninstall")["files"] == []


def test_install_enables_restarts_and_lingers(machine):
    name = machine.service("install")["name"]
    assert [call for call in machine.calls() if "show" not in call] == [
        "systemctl --user daemon-reload",
        f"systemctl --user enable {name}",
        f"systemctl --user restart {name}",
        f"loginctl enable-linger {os.getuid()}",
    ]


@pytest.mark.skipif(not ANALYZE, reason="needs systemd-analyze")
def test_systemd_reads_awkward_paths_as_they_are_and_spares_the_seats(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", socket := str(machine.home / 'a"b\\c'))
    unit = machine.service("install")["files"][0]
    shutil.copy(unit, copy := tmp_path / "copy.service")
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": "debug"}
    done = subprocess.run([ANALYZE, "--user", "verify", "--man=no", copy], env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr[-2000:]  # which includes that the program exists
    read = {line.strip() for line in done.stdout.splitlines()}
    assert {
        f"Environment: PATH={machine.bin}",
        f"Environment: WORKBOARD_HOME={machine.world.home}",
        f"Environment: WORKBOARD_TMUX_SOCKET={socket}",
        "KillMode: process",
        "OOMPolicy: continue",
        "Restart: always",
    } <= read
    assert "EnvironmentFile: " + unit.removesuffix("service").replace("[", "\\[").replace("{", "\\{") + "env" in read


def test_secrets_are_only_in_a_file_that_others_cannot_read(machine, monkeypatch):
    for name in ("GITEA_TOKEN", "SOME_API_KEY", "OTHER_API_KEY"):
        monkeypatch.setenv(name, SECRET)
    done = machine.service("install", "--env", "SOME_API_KEY")
    unit, secrets = map(Path, done["files"])

    assert not any(word in unit.read_text() for word in ("TOKEN", "API_KEY", "WORKBOARD_URL"))
    assert secrets.stat().st_mode & 0o777 == 0o600
    # systemd reads double quotes as a shell does.
    script = '. "$0"; printf "%s\\n" "$GITEA_TOKEN" "$SOME_API_KEY" "$OTHER_API_KEY" "$WORKBOARD_URL"'
    read = subprocess.check_output(["/bin/sh", "-c", script, secrets], env={}, text=True)
    assert read.splitlines() == [SECRET, SECRET, "", machine.world.url]
    assert ["--env OTHER_API_KEY" in warning for warning in done["warnings"]] == [True]


def test_the_launchd_agent_is_private_and_spares_the_seats(machine, monkeypatch):
    machine.runs("darwin")
    monkeypatch.setenv("WORKBOARD_SEAT", "operator")
    monkeypatch.setenv("TMUX", "/tmp/tmux-501/fleet,77,0")
    (path,) = map(Path, machine.service("install")["files"])
    agent = plistlib.loads(path.read_bytes())

    assert path.stat().st_mode & 0o777 == 0o600
    assert agent["ProgramArguments"] == [str(machine.bin / "workboard"), "autopilot", "run"]
    assert agent["AbandonProcessGroup"]
    assert agent["KeepAlive"]
    assert agent["EnvironmentVariables"]["WORKBOARD_TMUX_SOCKET"] == "/tmp/tmux-501/fleet"
    assert "WORKBOARD_SEAT" not in agent["EnvironmentVariables"]


def test_what_a_missing_or_failing_manager_left_undone_is_listed(machine):
    (machine.bin / "systemctl").unlink()
    machine.program("loginctl", "echo Access denied >&2; exit 1")
    done = machine.world.workboard("service", "install")

    assert "started" not in done.out
    assert all(words in done.out for words in ("wrote ", "systemctl --user enable", "loginctl enable-linger"))
    assert all(words in done.err for words in ("can't run systemctl", "Access denied"))
    found = machine.service("status")
    assert (found["installed"], found["running"], found["starts_by_itself"]) == (True, False, False)


def test_a_second_board_gets_a_service_of_its_own(machine, monkeypatch):
    first = machine.service("install")
    monkeypatch.setenv("WORKBOARD_ROSTER", str(machine.world.home / "roster.toml"))
    monkeypatch.setenv("WORKBOARD_HOME", str(machine.home / ".local/state/workboard"))
    assert machine.service("install")["name"] == "workboard-autopilot.service" != first["name"]


@pytest.mark.parametrize("name", ["UNSET_NAME", "KEY=hunter2", "TWO_LINES"])
def test_a_variable_that_cannot_be_saved_is_refused_before_anything_is_written(machine, monkeypatch, name):
    monkeypatch.setenv("TWO_LINES", "hunter2\nExecStart=/bin/false")
    refused = machine.service("install", "--env", name)
    assert refused["code"] == "bad_variable"
    assert "hunter2" not in refused["message"]
    assert not (machine.home / ".config").exists()
