import shutil

import pytest

from workboard.core.dispatches import SeatState, Send, SendOutcome, Survey, TerminalReading
from workboard.core.pressure import Level, Pressure
from workboard.workflows.dispatch import next as next_rows


@pytest.fixture
def screens(monkeypatch):
    """What each seat that was surveyed shows: idle, unless a test has said otherwise."""
    shown = {}

    def survey(session, seats, facts, **how):
        looks = {seat.name: TerminalReading(shown.setdefault(seat.name, SeatState.IDLE), "") for seat in seats}
        return {name: Survey(Pressure(Level.NORMAL, ""), look=look) for name, look in looks.items()}

    monkeypatch.setattr(next_rows, "survey", survey)
    return shown


def plan(world, **keys):
    report = next_rows.dispatch_next(world.session(), dry_run=True, **keys)
    return {send.row: send.seat for send in report.seats}, report


def others(world, *kept):
    return [name for name in world.session().roster.seats if name not in kept]


def test_free_rows_are_sent_to_the_idle_seats_most_urgent_first(floor, world):
    floor.launch("a")
    late, urgent = world.add(priority=3), world.add(priority=1)
    answer = floor.run(0, "dispatch", "--next")
    assert [(each["row"], each["seat"], each["outcome"]) for each in answer["seats"]] == [(urgent, "a", "started")]
    assert world.row(late)["state"] == "ready"


def test_only_the_seat_that_is_wanted_is_surveyed_unless_it_is_not_idle(world, screens):
    row = world.add()
    assert plan(world)[0] == {row: "a"}
    assert list(screens) == ["a"]
    screens["a"] = SeatState.PROMPT
    chosen, report = plan(world)
    assert chosen == {row: "b"}
    assert [(each.seat, each.gate) for each in report.held_back] == [("a", "screen")]


def test_a_coordinator_and_a_headless_seat_are_never_picked(world, screens):
    world.add_seats("boss", keys='vendor = "scripted", dispatch = false')
    world.add_seats("night", keys='vendor = "scripted", run = "true"')
    world.add()
    assert plan(world, skip_seats=others(world, "boss", "night"))[0] == {}


def test_rows_that_cannot_go_hold_up_no_other(world, screens):
    world.repo()
    no_clone = world.add(repo="api", priority=0)
    world.add(labels=("needs:gpu",), priority=0)
    good = world.add(priority=4)
    shutil.rmtree(world.session().roster.repo("api").path)
    chosen, report = plan(world, skip_seats=others(world, "a"))
    assert chosen == {good: "a"}
    assert [(each.row, each.faulty) for each in report.skipped] == [(no_clone, True)]


def test_rows_are_chosen_so_that_they_can_all_be_taken(world, screens):
    world.repo()
    first, _overlapping, apart = (world.add(repo="api", paths=(path,)) for path in ("src", "src/x.py", "docs"))
    assert list(plan(world)[0]) == [first, apart]


def test_a_row_whose_seat_is_stopped_goes_to_another(world, screens, monkeypatch):
    def send(session, log, readings, opened, waiver):
        outcome = {"a": SendOutcome.STOPPED}
        return tuple(
            log.close(dispatch, Send(seat.name, row, outcome.get(seat.name, SendOutcome.STARTED)))
            for dispatch, (row, seat) in opened.items()
        )

    monkeypatch.setattr(next_rows, "send_opened", send)
    world.add()
    report = next_rows.dispatch_next(world.session())
    assert [(each.seat, each.outcome) for each in report.seats] == [("a", "stopped"), ("b", "started")]


def test_a_row_whose_takes_fail_backs_off_at_no_cost_in_attempts_and_ends_as_a_need(world, screens):
    world.repo(keys='setup = "false"')
    broken, good = world.add(repo="api", priority=0), world.add()
    for _ in range(5):
        assert world.task("take", broken, seat="a").code != 0
    assert plan(world, skip_seats=others(world, "a"))[0] == {good: "a"}
    assert world.sql("select need, row_id from workboard.operator_queue") == [{"need": "attempts", "row_id": broken}]
    world.pass_time(3601)
    assert plan(world, skip_seats=others(world, "a"))[0] == {broken: "a"}


def fail_takes(world, row, seat):
    for _ in range(5):
        assert world.task("take", row, seat=seat).code != 0


def test_a_move_starts_the_count_of_failed_takes_afresh(world, screens):
    world.repo(keys='setup = "false"')
    row = world.add(repo="api")
    fail_takes(world, row, "a")
    world.ok("move", row, "ready")
    assert (list(plan(world)[0]), world.sql("select from workboard.operator_queue")) == ([row], [])


def test_takes_that_fail_on_one_machine_leave_the_row_to_the_others(world, screens):
    world.configure('[hosts.far]\nssh = "far.invalid"', seats={"far": 'vendor = "scripted", host = "far"'})
    world.repo(keys='setup = "false"')
    row = world.add(repo="api")
    fail_takes(world, row, "far")
    assert plan(world, skip_seats=others(world, "a"))[0] == {row: "a"}
    assert world.sql("select from workboard.operator_queue") == []
    fail_takes(world, row, "a")
    assert world.sql("select need from workboard.operator_queue") == [{"need": "attempts"}]


def test_a_row_goes_back_to_the_seat_that_has_its_files_though_a_more_urgent_one_picks_first(world, screens):
    world.add_seats("b", keys='vendor = "scripted", can = ["gpu"]')
    begun, urgent = world.add(), world.add(priority=0)
    world.ok("take", begun, seat="a")
    world.pass_time(86_400)
    assert plan(world, skip_seats=others(world, "a", "b"))[0] == {urgent: "b", begun: "a"}


def test_a_paused_repository_is_left_out(world, screens):
    world.repo()
    _paused, loose = world.add(repo="api"), world.add()
    world.sql("insert into workboard_private.pauses values ('api', null, now()) returning repo")
    assert list(plan(world)[0]) == [loose]


def test_takes_that_go_on_failing_on_one_machine_are_a_need_unless_another_is_only_busy(world, screens):
    world.configure('[hosts.far]\nssh = "far.invalid"', seats={"far": 'vendor = "scripted", host = "far"'})
    world.repo(keys='setup = "false"')
    row = world.add(repo="api")
    fail_takes(world, row, "far"), fail_takes(world, row, "far")
    assert world.sql("select need from workboard.operator_queue") == [{"need": "attempts"}]
    world.ok("take", world.add(), seat="a")
    assert world.sql("select from workboard.operator_queue") == []
