"""The gates that need no terminal: here no seat is running, so a dispatch that passes them all stops at `screen`."""

from pathlib import Path

import pytest

from tests.support.seats import outcomes
from tests.support.world import commit, git
from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import SeatState, TerminalReading, Waiver
from workboard.workflows.gates import registry
from workboard.workflows.gates.registry import ModelChoice, TerminalCase


def out_of_sync(floor, world):
    with (world.home / "roster.toml").open("a") as roster:
        roster.write('d = { vendor = "scripted" }\n')
    return world.add()


def held(floor, world):
    row = world.add()
    world.ok("take", row, seat="b")
    return row


def review_of_its_own_work(floor, world):
    world.repo(keys="review_rows = true")
    worktree = world.ok("take", world.add(repo="api"), seat="a")["lease"]["worktree"]
    commit(worktree)
    git(worktree, "push", "-u", "origin", "HEAD")
    world.ok("release", "--to", "in_review", seat="a")
    return world.sql("select id from workboard.board where kind = 'review'")[0]["id"]


def at_the_cap(floor, world):
    world.repo(keys="max_units = 1")
    world.ok("take", world.add(repo="api"), "--no-worktree", seat="b")
    return world.add(repo="api")


def without_quota_data(floor, world):
    world.configure('[vendors.paid]\ncommand = "true"', seats={"a": 'vendor = "paid"'})
    return world.add()


def short_of_memory(floor, world):
    floor.set_memory(percent_free=5)
    return world.add()


def holding_another(floor, world):
    world.ok("take", world.add(), seat="a")
    return world.add()


def with_uncommitted_work(floor, world):
    world.repo()
    lease = world.ok("take", world.add(repo="api"), "--for", "1m", seat="a")["lease"]
    (Path(lease["worktree"]) / "draft.txt").write_text("half done")
    world.pass_time(61)
    return world.add()


def with_work_that_cannot_be_saved(floor, world):
    row = with_uncommitted_work(floor, world)
    (world.folder / "api/clone/.git/info/attributes").write_text("draft.txt filter=broken\n")
    git(world.folder / "api/clone", "config", "filter.broken.required", "true")
    return row


def with_such_work_behind_a_clean_worktree(floor, world):
    row = with_work_that_cannot_be_saved(floor, world)
    world.ok("take", world.add(repo="api"), "--for", "1m", seat="a")
    world.pass_time(61)
    return row


REFUSALS = {
    "roster out of sync": ("roster", out_of_sync),
    "needs what the seat can't do": ("roster", lambda floor, world: world.add(labels=("needs:gpu",))),
    "root job": ("roster", lambda floor, world: world.add(kind="root")),
    "own review": ("roster", review_of_its_own_work),
    "not ready": ("row", lambda floor, world: world.add(ready=False)),
    "waiting": ("row", lambda floor, world: world.add(after=(world.add(),))),
    "held": ("row", held),
    "brief": ("brief", lambda floor, world: world.add(body="As discussed.")),
    "cap": ("capacity", at_the_cap),
    "quota": ("budget", without_quota_data),
    "memory": ("host", short_of_memory),
    "lease": ("seat-free", holding_another),
    "uncommitted": ("seat-free", with_work_that_cannot_be_saved),
    "uncommitted earlier": ("seat-free", with_such_work_behind_a_clean_worktree),
}


@pytest.mark.parametrize(("gate", "arrange"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_before_any_seat_names_its_gate_and_stops_the_whole_dispatch(floor, world, gate, arrange):
    row = arrange(floor, world)
    rehearsal = floor.dispatch(1, row, "c", "a", flags=["--dry-run"])
    assert rehearsal["code"] == gate
    assert (gate, "refuse") in [(each["gate"], each["verdict"]) for each in rehearsal["gates"]]

    answer = floor.dispatch(1, row, "c", "a")
    assert (answer["code"], answer["seats"]) == (gate, [])
    assert floor.log("outcome", "gate", "row_id") == [("refused", gate, row)]
    assert len(world.sql("select seq from workboard.events where kind = 'dispatch_refused'")) == 1


@pytest.mark.parametrize(("left", "code"), [(15, "budget"), (25, "screen")])
def test_two_dispatches_at_one_instant_count_each_other_against_the_budget(floor, world, monkeypatch, left, code):
    world.configure("[vendors.scripted]\nunmetered = false\nreserve_percent = 10\ntask_percent = 10")
    floor.run(0, "budget", "set", "scripted", left)
    record = DispatchLog.open

    def after_a_rival(log, *sends, **keys):
        record(log, [(world.add(), "b")], Waiver())
        return record(log, *sends, **keys)

    monkeypatch.setattr(DispatchLog, "open", after_a_rival)
    assert floor.dispatch(1, world.add(), "a")["code"] == code


def test_an_unknown_seat_or_row_is_bad_input_and_is_logged(floor, world):
    assert floor.dispatch(2, world.add(), "nobody")["code"] == "roster"
    assert floor.dispatch(2, 999, "a")["code"] == "row"
    assert floor.log("gate") == [("roster",), ("row",)]


def test_rows_and_seats_that_do_not_pair_up_are_bad_usage(floor, world):
    assert "can't be paired" in floor.dispatch(2, [world.add() for _ in range(3)], "a", "b")["message"]


def test_uncommitted_work_of_an_ended_lease_is_saved_and_does_not_hold_its_seat(floor, world):
    assert outcomes(floor.dispatch(1, with_uncommitted_work(floor, world), "a")) == {"a": ("stopped", "screen")}
    clone = world.folder / "api/clone"
    saved = git(clone, "for-each-ref", "--format=%(refname)", "refs/workboard/saved")
    assert git(clone, "show", f"{saved}:draft.txt") == "half done"


def test_a_person_has_no_terminal_to_send_to(floor, world):
    assert outcomes(floor.dispatch(1, world.add(), "operator")) == {"operator": ("stopped", "screen")}


def test_with_no_seat_to_choose_the_refusal_is_that_of_the_closest(floor, world):
    world.configure(seats=dict.fromkeys("bc", 'vendor = "human"'))
    assert floor.dispatch(1, holding_another(floor, world))["code"] == "seat-free"


def test_a_waiver_is_logged_with_its_reason(floor, world):
    row = short_of_memory(floor, world)
    answer = floor.dispatch(1, row, "a", flags=["--waive", "host", "--reason", "it is only cache"])
    assert outcomes(answer) == {"a": ("stopped", "screen")}
    assert floor.log("waived", "waiver") == [(["host"], "it is only cache")]
    assert world.sql("select data ->> 'gate' as gate from workboard.events where kind = 'gate_waived'") == [
        {"gate": "host"}
    ]


@pytest.mark.parametrize("gate", ["seat-free", "sender", "screen", "clear", "no-such-gate"])
def test_a_gate_that_protects_a_terminal_cannot_be_waived(world, gate):
    result = world.workboard("dispatch", 1, "--waive", gate, "--reason", "hurry", "--json")
    assert (result.code, result.json["code"]) == (2, "bad_waiver")


def test_a_waiver_needs_a_reason(world):
    assert world.workboard("dispatch", 1, "--waive", "budget", "--json").json["code"] == "needs_reason"


@pytest.mark.parametrize(
    ("wanted", "seen", "passes"),
    [
        ("opus", "Opus 5.6", True),
        ("opusplan", "Opus Plan", True),
        ("opusplan", "claude-sonnet-5-6", True),
        ("opusplan", "Haiku 5", False),
        ("default", "Opus 5.6", True),
        ("opus", "claude-opus-5-6", True),
        ("claude-opus-5-6", "Opus 5.6 (1M context)", True),
        ("gpt-6.3-astra", "GPT-6.3-Astra", True),
        ("opus", "Sonnet 5.6", False),
        ("claude-opus-5-5", "Opus 5.6", False),
        ("gpt-6.3", "gpt-6.3-mini", False),
        ("opus", None, False),
    ],
)
def test_a_model_is_known_by_any_of_its_spellings(wanted, seen, passes):
    terminal = TerminalCase(TerminalReading(SeatState.IDLE, "", model=seen), wanted=ModelChoice(model=wanted))
    assert (registry.EFFORT.refusal(terminal) is None) == passes


def test_the_handbooks_page_is_the_one_that_the_registry_generates():
    page = Path(__file__).parents[3] / "handbook" / "gates.md"
    assert page.read_text() == registry.handbook_page(), "its first line says how to generate it again"
