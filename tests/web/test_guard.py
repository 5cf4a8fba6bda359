import socket

import httpx
import pytest

from tests.support.world import finish, run_in_process

TOKEN = "a-made-up-token-for-tests"


def test_without_a_token_only_a_loopback_host_header_is_answered(visit):
    client = visit()
    allowed = ["localhost", "LOCALHOST:9000", "127.0.0.1:8377", "[::1]:8377"]
    refused = ["board.invalid", "localhost.board.invalid", "127.0.0.1.board.invalid", "x@localhost", "localhost:x", ""]
    for path in ("/", "/static/live.js"):
        statuses = [client.get(path, headers={"host": host}).status_code for host in allowed + refused]
        assert statuses == [200] * len(allowed) + [403] * len(refused)


def test_with_a_token_every_request_needs_it_under_any_name(visit):
    client = visit(TOKEN)
    for wrong in (b"", b"Bearer ", b"Bearer " + TOKEN[:-1].encode(), b"Basic !", b"Basic \xff", b"Bearer \xff"):
        assert client.get("/", headers={"authorization": wrong}).status_code == 401
    assert client.get("/", auth=("", TOKEN), headers={"host": "board.invalid"}).status_code == 200
    assert client.get("/", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200


@pytest.mark.parametrize(
    ("host", "token", "code"),
    [("0.0.0.0", "", "needs_token"), ("0.0.0.0", "short", "weak_token")]
    + [(host, TOKEN, "bad_host") for host in ("", "a\0b", "\udcff", "x" * 254)],
    ids=lambda value: ascii(value)[:12],
)
def test_it_refuses_to_start_on_a_bad_host_or_beyond_loopback_without_a_good_token(monkeypatch, host, token, code):
    monkeypatch.setenv("WORKBOARD_WEB_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    result = run_in_process("workboard", ["web", "--host", host, "--json"])
    assert (result.code, result.json["code"]) == (2, code)


def test_a_port_in_use_is_named(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = world.workboard("web", "--port", taken.getsockname()[1])
    assert result.code == 2
    assert "already in use" in result.err


@pytest.mark.slow
def test_the_command_listens_on_loopback_applies_its_token_and_stops_cleanly(serve):
    server, url = serve(WORKBOARD_WEB_TOKEN=TOKEN)
    assert url.startswith("http://127.0.0.1:")
    with httpx.Client(trust_env=False, timeout=60) as client:
        assert [client.get(url, auth=auth).status_code for auth in (None, ("me", TOKEN))] == [401, 200]
    server.terminate()
    assert finish(server) == (0, "", "")
