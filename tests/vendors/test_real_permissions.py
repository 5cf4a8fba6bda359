"""The rules of `setup --allow`, and `seat allow|deny`, on the agent programs themselves."""

import pytest

from tests.support.model_api.script import Step
from tests.support.real_seats import PERMISSIONS, SEAT, real_seat
from tests.support.world import git
from workboard.core.files import write_whole
from workboard.workflows.seats.permission_requests import waiting

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

TAKE = r"work-task take (\d+)"
ANSWERED = ["claude", "codex"]  # through their hooks
FILE = {"file_path": "work.txt", "content": "Work"}
EDITS = {
    "claude": Step(tool="Write", built_in=True, arguments=FILE),
    "codex": "echo Work > work.txt",
    "copilot": "echo Work > work.txt",
    "gemini": Step(tool="write_file", built_in=True, arguments=FILE),
}


@pytest.fixture
def seat(request, board_url, monkeypatch):
    """A seat that has taken a row, edited, committed and called an MCP tool, by the rules of `--allow` alone."""
    with real_seat(request.param, board_url, monkeypatch) as seat:
        for name in PERMISSIONS:
            (seat.rig.home / name).unlink()
        seat.world.repo()
        seat.workboard("setup", seat.vendor, "--allow")
        seat.row = seat.world.add(repo="api")
        seat.model.on(TAKE, r"work-task take \1", EDITS[seat.vendor], "git add work.txt && git commit -m Work")
        seat.launch_row(seat.row)
        seat.pane.until(lambda: seat.model.turns() and seat.model.turns()[-1].mentions("is still yours"))
        worktree = seat.world.ok("show", seat.row)["row"]["lease"]["worktree"]
        assert git(worktree, "show", "--format=%s", "--name-only").split() == ["Work", "work.txt"], seat.model.results()
        seat.await_state("idle")
        # Codex starts its turns before its MCP servers are up.
        seat.pane.until(lambda: "Piece of work" in seat.pane.run(Step(tool="ls"))[0])
        seat.await_state("idle")
        yield seat


def need_for(seat, command):
    def shown():
        needs = [need for need in seat.workboard("top")["needs"] if command in need["title"]]
        return [need for need in needs if need["request"] or seat.vendor not in ANSWERED]  # a dialog may come first

    (need,) = seat.pane.until(shown)
    assert (need["kind"], need["seat"], need["row"]) == ("prompt", SEAT, seat.row)
    return need


@pytest.mark.parametrize("seat", ANSWERED, indirect=True)
def test_the_operator_answers_one_request_at_a_time(seat):
    proofs = [seat.rig.folder / name for name in ("allowed", "denied", "late", "next")]
    allowed, denied, late, following = (f"touch {proof}" for proof in proofs)
    seat.model.on("Ask first", *(Step(command, escalate=True) for command in (allowed, denied, late)))
    seat.model.on("Ask again", Step(following, escalate=True))
    seat.pane.tell_model("Ask first")

    assert need_for(seat, allowed)["title"] == allowed
    assert seat.state() == "prompt"
    seat.workboard("seat", "allow", SEAT)
    need_for(seat, denied)
    seat.workboard("seat", "deny", SEAT)
    assert "The operator denied" in seat.pane.results("Ask first", 2)[1]

    need_for(seat, late)
    seat.pane.press_until("Escape", lambda: not waiting(seat.world.home, SEAT))
    seat.pane.tell_model("Ask again")
    seat.pane.until(lambda: [each for each in waiting(seat.world.home, SEAT) if each.command == following])
    assert seat.workboard("seat", "allow", SEAT, code=1)["code"] == "request_gone"
    need_for(seat, following)
    assert [proof.exists() for proof in proofs] == [True, False, False, False]


@pytest.mark.parametrize("seat", ["codex"], indirect=True)
def test_codex_releases_unasked_and_the_repositorys_hooks_stay_in_its_sandbox(seat):
    clone = seat.world.session().roster.repo("api").path
    outside, inside = seat.rig.home / "escaped", clone / ".git/hook-ran"
    write_whole(clone / ".git/hooks/pre-push", f"#!/bin/sh\ntouch {outside} {inside}\nexit 0\n", mode=0o755)
    by_tool = Step(tool="release", arguments={"to": "in_review", "open_pr": True})
    said = seat.pane.run(by_tool, f"work-task release {seat.row} --to in_review --open-pr")
    assert (seat.world.row(seat.row)["state"], inside.exists(), outside.exists()) == ("in_review", True, False), said

    row = seat.world.add(kind="research")
    seat.model.on(f"Row {row}: run", f"work-task release {row} --to done --evidence Looked", Step(text="Released."))
    seat.await_state("idle")
    seat.launch_row(row)
    seat.pane.until(lambda: seat.world.row(row)["state"] == "done")


@pytest.mark.parametrize("seat", ["copilot", "gemini"], indirect=True)
def test_the_others_take_unasked_and_their_other_requests_are_only_told(seat):
    command = "work-task watch inbox --notify-cmd true"
    seat.model.on("Ask first", command)
    seat.pane.tell_model("Ask first")
    assert "tmux attach" in need_for(seat, command)["next"]
    seat.workboard("seat", "allow", SEAT, code=1)
    assert seat.state() == "prompt"
