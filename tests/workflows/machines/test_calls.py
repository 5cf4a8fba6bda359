"""The JSON between two machines, with `seat serve` called in this process in place of SSH."""

import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from workboard.core.dispatches import SeatState
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.process import Finished
from workboard.core.settings import Settings
from workboard.workflows.machines import calls
from workboard.workflows.machines.calls import Failure, Operation
from workboard.workflows.seats import control


@dataclass(frozen=True)
class Parcel:
    seat: str
    state: SeatState
    paths: tuple[str, ...] = ()
    at: datetime | None = None


def echo(session, parcel):
    if parcel.state is SeatState.BUSY:
        raise RefusedError("busy", "it is busy", "Wait.")
    return parcel


ECHO = Operation("echo", Parcel, Parcel, echo, needs_board=False)


@pytest.fixture
def far(tmp_path):
    return Settings.from_env({"WORKBOARD_HOME": str(tmp_path / "far"), "WORKBOARD_TMUX_SOCKET": str(tmp_path / "tmux")})


def call(world, monkeypatch, answer, *orders):
    def run_workboard(host, words, *, stdin, timeout):
        return Finished(0, f"Welcome!\n{answer(stdin)}\n", "")

    world.configure('[hosts.far]\nssh = "far"', seats=dict.fromkeys("bc", 'vendor = "scripted", host = "far"'))
    monkeypatch.setattr(calls, "run_workboard", run_workboard)
    return calls.run_on_seats(world.session(), ECHO, orders)


def test_values_and_failures_come_back_as_they_were_under_the_released_keys(world, monkeypatch, far):
    def answer(sent):
        assert set(json.loads(sent)["request"]) >= {"errand", "roster", "url", "board", "tmux_socket"}
        return calls.serve(far, io.BytesIO(sent.encode()), [ECHO])

    parcel = Parcel("b", SeatState.IDLE, ("é", "not-utf8-\udcff"), datetime.now(UTC))
    answers = call(world, monkeypatch, answer, parcel, Parcel("c", SeatState.BUSY))
    assert answers == [parcel, Failure("busy", "it is busy", "Wait.", RefusedError.exit_code)]


@pytest.mark.parametrize("answers", ["", "[]", "[3]", "[{}]", '[{"result": {"seat": "b", "state": "asleep"}}]'])
def test_an_answer_that_cannot_be_read_is_a_failure_of_that_host(world, monkeypatch, answers):
    [failure] = call(world, monkeypatch, lambda _: f"workboard-answer:{answers}", Parcel("b", SeatState.IDLE))
    assert (failure.code, "host far" in failure.message) == ("host", True)


def test_a_request_as_the_first_release_sends_it_is_answered(far):
    request = {"errand": "status", "roster": '[seats]\nb = { vendor = "scripted" }', "url": None, "newer": 1}
    sent = json.dumps({"request": request, "orders": [{"seat": "b", "waived": []}]})
    [answer] = json.loads(
        calls.serve(far, io.BytesIO(sent.encode()), [control.STATUS]).removeprefix("workboard-answer:")
    )
    assert (answer["result"]["seat"], answer["result"]["state"]) == ("b", "absent")


@pytest.mark.parametrize(
    "sent",
    [b"", b"\xff", b"[]", b"[" * 100_000, b'{"request": {"errand": "echo", "roster": ""}, "orders": [{"seat": 1}]}'],
    ids=range(5),
)
def test_a_request_that_cannot_be_read_is_refused_and_changes_nothing(far, sent):
    with pytest.raises(InvalidError, match="can't read its request"):
        calls.serve(far, io.BytesIO(sent), [ECHO])
    assert not far.home.exists()
