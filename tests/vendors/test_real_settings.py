"""The real agent programs under settings that their users commonly have."""

import json
import os

import pytest

from tests.support import tools
from tests.support.real_seats import SEAT, real_seat
from workboard.core.files import write_whole

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

TAKE = r"work-task take (\d+)"
DO_THE_ROW = (
    r"work-task take \1",
    r"echo ok > workboard-check.txt && git add -A && git commit -m Check",
    r"work-task release \1 --to in_review --open-pr",
)


def change_settings(seat, path, **keys):
    file = seat.rig.home / path
    write_whole(file, json.dumps(json.loads(file.read_text()) | keys))


def doctor(seat, *flags, code=0):
    checks = seat.workboard("doctor", *flags, code=code)["checks"]
    return {each["check"]: each["message"] for each in checks if each["state"] == "failed"}


def test_codex_passes_the_live_check_and_runs_jobs_and_pushes_in_its_sandbox(board_url, monkeypatch):
    with real_seat("codex", board_url, monkeypatch) as seat:
        repo = seat.world.repo()
        seat.launch()
        assert doctor(seat) == {}
        seat.model.on(TAKE, *DO_THE_ROW)
        assert doctor(seat, "--live", SEAT) == {}
        seat.await_state("idle")
        assert list(seat.world.home.glob("worktrees/*/*")) == []
        commands = (
            "workboard host run --memory 1G -- echo The job ran",
            f"git -C {repo.clone} push origin HEAD:refs/heads/pushed",
            f"touch {seat.world.home}/forge/reply {seat.world.home}/roster.toml",
        )
        job, push, touch = seat.pane.run(*commands)
        assert "The job ran" in job
        assert "[new branch]" in push
        assert ("forge/reply" in touch, "roster.toml': Read-only" in touch) == (False, True)


def test_claude_in_vim_mode_with_opusplan_is_pasted_to_and_its_sandbox_is_named(board_url, monkeypatch):
    with real_seat("claude", board_url, monkeypatch, ', model = "opusplan"', by_keys=True) as seat:
        seat.world.configure("claude.unmetered = true")
        seat.rig.env["PATH"] += f"{os.pathsep}{tools.conda('socat=1.8.1.3')}"  # its sandbox needs it
        change_settings(seat, ".claude/settings.json", editorMode="vim", sandbox={"enabled": True})
        seat.launch()
        assert "-- INSERT --" in seat.pane.screen()
        assert "sandbox.enabled = true" in doctor(seat, code=1)["settings"]
        seat.model.on(TAKE, r"work-task take \1")
        seat.pane.press("Escape")
        seat.dispatch(seat.world.add(kind="research"))
        [refusal] = seat.pane.results(TAKE, 1)
        assert "a sandbox denies this command the board's socket" in refusal
