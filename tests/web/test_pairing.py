import json
import re
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import time_machine
from psycopg.conninfo import make_conninfo
from starlette.routing import Mount

from tests.support.forms import Page
from tests.support.world import finish
from workboard.core import state
from workboard.workflows.dashboard import pairing

OWN = {"origin": "http://localhost"}


def link(world):
    return f"/pair/{pairing.offer(world.session())[1]}"


def is_paired(client):
    return client.get("/act/browser").status_code == 200


def every_route(client):
    """Each method and path of the app but for its static files, with row 1 and seat a for their parameters."""

    def walk(prefix, routes):
        for route in routes:
            if isinstance(route, Mount):
                yield from walk(prefix + route.path, route.routes)
            else:
                path = re.sub("{.*?}", "1", (prefix + route.path).replace("{seat}", "a"))
                yield from ((method, path) for method in route.methods - {"HEAD"})

    return list(walk("", client.app._app.routes))


def test_no_write_diff_screen_or_log_without_pairing_and_no_write_from_another_origin(world, visit, paired):
    world.add(kind="question")
    filled = Page(paired, "/rows/1").fields("Answer") | {"text": "Yes", "title": "New", "kind": "fix", "priority": "0"}
    routes = every_route(paired)
    writes = [(method, path) for method, path in routes if method != "GET"]
    private = [(method, path) for method, path in routes if path not in ("/", "/rows/1", "/pair/1")]
    assert {("POST", "/act/rows/1/answer"), ("POST", "/act/unpair")} <= set(writes) < set(private)
    before = world.sql("select count(*) from workboard.events")

    second_to_open, another_server, revoked = visit(), visit(), visit()
    assert revoked.get(used := link(world)).status_code == 200
    pairing.revoke(world.home, pairing.listed(world.home)[-1].id)
    assert second_to_open.get(used).status_code == 403
    # All that an ordinary visit to another port of this host gives away, under each of the cookies' names.
    leaked = paired.build_request("GET", "http://localhost:3000/").headers["cookie"].partition("=")[2]
    another_server.cookies.update({cookie.name: leaked for cookie in paired.cookies.jar})
    for client in (second_to_open, another_server, revoked):
        assert {client.request(*route, data=filled, headers=OWN).status_code for route in private} == {403}

    del paired.headers["origin"]
    origins = ("http://localhost:3000", "http://board.invalid", "http://localhost.board.invalid", "null")
    for headers in ({}, *({"origin": origin} for origin in origins), OWN | {"sec-fetch-site": "same-site"}):
        assert {paired.request(*route, data=filled, headers=headers).status_code for route in writes} == {403}
    assert world.sql("select count(*) from workboard.events") == before
    assert "/act/" not in second_to_open.get("/").text + second_to_open.get("/rows/1").text
    assert paired.post("/act/rows/1/answer", data=filled, headers=OWN).status_code == 200
    assert world.row(1)["state"] == "done"


def test_a_link_outlives_previews_works_once_and_leaves_only_hashes(world, visit):
    client, path = visit(), link(world)
    for headers in ({"user-agent": "Slackbot-LinkExpanding 1.0"}, {"sec-purpose": "prefetch"}):
        assert "set-cookie" not in client.get(path, headers=headers).headers
    assert "set-cookie" not in client.head(path).headers
    opened = client.get(path, params="now", headers={"user-agent": "A phone by CUBOT"}, follow_redirects=False)
    cookies = opened.headers.get_list("set-cookie")
    assert [("HttpOnly" in each, each.rpartition("SameSite=")[2]) for each in cookies] == [
        (True, "strict"),
        (True, "lax"),
    ]
    assert client.get("/act/browser").headers["cache-control"] == "no-store"
    assert visit().get(path).status_code == 403
    stored = state.pairings(world.home)
    assert not any(secret in stored.read_text() for secret in (path[6:], *client.cookies.values()))
    assert stored.stat().st_mode & 0o077 == 0


def test_links_and_sessions_expire_and_a_session_can_be_listed_and_ended(world, visit, paired):
    unused = link(world)
    kept = {"cookie": paired.build_request("GET", "/act/").headers["cookie"]}  # past the time when a browser drops it
    for days, status in ((29, 200), (31, 403)):
        with time_machine.travel(datetime.now(UTC) + timedelta(days=days)):
            assert visit().get("/act/browser", headers=kept).status_code == status
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=11)):
        assert (visit().get(unused).status_code, is_paired(paired)) == (403, True)

    session, waiting = world.workboard("web", "--sessions", "--json").json["sessions"]
    assert (session["seat"], session["browser"], waiting["browser"]) == ("operator", "testclient", None)
    assert world.workboard("web", "--revoke", "nothing").code == 2
    assert world.workboard("web", "--revoke", waiting["id"]).code == 0
    assert (visit().get(unused).status_code, is_paired(paired)) == (403, True)
    Page(paired, "/act/browser").press("Unpair")
    assert pairing.listed(world.home) == []


def test_the_token_is_needed_to_pair_and_after_it_and_does_not_pair(world, visit):
    token, path = "a-made-up-token-for-tests", link(world)
    client, bearer = visit(token), {"authorization": f"Bearer {token}"}
    assert [client.get(path).status_code, client.get("/act/browser", headers=bearer).status_code] == [401, 403]
    client.get(path, headers=bearer)
    assert [client.get("/act/browser", headers=given).status_code for given in ({}, bearer)] == [401, 200]


def test_only_a_person_whose_login_may_write_pairs_or_acts(world, visit, paired, monkeypatch):
    def refusal(*flags, seat=None):
        return world.workboard("web", "--pair", "--port", 0, "--json", *flags, seat=seat).json["code"]

    assert [refusal(seat="a"), refusal("--as", "operator", seat="a"), refusal("--as", "a")] == ["not_a_person"] * 3
    world.add_seats("second", keys='vendor = "human"')
    assert refusal() == "no_seat"

    with monkeypatch.context() as patched:
        patched.setenv("WORKBOARD_URL", make_conninfo(world.url, options="-c role=workboard_reader"))
        assert refusal("--as", "operator") == "read_only"
        dashboard = visit()
    dashboard.cookies = paired.cookies
    assert "may only read" in dashboard.post("/act/autopilot/pause", headers=OWN).text

    world.configure(seats={"operator": 'vendor = "scripted"'})
    assert "no longer a person" in paired.post("/act/autopilot/pause").text


@pytest.mark.slow
def test_pair_serves_or_finds_the_running_server_and_a_session_outlives_a_restart(world, serve):
    first = world.spawn("workboard", "web", "--pair", "--port", 0, "--json")
    with httpx.Client(trust_env=False, timeout=60, follow_redirects=True) as client:
        try:
            assert client.get(json.loads(first.stdout.readline())["link"]).status_code == 200
        finally:
            first.kill()
            finish(first)
        _, url = serve()
        assert client.get(f"{url}act/browser").status_code == 200
        assert world.workboard("web", "--revoke", "all").code == 0
        assert client.get(f"{url}act/browser").status_code == 403
        for flags in ((), ("--port", httpx.URL(url).port)):
            printed = finish(world.spawn("workboard", "web", "--pair", *flags)).out.splitlines()[1]
            assert printed.startswith(f"{url}pair/")
        client.get(printed)
        assert client.get(f"{url}act/browser").status_code == 200
