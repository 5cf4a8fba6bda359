"""How the scripts get a missing program. The package managers here are stand-ins that install nothing real."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

ENVIRONMENT = Path(__file__).parents[2] / "scripts/environment.sh"
BASH = shutil.which("bash")


@pytest.fixture
def machine(tmp_path):
    """A PATH with only what the script needs. `add` gives it a package manager."""
    for name in ("dirname", "id", "env"):
        (tmp_path / name).symlink_to(shutil.which(name))

    def add(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    add("sudo", '[ "$1" = -n ] && shift; exec "$@"')
    return add


def need_widget(folder, stdin=subprocess.DEVNULL):
    script = 'set -euo pipefail; . "$1"; need widget "test -e installed" deb formula spec'
    argv = [BASH, "-c", script, "bash", ENVIRONMENT]
    return subprocess.run(argv, env={"PATH": folder}, cwd=folder, stdin=stdin, capture_output=True, text=True)


@pytest.mark.parametrize(("manager", "package"), [("apt-get", "deb"), ("brew", "formula"), ("micromamba", "spec")])
def test_off_a_terminal_it_installs_unasked_and_keeps_standard_output_clean(machine, tmp_path, manager, package):
    machine(manager, 'echo noise; echo "$@" > installed')
    done = need_widget(tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / "installed").read_text().split()[-1] == package


@pytest.mark.parametrize(("answer", "exit_code"), [("y\n", 0), ("\n", 0), ("n\n", 69)])
def test_on_a_terminal_it_asks_first(machine, tmp_path, answer, exit_code):
    machine("brew", "echo > installed")
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "w") as typed, os.fdopen(terminal) as stdin:
        print(answer, end="", file=typed, flush=True)
        done = need_widget(tmp_path, stdin)
    assert "Run brew install formula?" in done.stderr
    assert done.returncode == exit_code
    assert (tmp_path / "installed").exists() == (exit_code == 0)


def test_when_apt_does_not_deliver_conda_is_tried(machine, tmp_path):
    machine("apt-get", "exit 100")
    machine("conda", "echo > installed")
    assert need_widget(tmp_path).returncode == 0


def test_with_no_package_manager_it_names_the_packages(machine, tmp_path):
    done = need_widget(tmp_path)
    assert done.returncode == 69
    assert "apt: deb; Homebrew: formula; conda-forge: spec" in done.stderr
