"""On a server that asks for passwords and logs every statement, with an owner who is no superuser."""

import itertools
import re
import uuid
from contextlib import closing

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.conftest import MOVABLE_CLOCK
from tests.support import tools
from tests.support.hook_payloads import payload
from tests.support.proxy import Proxy
from tests.support.servers import servers
from tests.support.world import World, run_in_process
from workboard.board import schema
from workboard.board.connection import Board, connect
from workboard.core.errors import InvalidError
from workboard.core.settings import Settings
from workboard.workflows.seats.hook import handle
from workboard.workflows.work import lease_notes

pytestmark = pytest.mark.slow

OPERATORS_VERBS = {
    *("sync_roster", "import", "restore", "set_budget", "open_dispatch", "refuse_dispatch", "reset_seat"),
    *("start_autopilot", "stop_autopilot", "as_autopilot", "set_paused", "record_actions", "set_alerts"),
    *("fill_rules", "start_merge", "end_merge", "waive", "end_rest", "hand_over", "settle_dispatch"),
    *("answer_permission", "keep_lease"),
    *("settle", "cancel_stale_reviews", "start_deploy", "finish_deploy", "tick", "escalate", "refuse_relaunch"),
    *("add_probe", "close_probes"),
    *("begin_schedule", "run_schedule", "bring_in_issue", "withdraw_issue", "record_write_back"),
}
_numbers = itertools.count()


@pytest.fixture(scope="module", params=["15", "18.6"])
def programs(request):
    return tools.conda(f"postgresql={request.param}", any_user=True)


@pytest.fixture(scope="module")
def server(programs):
    with servers() as make:
        server = make(programs).create()
        rules = "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (server.data / "pg_hba.conf").write_text(rules)
        server.start(log_statement="all")
        server.sql("create role fleet login createrole password 'owner-secret'")
        server.sql("create database model owner fleet")
        schema.upgrade(owner_url(server, "model"))
        yield server


def owner_url(server, database):
    return f"postgresql://fleet:owner-secret@127.0.0.1:{server.port}/{database}"


def new_board(server):
    name = f"board{next(_numbers)}"
    server.sql(f"create database {name} owner fleet template model")
    return owner_url(server, name)


@pytest.fixture
def world(server, programs, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    with World(new_board(server), tmp_path, monkeypatch) as world:
        yield world


def login(world, kind, *flags, name=None):
    result = world.workboard("db", "login", name or kind, "--kind", kind, *flags)
    assert result.code == 0, result
    return result.out.strip()


def operate(url, *argv, **env):
    return run_in_process("workboard", [*argv, "--json"], {"WORKBOARD_URL": url, **env})


def assert_denied(url, *statements):
    with connect(url) as connection:
        for statement in statements:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)


def test_a_seats_login_does_a_seats_work(world, monkeypatch):
    world.repo()
    monkeypatch.setenv("WORKBOARD_URL", login(world, "seat"))
    row = world.add(repo="api", kind="research")
    for argv in (
        ["add", "Another thing"],
        ["edit", row, "--priority", "1"],
        ["take", row],
        ["extend"],
        ["note", row, "Half way"],
        ["remember", "Mondays are slow"],
        ["prime"],
        ["inbox"],
        ["ls"],
        ["show", row],
        ["release", "--to", "done", "--evidence", "found it"],
        ["watch", row, "--timeout", "60s"],
    ):
        world.ok(*argv, seat="a")
    assert world.workboard("budget").code == 0
    assert world.workboard("cleanup").code == 0

    campaign = world.add(kind="campaign")
    world.ok("campaign", campaign, seat="a")
    world.ok("take", world.add(parent=campaign), seat="a")
    question = world.ok("ask", "Which port?", seat="a")["row"]["id"]
    world.ok("answer", question, "The usual one")
    world.ok("move", world.add(), "cancelled", "--reason", "not needed", seat="b")


def test_a_seats_login_reviews_resumes_takes_over_and_is_renewed_by_its_hook(world, monkeypatch):
    world.sql(MOVABLE_CLOCK)
    monkeypatch.setenv("WORKBOARD_URL", login(world, "seat"))
    row = world.add(kind="research")
    lease = world.ok("take", row, "--for", "100s", seat="a")["lease"]
    world.ok("phase", row, "green", seat="a")
    world.pass_time(50)
    lease_notes.make_due(world.home, "a", lease["fence"])
    handle(Settings.from_env()._replace(seat="a", instance="in-a"), "claude", payload("claude", "PostToolUse"))
    assert world.sql("select from workboard.events where kind = 'extended'")

    world.ok("resume", seat="a")
    world.ok("extend", "--for", "9h", seat="a")
    world.pass_time(2 * 3600)
    assert world.fails(1, "takeover", row, seat="b")["code"] == "window_open"
    world.pass_time(3600)
    world.ok("takeover", row, seat="b")
    world.ok("release", "--to", "in_review", seat="b")
    world.ok("review", row, "--verdict", "approve", "--commit", "a" * 40)


def test_a_seats_login_is_refused_the_operators_verbs_and_no_others(world):
    board = Board(login(world, "seat"))
    verbs = {row["verb"] for row in world.sql("select substr(proname, 6) verb from pg_proc where proname ~ '^verb_'")}
    assert verbs - OPERATORS_VERBS == set(world.sql("select workboard_private.seat_verbs() verbs")[0]["verbs"])
    for verb in OPERATORS_VERBS:
        with pytest.raises(InvalidError, match="is the operator's"):
            board.call(verb, "operator", {})
    board.close()
    assert_denied(board.url, f"select workboard.stage_import('{uuid.uuid4()}', '[]')")


@pytest.mark.parametrize("kind", ["dashboard", "seat", "operator"])
def test_every_login_reads_the_views_and_none_touches_a_table(world, tmp_path, kind):
    world.add()
    url = login(world, kind)
    with connect(url) as connection:
        for view in world.sql("select viewname from pg_views where schemaname = 'workboard'"):
            connection.execute(f"select * from workboard.{view['viewname']}")
    assert_denied(
        url,
        "select from workboard_private.rows",
        "update workboard_private.rows set title = 'x'",
        "delete from workboard.notes",
        "create table workboard.mine ()",
        "select workboard_private.grant_login(current_user, 'operator')",
    )
    for command in (["upgrade"], ["login", "more", "--kind", "operator"], ["backup", tmp_path / "dump"]):
        assert operate(url, "db", *command).json["code"] == "not_allowed"
    for command in (["roster", "sync"], ["export"]):
        assert operate(url, *command).code == (0 if kind == "operator" else 2)
    assert operate(url, "report").code == 0
    assert operate(url, "doctor").json["checks"][1]["state"] == "ok"


def test_logins_survive_an_upgrade_and_a_restore_which_none_of_them_may_run(world, tmp_path):
    row, file = world.add(), tmp_path / "dump"
    login(world, "dashboard", name="since-removed")
    assert world.workboard("db", "backup", file).code == 0
    world.workboard("db", "login", "since-removed", "--remove")
    seat, operator = login(world, "seat"), login(world, "operator")
    assert operate(operator, "db", "restore", file, "--force").json["code"] == "not_allowed"
    for command in (["upgrade"], ["restore", file, "--force"]):
        assert world.workboard("db", *command).code == 0
        assert run_in_process("work-task", ["note", row, "Still here", "--as", "a"], {"WORKBOARD_URL": seat}).code == 0
        assert [operate(url, "roster", "sync").code for url in (seat, operator)] == [2, 0]
    assert [each["name"] for each in world.workboard("db", "login", "--json").json["logins"]] == ["operator", "seat"]


def test_a_login_gives_nothing_on_another_board_of_the_server_even_one_restored_from_its_own(world, server, tmp_path):
    url, other = login(world, "operator"), new_board(server)
    world.workboard("db", "backup", tmp_path / "dump")
    assert operate(other, "db", "restore", tmp_path / "dump").code == 0
    assert operate(other, "db", "login", "operator", "--kind", "operator").code == 0
    assert_denied(
        make_conninfo(url, dbname=other.rpartition("/")[2]),
        "select from workboard.board",
        "select workboard.read('ls', null, '{}')",
        "select workboard.call('note', gen_random_uuid(), 'a', '{}')",
    )


def test_a_password_is_in_no_log_and_is_replaced_only_when_forced(world, server):
    first = login(world, "operator", name="x")
    assert world.workboard("db", "login", "x", "--kind", "seat").code == 1
    second = login(world, "dashboard", "--force", name="x")
    assert "password authentication failed" in operate(first, "db", "status").json["message"]
    assert_denied(second, "select workboard.call('note', gen_random_uuid(), 'a', '{}')")
    log = (server.folder / "log").read_text()
    assert "SCRAM-SHA-256$" in log
    assert not [url for url in (first, second) if psycopg.conninfo.conninfo_to_dict(url)["password"] in log]

    assert world.workboard("db", "login", "x", "--remove").code == 0
    assert operate(second, "db", "status").code == 69


def test_a_role_that_is_someone_elses_is_not_taken_over(world, server):
    server.sql(f'create role "{world.connection.info.dbname}_theirs"')
    for name, code in (("theirs", "role_exists"), ('x"; drop', "bad_name"), ("x" * 63, "bad_name")):
        assert operate(world.url, "db", "login", name, "--kind", "seat", "--force").json["code"] == code
    assert operate(world.url, "db", "login", "theirs", "--remove").json["code"] == "unknown_login"


def test_a_second_machine_joins_with_a_seats_login(world, tmp_path):
    elsewhere = {"WORKBOARD_HOME": str(tmp_path / "second"), "WORKBOARD_ROSTER": str(world.home / "roster.toml")}
    joined = operate("", "init", "--url", login(world, "seat"), **elsewhere)
    assert (joined.code, joined.json["warnings"]) == (0, [])
    assert operate("", "db", "status", **elsewhere).code == 0


def message(kind, body):
    """One message of the Postgres protocol."""
    return kind + (len(body) + 4).to_bytes(4) + body


class Neon(Proxy):
    """Its control plane refuses a hashed password when the transaction commits."""

    REFUSAL = b"Received HTTP code 400 from control plane: Neon only supports being given plaintext passwords"
    saw_hash = False

    def translate(self, data):
        self.saw_hash |= b"SCRAM-SHA-256$" in data
        if self.saw_hash and data == message(b"Q", b"COMMIT\0"):
            return message(b"Q", b"ROLLBACK\0")
        if self.saw_hash and data.startswith(rolled_back := message(b"C", b"ROLLBACK\0")):
            self.saw_hash = False
            return data.replace(rolled_back, message(b"E", b"SERROR\0CXX000\0M%s\0\0" % self.REFUSAL))
        return data


class SupabasePooler(Proxy):
    """It finds the project by the end of the user's name, and logs in to Postgres without that."""

    def translate(self, data):
        if data[4:7] != b"\0\3\0":  # the protocol's version, with which only the first message begins
            return data
        start, found = re.subn(rb"(user\0[^\0]+)\.abcdefghijklmnopqrst\0", lambda user: user[1] + b"\0", data[4:])
        return message(b"", start) if found else b"Tenant or user not found"


@pytest.mark.parametrize(("host", "suffix"), [(Neon, ""), (SupabasePooler, ".abcdefghijklmnopqrst")])
def test_a_login_works_on_a_hosted_server(world, host, suffix):
    with closing(host(world.env["WORKBOARD_URL"])) as hosted:
        owner = {"WORKBOARD_URL": make_conninfo(hosted.url, user=f"fleet{suffix}")}
        for flags in ([], ["--force"]):
            made = run_in_process("workboard", ["db", "login", "mac.2", "--kind", "seat", *flags], owner)
            assert (made.code, "sent the password itself" in made.err) == (0, host is Neon), made
            url = made.out.strip()
            assert conninfo_to_dict(url)["user"].endswith(f"_mac.2{suffix}")
            assert run_in_process("work-task", ["ls"], {"WORKBOARD_URL": url}).code == 0
