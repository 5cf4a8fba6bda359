"""The agent programs themselves, launched by workboard and given their rows by keys."""

from pathlib import Path

import pytest

from tests.support.model_api.script import DONE, Step
from tests.support.real_seats import SEAT, real_seat
from tests.support.world import git
from workboard.workflows.seats import hook_log
from workboard.workflows.seats.delivery import line_for
from workboard.workflows.work import lease_notes

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

TAKE = r"work-task take (\d+)"
KEYS = {
    "claude": ', model = "opus", effort = "high"',
    "codex": ', model = "gpt-6.3-astra", effort = "high"',
    "copilot": ', model = "gpt-4.1", effort = "high"',
    "gemini": ', model = "gemini-3.8-flash"',
}


@pytest.fixture(params=KEYS)
def seat(request, board_url, monkeypatch):
    with real_seat(request.param, board_url, monkeypatch, KEYS[request.param], by_keys=True) as seat:
        seat.world.repo()
        seat.launch()
        yield seat


def dispatch(seat, row, code=0):
    return seat.dispatch(row, code=code)["seats"][0]


def test_a_dispatched_agent_forgets_takes_works_and_then_releases(seat):
    seat.pane.run("echo EARLIER-WORD")
    assert seat.model.turns()[-1].mentions("EARLIER-WORD")
    seat.await_state("idle")
    asked_before = len(seat.model.turns())

    row = seat.world.add(repo="api")
    seat.model.on(TAKE, r"work-task take \1")
    sent = dispatch(seat, row)
    assert (sent["outcome"], sent["clear"]) == ("started", "confirmed")
    (taken,) = seat.pane.results(TAKE, 1)
    assert seat.world.row(row)["holder"] == SEAT, taken
    worktree = Path(seat.world.ok("show", row)["row"]["lease"]["worktree"])
    assert str(worktree) in taken
    for turn in seat.model.turns()[asked_before:]:
        assert not turn.mentions("EARLIER-WORD")
        assert turn.mentions("a seat on a shared work board")  # the seat instructions
        assert turn.mentions("You hold no lease")  # the start hook's primer
    assert hook_log.read(seat.world.home, SEAT).received(line_for(row))

    seat.pane.until(lambda: seat.model.turns()[-1].mentions(f"row {row} is still yours"))  # it ended its turn early
    seat.await_state("idle")
    commit = f"git -C {worktree} commit --allow-empty -m Work"
    release = f"work-task release {row} --to blocked --reason 'needs a ruling'"
    refused, committed = seat.pane.run(f"{commit} && {release}", commit)
    assert "a command of its own" in refused
    assert git(worktree, "log", "--format=%s", "origin/main..") == "Work", committed
    assert seat.world.row(row)["holder"] == SEAT

    seat.await_state("idle")
    (released,) = seat.pane.run(release)
    assert (seat.world.row(row)["state"], seat.world.row(row)["holder"]) == ("blocked", None), released


@pytest.mark.parametrize(("vendor", "model"), [("opencode", "mock/one"), ("grok", "grok-code-fast-1")])
def test_an_agent_without_hooks_is_cleared_and_takes_its_row(board_url, monkeypatch, vendor, model):
    with real_seat(vendor, board_url, monkeypatch, f', model = "{model}"', by_keys=True) as seat:
        seat.launch()
        seat.pane.tell_model("EARLIER-WORD")
        seat.pane.until(lambda: DONE in seat.pane.screen())
        seat.await_state("idle")
        asked_before = len(seat.model.turns())

        row = seat.world.add(kind="research")
        seat.model.on(TAKE, r"work-task take \1")
        sent = dispatch(seat, row)
        assert (sent["outcome"], sent["clear"]) == ("started", "confirmed")
        if vendor == "grok":
            seat.await_state("prompt")
            seat.pane.press("Enter")
        seat.pane.until(lambda: seat.world.row(row)["holder"] == SEAT)
        assert not any(turn.mentions("EARLIER-WORD") for turn in seat.model.turns()[asked_before:])


def test_a_dispatch_at_a_permission_prompt_leaves_it_unanswered(seat):
    proof = seat.rig.folder / "approved"
    seat.model.on("Ask first", Step(f"touch {proof}", escalate=True))
    seat.pane.tell_model("Ask first")
    seat.await_state("prompt")

    sent = dispatch(seat, seat.world.add(kind="research"), code=1)
    assert (sent["outcome"], sent["gate"]) == ("stopped", "screen")
    seat.await_state("prompt")
    assert not proof.exists()
    assert "/clear" not in seat.pane.screen()

    # The prompt was live all along. Codex shows no dialog while the hook waits.
    if seat.vendor == "codex":
        seat.workboard("top")
        seat.workboard("seat", "allow", seat.name)
        seat.pane.until(proof.exists)
    else:
        seat.pane.choose("(Yes|Allow once)", until=proof.exists)


@pytest.mark.parametrize("seat", ["claude"], indirect=True)
def test_a_background_shell_that_would_outlive_the_clear_stops_a_dispatch(seat):
    seat.pane.run(Step("sleep 600", background=True))
    seat.pane.until(lambda: hook_log.read(seat.world.home, SEAT).background)
    sent = dispatch(seat, seat.world.add(kind="research"), code=1)
    assert (sent["outcome"], sent["gate"]) == ("stopped", "screen")


def test_two_agents_under_one_seat_name_cannot_release_each_others_lease(seat):
    launched, by_hand = seat.pane, seat.start_by_hand()
    for holder, other in ((launched, by_hand), (by_hand, launched)):
        row = seat.world.add(kind="research")
        release = f"work-task release {row} --to ready"
        holder.run(f"work-task take {row}")
        assert "another process in seat" in other.run(release)[0]
        assert seat.world.row(row)["holder"] == SEAT
        (released,) = holder.run(release)
        assert seat.world.row(row)["holder"] is None, released


def test_the_hook_renews_the_lease_and_the_model_hears_of_its_loss(seat):
    row = seat.world.add(kind="research")
    (taken,) = seat.pane.run(f"work-task take {row} --for 1h")
    assert seat.world.row(row)["holder"] == SEAT, taken
    seat.await_state("idle")
    (note,) = lease_notes.read(seat.world.home, SEAT)  # written from inside the sandbox, where there is one
    seat.world.pass_time(40 * 60)

    def after_a_command(condition):
        """A hook gives up on a board that is slow, and tries again at a later command."""
        lease_notes.make_due(seat.world.home, SEAT, note.fence)
        seat.pane.run("echo still working")
        seat.await_state("idle")
        return condition()

    seat.pane.until(
        lambda: after_a_command(lambda: seat.world.sql("select from workboard.events where kind = 'extended'"))
    )
    seat.world.pass_time(40 * 60)
    assert seat.world.row(row)["holder"] == SEAT

    seat.world.ok("release", row, "--to", "ready", "--force", "--reason", "given to a sibling")
    seat.pane.run("echo unaware")
    seat.await_state("idle")

    def has_heard():
        return seat.model.turns()[-1].mentions("given to a sibling")

    seat.pane.until(lambda: has_heard() or after_a_command(has_heard))
