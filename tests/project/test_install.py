"""The package as users get it: away from the checkout, with nothing but what the wheel holds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.homes import Home
from tests.support.jobs import running_in
from tests.support.tools import INSTALLERS_ENV

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def run(*argv, cwd=None, env=None):
    done = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the checkout's files as they are now, committed or not."""
    copy = tmp_path / "the source"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=source"]):
        run("git", *command, cwd=copy)
    return copy


def pip(*args):
    run(sys.executable, "-m", "pip", *args, env=os.environ | INSTALLERS_ENV)


def wheel(source):
    pip("wheel", "--no-deps", "--wheel-dir", source.parent / "dist", source)
    return next(source.parent.glob("dist/*.whl"))


def git_url(source):
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_installed_package_runs_the_demo(package, source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    # Compiling is half of an install, and the demo imports little of what is installed.
    pip("--python", programs / "python", "install", "--no-compile", "-c", ROOT / "constraints.txt", package(source))
    shutil.rmtree(source)

    home = Home(tmp_path / "home", {"TMPDIR": str(tmp_path)}, programs)
    assert home.json("workboard", "demo", cwd=tmp_path)["ok"]
    assert not home.server.exists
    assert running_in(tmp_path) == []


def test_scripts_run_sets_up_a_fresh_checkout_and_prints_only_the_answer(source, tmp_path):
    home = Home(tmp_path / "home", dict(INSTALLERS_ENV), source / "scripts")
    try:
        home.run("run", "init", cwd=tmp_path)
        assert home.run("run", "db", "url", cwd=tmp_path) == home.server.url + "\n"
        assert os.access(source / ".venv/bin/work-task", os.X_OK)
    finally:
        home.server.remove()
