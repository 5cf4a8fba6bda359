import select
from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest

from tests.support.pooler import transaction_pooler
from tests.support.postgres import has_local_binaries
from tests.support.proxy import Proxy
from tests.support.watchers import Watchers, spec
from tests.support.world import World, wait_for
from workboard.board import schema
from workboard.board.listener import FIRST_DEADLINE
from workboard.board.location import private_url
from workboard.board.server.private import PrivateServer
from workboard.core.errors import UnavailableError
from workboard.workflows.work import progress


class MutedProxy(Proxy):
    """`mute` leaves the open connections up, and lets nothing more through them."""

    def __init__(self, url):
        self._open, self._muted = set(), set()
        super().__init__(url)

    def mute(self):
        self._muted = set(self._open)

    def _relay(self, client):
        self._open.add(client)
        with suppress(OSError), client, self._server() as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if client not in self._muted:
                    (server if source is client else client).sendall(data)


def session_at(world, url):
    session = world.session("c")
    session.settings = session.settings._replace(url=url)
    return session


def test_a_connection_that_half_dies_is_replaced(world, watchers):
    row = world.add()
    with closing(MutedProxy(world.url)) as proxy:
        waiting = watchers.start(row, session=session_at(world, proxy.url))
        wait_for(lambda: world.sql("select saves from workboard_private.watches where saves > 0"))
        proxy.mute()
        world.ok("move", row, "cancelled", "--reason", "no need")
        assert waiting.result(timeout=60).startswith("CLOSED")


@pytest.mark.parametrize("seconds", [3, 5, 60])
def test_the_interval_has_room_for_giving_up_on_a_silent_connection(seconds):
    assert 0 < spec(1, interval=timedelta(seconds=seconds)).board_pace < seconds - FIRST_DEADLINE


def test_a_watcher_that_stays_blind_gives_up_and_says_why(world, watchers, monkeypatch):
    monkeypatch.setattr(progress, "LONGEST_OUTAGE", 0)
    proxy = MutedProxy(world.url)
    waiting = watchers.start(world.add(), session=session_at(world, proxy.url))
    wait_for(lambda: world.sql("select saves from workboard_private.watches where saves > 0"))
    proxy.close()
    proxy.mute()
    with pytest.raises(UnavailableError, match="could not read the board"):
        waiting.result()


@pytest.mark.slow
@pytest.mark.skipif(not has_local_binaries(), reason="needs a server of its own to restart")
def test_a_watcher_outlasts_a_restart_of_postgres(tmp_path_factory, tmp_path, monkeypatch):
    server = PrivateServer(tmp_path_factory.mktemp("server"))
    try:
        server.create(durable=False)
        server.start()
        url = private_url(server.home, "postgres")
        schema.upgrade(url)
        with World(url, tmp_path, monkeypatch) as world, closing(Watchers(world)) as watchers:
            row = world.add()
            waiting = watchers.start(row)
            server.stop()
            wait_for(lambda: watchers.warnings)
            server.start()
            world.connection = psycopg.connect(url, autocommit=True)
            world.ok("move", row, "cancelled", "--reason", "no need")
            assert waiting.result().startswith("CLOSED")
    finally:
        server.remove()


@pytest.mark.slow
def test_watchers_wake_through_a_transaction_pooler_and_leave_no_state_in_it(world, watchers):
    row = world.add()
    with transaction_pooler(world.url) as url:
        waiting = [
            watchers.start(row, events=events, session=session_at(world, url))
            for events in (None, "closed", "closed,stall")
        ]
        world.ok("move", row, "cancelled", "--reason", "no need")
        assert all(each.result().startswith("CLOSED") for each in waiting)
        with psycopg.connect(url) as one, psycopg.connect(url) as other:  # both of the pool's connections
            assert [each.execute("select pg_listening_channels()").fetchall() for each in (one, other)] == [[], []]
