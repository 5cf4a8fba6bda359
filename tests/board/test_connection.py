import contextlib
import uuid

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.types.json import Jsonb

from tests.support.proxy import Proxy
from tests.support.races import race, winners
from workboard.board import rows
from workboard.board.connection import Board
from workboard.core.errors import InvalidError, UnavailableError, UnconfirmedError

pytestmark = pytest.mark.new_connections


@pytest.fixture
def proxy(world):
    with contextlib.closing(Proxy(world.url)) as proxy:
        yield proxy


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_write_whose_connection_drops_happens_once(world, proxy, when):
    row = world.add()
    proxy.drop(when)
    with contextlib.closing(Board(proxy.url)) as board:
        assert rows.note(board, "a", row, "once").text == "once"
    assert proxy.drops == 1
    assert len(world.ok("show", row)["row"]["notes"]) == 1


def test_a_write_that_cannot_be_confirmed_says_so(world, proxy):
    row = world.add()
    proxy.drop("after", stay_down=True)
    with pytest.raises(UnconfirmedError):
        rows.note(Board(proxy.url, retry_for=0.2), "a", row, "in doubt")


def test_a_refusal_is_repeated_even_when_its_cause_has_gone(world):
    row = world.add()
    world.ok("take", row, seat="a")
    request = uuid.uuid4()

    def take():
        args = Jsonb({"rows": [row], "instance": "in-b", "term": 60})
        return world.sql("select workboard.call('take', %s, 'b', %s) as answer", request, args)[0]["answer"]

    first = take()
    world.ok("release", "--to", "ready", seat="a")
    assert first["code"] == "held"
    assert take() == first
    assert world.row(row)["holder"] is None


def test_stored_answers_are_pruned(world):
    row = world.add()
    world.pass_time(2 * 3600)
    board = world.session().board
    for _ in range(256):
        rows.note(board, "a", row, "x")
    assert world.sql("select count(*) from workboard_private.requests")[0]["count"] == 256


def test_writes_hold_on_a_server_whose_default_isolation_is_serializable(world):
    row = world.add()
    url = make_conninfo(world.url, options="-c default_transaction_isolation=serializable")
    boards = [Board(url) for _ in range(4)]
    results = race(world, [lambda board=board: rows.note(board, "a", row, "x") for board in boards])
    for board in boards:
        board.close()
    assert len(winners(results)) == 4


def test_a_call_leaves_no_state_on_its_connection(world):
    row = world.add()
    board = world.session().board
    state = (
        "select current_setting('search_path') as path, current_setting('lock_timeout') as timeout,"
        " (select count(*) from pg_prepared_statements) as prepared,"
        " (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()) as locks"
    )
    before = board.query(state)
    for _ in range(10):
        rows.note(board, "a", row, "x")
    assert board.query(state) == before


def test_a_server_that_is_down_is_exit_69_and_no_other_is_made(world, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOARD_URL", make_conninfo(host=str(tmp_path), password="hunter2"))
    answer = world.fails(69, "ls")
    assert "hunter2" not in str(answer)
    assert sorted(path.name for path in world.home.iterdir()) == ["roster.toml"]


def test_a_url_that_does_not_parse_keeps_its_password_to_itself():
    with pytest.raises(InvalidError) as raised:
        Board("postgresql://me:hunter2@[oops/db").query("select 1")
    assert "hunter2" not in raised.value.message


def test_a_database_with_no_board_says_to_run_init(empty_database):
    with pytest.raises(InvalidError, match="no board"):
        Board(empty_database).query("select 1")
    with psycopg.connect(empty_database) as connection:
        assert not connection.execute("select from pg_namespace where nspname like 'workboard%'").rowcount


def test_a_socket_that_a_sandbox_denies_is_not_blamed_on_the_server(monkeypatch, tmp_path):
    def denied(*_):
        raise PermissionError

    monkeypatch.setattr("socket.socket", denied)
    with pytest.raises(UnavailableError, match="a sandbox denies") as caught:
        Board(f"host={tmp_path}", revive=lambda: pytest.fail("it restarted the server")).query("select")
    assert "workboard doctor" in caught.value.hint
