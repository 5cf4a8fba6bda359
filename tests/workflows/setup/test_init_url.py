"""`init --url`, and commands whose configured server is down."""

import os

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.support.homes import Home
from workboard.board import location
from workboard.board.server.facts import ServerFacts
from workboard.core import state
from workboard.core.errors import InvalidError, WorkboardError
from workboard.core.settings import Settings
from workboard.workflows.setup import database
from workboard.workflows.setup.init import init
from workboard.workflows.work.session import Session


@pytest.fixture
def new_database(postgres):
    names = []

    def make(options=""):
        names.append(f"init_{os.urandom(6).hex()}")
        admin.execute(f"create database {names[-1]} template template0 {options}")
        return make_conninfo(postgres, dbname=names[-1])

    with psycopg.connect(postgres, autocommit=True) as admin:
        yield make
        for name in names:
            admin.execute(f"drop database {name} with (force)")


def session_in(home, **env):
    return Session(Settings.from_env({"WORKBOARD_HOME": str(home), **env}))


@pytest.mark.slow
def test_the_url_is_recorded_for_its_owner_alone_and_used_from_then_on(new_database, tmp_path):
    url, home = new_database(), Home(tmp_path)
    assert home.json("workboard", "init", "--url", url)["private"] is False
    assert state.board_url(tmp_path).stat().st_mode & 0o777 == 0o600
    assert home.run("workboard", "db", "url") == url + "\n"

    session = session_in(tmp_path)
    assert not init(session).created
    assert not database.status(session).needs_upgrade
    assert not home.server.exists
    for action in (database.start, database.stop):
        with pytest.raises(InvalidError, match="doesn't run"):
            action(session)


@pytest.mark.slow
def test_a_url_from_the_environment_is_set_up_and_not_recorded(new_database, tmp_path):
    assert init(session_in(tmp_path, WORKBOARD_URL=new_database())).created
    assert location.recorded(tmp_path) is None


@pytest.mark.slow
def test_a_second_machine_with_no_roster_keeps_the_seats_of_the_first(new_database, tmp_path):
    url = new_database()
    (tmp_path / "roster.toml").write_text('[seats]\nclaude-1 = { vendor = "claude" }\n')
    init(session_in(tmp_path), url)
    for _ in range(2):
        assert "seats were kept" in init(session_in(tmp_path / "second"), url).warnings[0]
    with psycopg.connect(url) as connection:
        assert connection.execute("select seat from workboard.seats").fetchall() == [("claude-1",)]


def test_a_database_that_cannot_hold_every_letter_is_refused(new_database, tmp_path):
    with pytest.raises(InvalidError, match="LATIN1"):
        init(session_in(tmp_path), new_database("encoding LATIN1 locale 'C'"))
    assert location.recorded(tmp_path) is None


@pytest.mark.slow
def test_a_database_made_without_a_locale_holds_every_letter(new_database, tmp_path):
    init(session_in(tmp_path), new_database("encoding SQL_ASCII locale 'C'"))
    assert Home(tmp_path).take_and_release()["title"] == "Café login"


@pytest.mark.parametrize("major", [14, 19])
def test_an_unsupported_version_is_refused(major):
    with pytest.raises(InvalidError, match=f"Postgres {major}; workboard needs 15 to 18"):
        ServerFacts("db:5432/board", major, "UTF8").check()


@pytest.mark.parametrize(
    ("url", "exit_code"),
    [
        ("postgresql://me:hunter2@/board?host={folder}", 69),
        ("host={folder} password=hunter2", 69),
        ("postgresql://me:p@hunter2@/board?host={folder}", 2),
        ("postgresql://me:hunter2/x@/board?host={folder}", 2),
        ("postgresql://me:hunter2%zz@/board?host={folder}", 2),
        ("mysql://me:hunter2@/board", 2),
        ("host={folder} password=hunter2\0", 2),
        ("host={folder} password=hunter2\udce9", 2),
        pytest.param("host={folder} password=" + "hunter2" * 2000, 2, id="too long"),
        ("\x1b[2J[bold]hunter2", 2),
        ("private", 2),
        ("", 2),
    ],
)
def test_a_bad_url_records_nothing_creates_no_server_and_shows_no_password(tmp_path, url, exit_code):
    with pytest.raises(WorkboardError) as failure:
        init(session_in(tmp_path), url.format(folder=tmp_path))
    assert failure.value.exit_code == exit_code
    assert "hunter2" not in failure.value.message + failure.value.hint
    assert {path.name for path in tmp_path.iterdir()} <= {"setup.lock"}


@pytest.mark.parametrize("command", [("work-task", "ls"), ("workboard", "init"), ("workboard", "db", "status")])
@pytest.mark.slow
def test_when_the_recorded_server_is_down_no_other_is_made(tmp_path, command):
    location.record(tmp_path, make_conninfo(host=str(tmp_path), password="hunter2"))
    home = Home(tmp_path)
    assert "hunter2" not in home.run(*command, expect=69)
    assert not home.server.folder.exists()
