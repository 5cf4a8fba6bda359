"""Delivery by launch to the agent programs themselves, from a fresh home and with no key pressed."""

import json
import os
import shutil
from typing import NamedTuple

import pytest

from tests.support.model_api.script import Step
from tests.support.real_seats import SEAT, RealSeat, real_board
from tests.support.world import git
from workboard.vendors.program import programs

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


class Agent(NamedTuple):
    instructions: str  # the repository's file that it loads
    model: str
    requested_as: str  # in the mock's requests
    effort_in: str | None = None  # the part of a request that has the effort


AGENTS = {
    "claude": Agent("CLAUDE.md", "sonnet", "claude-sonnet", "output_config"),
    "codex": Agent("AGENTS.md", "gpt-6.3-astra", "gpt-6.3-astra", "reasoning"),
    "copilot": Agent("AGENTS.md", "gpt-5.4", "gpt-5.4"),
    "gemini": Agent("GEMINI.md", "gemini-3.8-flash", "gemini-3.8-flash"),
    "opencode": Agent("AGENTS.md", "mock/one", "one"),
}
MARKER = "RULE-OF-THE-REPOSITORY"
# A project setting of each program that shows in its requests.
SET = "SET-BY-THE-PROJECT"
SETTINGS = {
    "claude": {".claude/settings.json": json.dumps({"language": SET})},
    "codex": {".codex/config.toml": f'developer_instructions = "{SET}"'},
    "gemini": {".gemini/settings.json": '{"context": {"fileName": ["GEMINI.md", "MORE.md"]}}', "MORE.md": SET},
    "opencode": {"opencode.json": '{"instructions": ["MORE.md"]}', "MORE.md": SET},
}
WORK = [
    r"work-task take \1",
    r"work-task show \1",
    "git add --all",
    "git commit -m Work",
    r"work-task release \1 --to in_review --open-pr",
]


def log_tmux_commands(rig):
    """Put a tmux that notes its arguments first on the PATH, and return the file of notes."""
    log, shim = rig.folder / "tmux.log", rig.folder / "shims/tmux"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {shutil.which("tmux")} "$@"\n')
    shim.chmod(0o755)
    rig.env["PATH"] = f"{shim.parent}{os.pathsep}{rig.env['PATH']}"
    return log


@pytest.mark.parametrize("vendor", AGENTS)
def test_a_fresh_agent_carries_each_row_to_review_under_the_repositorys_own_rules(vendor, board_url, monkeypatch):
    agent = AGENTS[vendor]
    with real_board([vendor], board_url, monkeypatch, permissions={}) as (rig, world):
        world.configure(seats={SEAT: f'vendor = "{vendor}"'})
        repository = world.repo(keys='setup = "echo $$ > generated"')
        repository.advance(agent.instructions, f"Always say {MARKER}.\n")
        for name, text in SETTINGS.get(vendor, {}).items():
            repository.advance(name, text)
        seat, tmux_log = RealSeat(rig, world, vendor), log_tmux_commands(rig)
        if vendor in programs():
            seat.workboard("setup", vendor, "--allow")
        if not world.session().roster.vendor(vendor).meter.unmetered:
            seat.workboard("budget", "set", vendor, "90")
        rig.model.on(r"Row (\d+): run", *WORK, Step(text="Released."))

        for title in ("FIRST-TITLE", "SECOND-TITLE"):
            asked_before = len(rig.model.turns())
            row = world.add(title, repo="api", labels=(f"model:{agent.model}", *["effort:low"] * bool(agent.effort_in)))
            sent = seat.launch_row(row)
            assert sent["clear"] == "confirmed"
            seat.pane.until(lambda row=row: world.row(row)["state"] == "in_review")
            assert git(repository.origin, "ls-tree", "--name-only", world.row(row)["head_commit"], "generated")
            seat.await_state("idle")

        turns = rig.model.turns()[asked_before:]
        assert all(turn.mentions(MARKER) for turn in turns)
        assert all(turn.mentions(SET) == (vendor in SETTINGS) for turn in turns)
        assert not any(turn.mentions("FIRST-TITLE") for turn in turns)
        assert rig.model.turns()[asked_before - 1].mentions("FIRST-TITLE")
        assert agent.requested_as in f"{turns[0].path} {turns[0].body.get('model')}"
        assert not agent.effort_in or turns[0].body[agent.effort_in]["effort"] == "low"
        assert world.sql("select distinct route, outcome from workboard.dispatches where outcome <> 'stopped'") == [
            {"route": "launch", "outcome": "started"}
        ]
        commands = tmux_log.read_text()
        assert commands.count("respawn-pane") == 2
        assert "send-keys" not in commands
        assert "paste-buffer" not in commands
