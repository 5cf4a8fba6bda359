"""The real Codex and Claude Code, told their quota by the mock model API's headers."""

import pytest

from tests.support.real_seats import SEAT, real_seat

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


@pytest.mark.parametrize("vendor", ["claude", "codex"])
def test_rate_limit_headers_show_in_the_budget_and_close_the_gate(vendor, board_url, monkeypatch):
    with real_seat(vendor, board_url, monkeypatch) as seat:

        def budget():
            return next(each for each in seat.workboard("budget")["vendors"] if each["vendor"] == vendor)

        def turn(short, weekly):
            seat.model.set_quota(short=short, weekly=weekly)
            seat.pane.run("echo a turn")
            seat.await_state("idle")
            expected = [("5h", 100 - short), ("7d", 100 - weekly)]
            seat.pane.until(lambda: [(w["name"], w["left_percent"]) for w in budget()["windows"]] == expected)
            return budget()

        if vendor == "claude":
            seat.rig.subscribe()
        seat.launch()
        assert budget()["state"] == "unknown"

        first = turn(short=42, weekly=61)
        assert first["state"] == "ok"
        seat.dispatch(seat.world.add(kind="research"), "--dry-run")

        low = turn(short=93, weekly=61)
        assert (low["state"], low["data_at"] > first["data_at"]) == ("low", True)
        refused = seat.workboard("dispatch", seat.world.add(kind="research"), "--to", SEAT, code=1)
        assert (refused["code"], "7% left" in refused["message"]) == ("budget", True)

        before = budget()["data_at"]
        seat.pane.say("/clear")
        seat.pane.press_until("Enter", lambda: "a turn" not in seat.pane.screen())
        seat.await_state("idle")
        assert budget()["data_at"] == before


def test_a_headless_claude_code_feeds_the_meter_that_then_stops_its_runner(board_url, monkeypatch):
    with real_seat("claude", board_url, monkeypatch) as seat:
        seat.rig.subscribe()
        seat.model.set_quota(short=93, weekly=61)
        agent = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
        run = ["workboard", "run", "--once", "--as", SEAT, "--", *agent]
        seat.world.add(kind="research")
        seat.rig.run(*run)
        seat.world.add(kind="research")
        refused = seat.rig.run(*run)
        assert (refused.returncode, "7% left" in refused.stderr) == (1, True), refused
