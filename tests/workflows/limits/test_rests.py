from datetime import timedelta

import pytest

from workboard.board.dispatches import DispatchLog
from workboard.core.budget import Account, Evidence, Reading, judge
from workboard.core.quota import Sample, Window
from workboard.core.rests import Limit, LimitKind
from workboard.core.roster.vendor import Meter
from workboard.workflows.limits import budget, rests


def hit(world, seat="a", resets_in=None, occurrence=""):
    session = world.session()
    resets_at = resets_in and budget.read(session).now + timedelta(seconds=resets_in)
    rests.rest(session, seat, Limit(LimitKind.USAGE, "Usage limit reached", resets_at, occurrence))


def rest_left(world):
    budgets = budget.read(world.session())
    rest = budgets.of(world.session().roster.seat("a")).rest
    return rest and (rest.until - budgets.now).total_seconds()


def needs(world):
    return [each["need"] for each in world.sql("select need from workboard.operator_queue")]


def failures(world, row):
    return DispatchLog(world.session().board).facts([row]).rows[row].failed_attempts


def test_an_unmetered_account_rests_until_its_reset_for_all_its_seats(world):
    hit(world, resets_in=3600)
    [shown] = [each for each in world.workboard("budget", "--json").json["vendors"] if each["vendor"] == "scripted"]
    assert (shown["state"], shown["room"]) == ("resting", 0)
    assert "resting" in world.workboard("top").out
    assert world.workboard("dispatch", world.add(), "--to", "b", "--json").json["code"] == "budget"
    world.pass_time(3601)
    assert rest_left(world) is None


def test_with_no_reset_the_rest_doubles_until_it_is_a_need_that_a_person_can_end(world):
    lengths = []
    for _ in range(5):
        assert needs(world) == []
        hit(world)
        hit(world, "b")
        lengths.append(rest_left(world))
        world.pass_time(lengths[-1] + 5)
    assert lengths == pytest.approx([60, 120, 240, 480, 960], abs=30)
    assert needs(world) == ["limited"]
    assert world.workboard("budget", "resume", "scripted", "--json").json["was_resting"]
    assert needs(world) == []


def test_a_finished_row_starts_the_back_off_afresh(world):
    for _ in range(3):
        hit(world)
        world.pass_time(rest_left(world) + 1)
    world.ok("take", world.add(), seat="b")
    world.ok("release", "--to", "done", "--evidence", "ran `pytest`: 3 passed", seat="b")
    hit(world)
    assert rest_left(world) <= 60


def test_a_limit_that_is_still_on_the_screen_begins_no_second_rest(world):
    hit(world, occurrence="one")
    world.pass_time(61)
    hit(world, occurrence="one")
    assert rest_left(world) is None
    hit(world, occurrence="another")
    assert rest_left(world) > 60


@pytest.mark.parametrize(("cause", "spent"), [("limit", 0), ("question", 0), ("outage", 0), ("nothing", 1)])
def test_a_lease_that_runs_out_spends_an_attempt_only_without_an_excuse(world, cause, spent):
    if cause == "outage":
        world.go_back_before_postgres_started()
    row = world.add()
    world.ok("take", row, seat="a")
    if cause == "limit":
        hit(world, resets_in=3600)
    elif cause == "question":
        world.ok("ask", "Which port?", seat="a")
    world.pass_time(86_400)
    assert failures(world, row) == spent
    world.add()  # any write closes the lease
    assert failures(world, row) == spent


@pytest.mark.parametrize(
    ("days", "used", "keys", "hours"),
    [(7, 34, {}, None), (7, 54, {}, 39.2), (7, 54, {"pace": False}, None), (1, 80, {}, None)],
)
def test_a_long_window_is_paced_while_it_is_over_twenty_points_ahead_of_an_even_spend(world, days, used, keys, hours):
    now = budget.read(world.session()).now
    window = Window(days * 1440, used, now + timedelta(days=days) * 5 / 6)
    reading = Reading("meter", now, Sample(now, (window,), ""))
    pace = judge(Account("x"), Meter(**keys), Evidence([reading]), now).pace
    assert (pace and round((pace.until - now) / timedelta(hours=1), 1)) == hours
