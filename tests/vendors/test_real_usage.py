"""A row's tokens, as the agent programs themselves record them, against what the mock API served."""

import pytest

from tests.support.model_api.dialects import TOKENS_IN, TOKENS_OUT
from tests.support.model_api.script import Step
from tests.support.real_seats import SEAT, real_seat
from tests.support.transcripts import recorded

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

MODELS = {"claude": "opus", "codex": "gpt-6.3-astra", "copilot": "gpt-4.1", "gemini": "gemini-3.8-flash"}
HEADLESS = {
    "claude": "claude -p --output-format stream-json --verbose",
    "codex": "codex exec --json -c allow_login_shell=false --skip-git-repo-check -s danger-full-access -",
    "copilot": "copilot --allow-all --output-format json",
    "gemini": "gemini --skip-trust --yolo -m gemini-3.8-flash -o json",
}
SIDE_JOB = "Look around on the side."
RELEASE = "work-task release --to done --evidence 'It was looked into.'"


def check_against_the_mock(seat, row, served_before):
    def is_counted():  # the hook counts just after it has reported the end of the turn
        usage, served = recorded(seat.world, row), len(seat.model.turns()) - served_before
        counted = usage and (usage["input_tokens"], usage["output_tokens"], usage["cost_usd"] is not None)
        return counted == (served * TOKENS_IN, served * TOKENS_OUT, seat.vendor == "claude")

    seat.pane.until(is_counted)
    log = seat.world.task("log", row).out
    entries = seat.world.ok("log", row)["attempts"][0]["entries"]
    assert [entry["kind"] for entry in entries if entry["text"] == RELEASE] == ["ran"], log
    assert any(entry["subagent"] and entry["kind"] == "said" for entry in entries), log


@pytest.mark.parametrize("vendor", MODELS)
def test_a_rows_tokens_are_what_was_served_in_a_terminal_and_headless(vendor, board_url, monkeypatch):
    with real_seat(vendor, board_url, monkeypatch, f', model = "{MODELS[vendor]}"') as seat:
        world = seat.world
        world.repo(), seat.rig.subscribe()
        seat.workboard("setup", vendor)
        row = world.add(kind="research", repo="api")
        seat.model.on(r"(?i)row (\d+).*work-task", Step(subagent=SIDE_JOB), r"work-task take \1", RELEASE)
        seat.model.on(SIDE_JOB)
        seat.launch_row(row)
        seat.pane.until(lambda: world.row(row)["state"] == "done")
        seat.await_state("idle")
        check_against_the_mock(seat, row, 0)

        seat.workboard("seat", "stop", SEAT)
        row, served_before = world.add("Headless errand", kind="research", labels=("night",)), len(seat.model.turns())
        seat.model.on("Headless errand", Step(subagent=SIDE_JOB), "work-task ls", RELEASE)
        done = seat.rig.run(
            "workboard", "run", "--as", SEAT, "--once", "--label", "night", "--", *HEADLESS[vendor].split()
        )
        assert world.row(row)["state"] == "done", done.stdout + done.stderr
        check_against_the_mock(seat, row, served_before)
