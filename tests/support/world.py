"""One board with its roster and repositories, and the ways that a test acts on it."""

import contextlib
import functools
import io
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from workboard.board import rows
from workboard.board.connection import Board
from workboard.board.rosters import sync_roster
from workboard.cli import frame
from workboard.core.rows import Draft, Kind
from workboard.core.settings import Settings
from workboard.workflows.work.session import Session

BIN = Path(sys.executable).parent
BRIEF = "Make the parser in src/parse.py accept an empty file. Done when `pytest tests/test_parse.py` passes."
GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "workboard tests",
    "GIT_AUTHOR_EMAIL": "tests@example.invalid",
    "GIT_COMMITTER_NAME": "workboard tests",
    "GIT_COMMITTER_EMAIL": "tests@example.invalid",
}


def git(folder, *args, stdin=None):
    done = subprocess.run(["git", "-C", str(folder), *map(str, args)], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, name="work.txt", text=None):
    """Write a file, commit it, and return the commit."""
    path = Path(folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(os.urandom(8).hex() + "\n" if text is None else text)
    git(folder, "add", name)
    git(folder, "commit", "-qm", f"Write {name}")
    return git(folder, "rev-parse", "HEAD")


def wait_for(condition, seconds=60):
    """Poll until the condition gives something true, and return that."""
    start = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "the condition never held"
        time.sleep(min(0.02 + waited / 20, 0.25))  # each look takes CPU from what it waits for
    return found


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Repository(NamedTuple):
    """A bare `origin`, the roster's shared `clone`, and an `elsewhere` clone in which other people work."""

    origin: Path
    clone: Path
    elsewhere: Path

    def advance(self, name="other.txt", text=None):
        """Land someone else's commit on main."""
        git(self.elsewhere, "pull", "-q", "--ff-only", "origin", "main")
        head = commit(self.elsewhere, name, text)
        git(self.elsewhere, "push", "-q", "origin", "main")
        return head

    def merge(self, branch, *flags):
        git(self.elsewhere, "pull", "-q", "--ff-only", "origin", "main")
        git(self.elsewhere, "fetch", "-q", "origin", branch)
        git(self.elsewhere, "merge", "-q", "--no-edit", *flags, "FETCH_HEAD")
        if "--squash" in flags:
            git(self.elsewhere, "commit", "-qm", f"Squash {branch}")
        git(self.elsewhere, "push", "-q", "origin", "main")


def make_repository(folder):
    """Copy a repository whose main has one commit."""
    copy_repositories(_repository_template().name, folder)
    return _repository_in(folder)


def copy_repositories(template, folder):
    """Copy a folder that holds a remote and its clones, and point the new clones at the new remote."""
    shutil.copytree(template, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for config in folder.glob("*/.git/config"):
        config.write_text(config.read_text().replace(template, json.dumps(str(folder), ensure_ascii=False)))


def _repository_in(folder):
    return Repository(folder / "origin.git", folder / "clone", folder / "elsewhere")


@functools.cache
@mock.patch.dict(os.environ, GIT_ENV | {"PATH": os.environ["PATH"]}, clear=True)  # whichever test asks first
def _repository_template():
    template = tempfile.TemporaryDirectory(prefix="workboard-test-")
    folder = Path(template.name)
    repository = _repository_in(folder)
    git(folder, "init", "-q", "--bare", "-b", "main", repository.origin)
    git(folder, "init", "-q", "-b", "main", repository.elsewhere)
    git(repository.elsewhere, "remote", "add", "origin", repository.origin)
    commit(repository.elsewhere, "README.md", "A repository for tests.\n")
    git(repository.elsewhere, "push", "-q", "origin", "main")
    git(folder, "clone", "-q", repository.origin, repository.clone)
    for each in repository:  # or every commit, fetch and push starts one more git, which finds nothing to do
        git(each, "config", "maintenance.auto", "false")
    git(repository.origin, "config", "receive.autogc", "false")
    for sample in list(folder.rglob("*.sample")):
        sample.unlink()
    return template


class World:
    """The roster starts with `operator`, a human, and the scripted seats `a`, `b` and `c`."""

    def __init__(self, url, folder, monkeypatch):
        self.url = url
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir(exist_ok=True)
        self.seats = {"operator": 'vendor = "human"'} | dict.fromkeys("abc", 'vendor = "scripted"')
        self.tables = []
        self._sessions = []
        self._titles = itertools.count(1)
        self.env = {"WORKBOARD_HOME": str(self.home), "WORKBOARD_URL": url}
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        self._board = Board(url)
        self.connection = self._board.connection
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for session in self._sessions:
            session.close()
        self._board.close()

    def configure(self, toml="", *, seats=None):
        """Append tables to the roster, add seats as {name: 'vendor = "…", …'}, and sync."""
        self.tables.append(toml)
        self.seats |= seats or {}
        lines = [f"{name} = {{ {keys} }}" for name, keys in self.seats.items()]
        (self.home / "roster.toml").write_text("\n".join([*self.tables, "[seats]", *lines, ""]))
        with Session(Settings.from_env()) as session:
            sync_roster(session.board, session.roster)

    def add_seats(self, *names, keys='vendor = "scripted"'):
        self.configure(seats=dict.fromkeys(names, keys))
        return list(names)

    def repo(self, name="api", keys=""):
        """Make a repository and put it in the roster, with any further `keys` as TOML."""
        repository = make_repository(self.folder / name)
        self.configure(f"[repos.{name}]\npath = {json.dumps(str(repository.clone))}\n{keys}\n")
        return repository

    def session(self, seat="operator", instance=None):
        """For calling workflows. Each seat is its own instance unless one is named."""
        session = Session(Settings.from_env()._replace(instance=instance or f"in-{seat}"), seat)
        self._sessions.append(session)
        return session

    def add(self, title=None, *, ready=True, body=BRIEF, kind="feature", **fields):
        """Put a row straight on the board, past the brief and duplicate checks, and return its id."""
        title = title or f"Piece of work {next(self._titles)}"
        board = (self._sessions[0] if self._sessions else self.session()).board
        draft = Draft(title, body, Kind(kind), **fields)
        return rows.add(board, "operator", draft, title_key=title, ready=ready, waiver=None, similar=None).id

    def row(self, row):
        return self.sql("select * from workboard.board where id = %s", row)[0]

    def sql(self, statement, *params):
        cursor = self.connection.execute(statement, params or None)
        return cursor.fetchall() if cursor.description is not None else []

    def pass_time(self, seconds):
        """Move the board's clock on."""
        self.sql("update workboard_private.skew set ahead = ahead + make_interval(secs => %s)", seconds)

    def go_back_before_postgres_started(self):
        """Set the board's clock back, so that the server will seem to restart in an hour."""
        self.sql("update workboard_private.skew set ahead = pg_postmaster_start_time() - now() - interval '1 hour'")

    def seat_env(self, seat, instance=None):
        return {"WORKBOARD_SEAT": seat, "WORKBOARD_INSTANCE": instance or f"in-{seat}"} if seat else {}

    def task(self, *argv, seat="operator", instance=None):
        """Run `work-task` in this process, which is quick but not for threads."""
        return run_in_process("work-task", argv, self.seat_env(seat, instance))

    def workboard(self, *argv, seat=None, instance=None):
        return run_in_process("workboard", argv, self.seat_env(seat, instance))

    def ok(self, *argv, **who):
        """Run `work-task … --json`, insist that it succeeds, and return its answer."""
        result = self.task(*argv, "--json", **who)
        assert result.code == 0, result
        return result.json

    def fails(self, code, *argv, **who):
        result = self.task(*argv, "--json", **who)
        assert result.code == code, result
        assert result.json["ok"] is False
        return result.json

    def spawn(self, program, *argv, seat=None, instance=None, env=None, **popen):
        """Start the installed command as a process of its own."""
        env = os.environ | self.seat_env(seat, instance) | (env or {})
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([BIN / program, *map(str, argv)], env=env, text=True, **streams | popen)


def finish(process, seconds=240):
    out, err = process.communicate(timeout=seconds)
    return Result(process.returncode, out, err)


def run_in_process(program, argv, env=None):
    out, err = io.StringIO(), io.StringIO()
    with mock.patch.dict(os.environ, env or {}), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = frame.run(program, [str(word) for word in argv])
    return Result(code, out.getvalue(), err.getvalue())


def every_command():
    """Each command and group of both programs, with the words that name it."""

    def walk(path, command):
        yield path, command
        for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
            yield from walk((*path, name), command.get_command(None, name))

    return [found for program in ("work-task", "workboard") for found in walk((program,), frame.root(program))]
