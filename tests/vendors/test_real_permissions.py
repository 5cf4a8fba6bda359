"""The rules of `setup --allow`, and `seat allow|deny`, on the agent programs themselves."""

import pytest

from tests.support.model_api.script import Step
from tests.support.real_seats import PERMISSIONS, SEAT, real_seat
from workboard.workflows.seats.permission_requests import waiting

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


@pytest.fixture
def seat(request, board_url, monkeypatch):
    """A seat that holds a row, with no permissions but those of `--allow`."""
    with real_seat(request.param, board_url, monkeypatch) as seat:
        for name in PERMISSIONS:
            (seat.rig.home / name).unlink()
        seat.world.repo()
        seat.workboard("setup", seat.vendor, "--allow")
        seat.launch()
        seat.row = seat.world.add(repo="api")
        (taken,) = seat.pane.run(f"work-task take {seat.row}")
        assert seat.world.row(seat.row)["holder"] == SEAT, taken
        seat.pane.until(lambda: seat.model.turns()[-1].mentions("is still yours"))
        seat.await_state("idle")
        yield seat


def need_for(seat, command):
    def shown():
        return [need for need in seat.workboard("top")["needs"] if command in need["title"]]

    (need,) = seat.pane.until(shown)
    assert (need["kind"], need["seat"], need["row"]) == ("prompt", SEAT, seat.row)
    return need


@pytest.mark.parametrize("seat", ["claude", "codex"], indirect=True)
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
    seat.pane.until(lambda: not waiting(seat.world.home, SEAT) or seat.pane.press("Escape"))
    seat.pane.tell_model("Ask again")
    seat.pane.until(lambda: [each for each in waiting(seat.world.home, SEAT) if each.command == following])
    assert seat.workboard("seat", "allow", SEAT, code=1)["code"] == "request_gone"
    need_for(seat, following)
    assert [proof.exists() for proof in proofs] == [True, False, False, False]


@pytest.mark.parametrize("seat", ["gemini"], indirect=True)
def test_gemini_takes_unasked_and_its_other_requests_are_only_told(seat):
    command = "work-task watch inbox --notify-cmd true"
    seat.model.on("Ask first", command)
    seat.pane.tell_model("Ask first")
    assert "tmux attach" in need_for(seat, command)["next"]
    seat.workboard("seat", "allow", SEAT, code=1)
    assert seat.state() == "prompt"
