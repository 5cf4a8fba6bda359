"""The budget and host gates as dispatch and launch meet them."""

import pytest

from tests.support.tmux import private_tmux
from tests.support.usage import WEEK, ago, codex_event, codex_window, write_rollout
from tests.support.world import wait_for

# The stand-in agent, metered as Codex is.
METERED = '[vendors.scripted]\nunmetered = false\nusage_dir = "logs"\n'


@pytest.fixture
def logs(world, monkeypatch):
    world.configure(METERED)
    with private_tmux() as tmux:
        monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmux.socket))
        yield world.home / "logs"


def dispatch(world, *seats):
    rows = [world.add(kind="research") for _ in seats]
    return world.workboard("dispatch", *rows, *(f"--to={seat}" for seat in seats), "--json", seat="operator")


def test_when_the_logs_move_the_old_place_still_reads_91_percent_and_dispatch_refuses(world, logs):
    write_rollout(logs, codex_event(ago(hours=84), codex_window(9, WEEK)))
    write_rollout(world.home / "elsewhere", codex_event(ago(minutes=1), codex_window(78, WEEK)))
    world.ok("take", world.add(), seat="a")
    world.ok("release", "--to", "ready", seat="a")

    (shown,) = world.workboard("budget", "--json").json["vendors"]
    assert (shown["state"], shown["left_percent"]) == ("stale", 91)
    refused = dispatch(world, "b")
    assert (refused.code, refused.json["code"]) == (1, "budget")
    assert "source may have moved" in refused.json["message"]
    assert world.sql("select gate from workboard.dispatches") == [{"gate": "budget"}]

    world.tables = [table.replace('"logs"', '"elsewhere"') for table in world.tables]
    world.configure()
    (shown,) = world.workboard("budget", "--json").json["vendors"]
    assert (shown["state"], shown["left_percent"]) == ("ok", 22)


@pytest.mark.slow
def test_after_an_idle_night_one_seat_goes_first_and_the_rest_wait_for_its_reading(world, logs):
    write_rollout(logs, codex_event(ago(hours=9), codex_window(40, WEEK)))
    assert world.workboard("seat", "launch", "a", "b", seat="operator").code == 0
    states = lambda: [seat["state"] for seat in world.workboard("seat", "status", "a", "b", "--json").json["seats"]]  # noqa: E731
    wait_for(lambda: states() == ["idle", "idle"])

    assert "one seat go first" in dispatch(world, "a", "b").json["hint"]
    assert dispatch(world, "a").code in (0, 75)
    assert dispatch(world, "b").json["code"] == "budget"
    write_rollout(logs, codex_event(ago(seconds=0), codex_window(41, WEEK)))
    assert dispatch(world, "b").code in (0, 75)


def test_idle_seats_are_not_spare_capacity(world, logs):
    write_rollout(logs, codex_event(ago(minutes=1), codex_window(82, WEEK)))
    refused = dispatch(world, "a", "b", "c")
    assert (refused.code, refused.json["code"]) == (1, "budget")
    assert "room for 2 of these 3" in refused.json["message"]


@pytest.mark.parametrize("trouble", ["load", "unreadable"])
def test_nothing_is_dispatched_or_launched_on_a_host_that_is_not_known_to_be_calm(world, logs, pressure, trouble):
    pressure.set(available=10)
    if trouble == "unreadable":
        pressure.meminfo.unlink()
    refused = dispatch(world, "a")
    assert (refused.code, refused.json["code"]) == (1, "host")
    assert world.workboard("seat", "launch", "a", seat="operator").code == 1
    assert world.workboard("seat", "status", "a", "--json").json["seats"][0]["state"] == "absent"
