from datetime import UTC, datetime, timedelta

import pytest

from workboard.core.budget import Account, Budgets, Evidence, Reading, judge
from workboard.core.quota import Sample, Window
from workboard.core.roster.model import Seat
from workboard.core.roster.vendor import Meter

NOW = datetime(2030, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
CODEX = Meter(usage_format="codex")
COMMAND = Meter(usage_command="true")


def window(left, minutes=300, resets_in=2):
    return Window(minutes, 100 - left, NOW + resets_in * HOUR)


def sample(*windows, age=0.1):
    return Sample(NOW - age * HOUR, windows, "")


def reading(*windows, age=0.1):
    return Reading("logs", NOW, sample(*windows, age=age))


def by_hand(left, age, lasts):
    return Reading("set by hand", NOW, sample(Window(None, 100 - left), age=age), None, NOW + (lasts - age) * HOUR)


def budget(*readings, meter=CODEX, worked=None, **evidence):
    worked_at = None if worked is None else NOW - worked * HOUR
    return judge(Account("codex"), meter, Evidence(readings, worked_at=worked_at, **evidence), NOW)


@pytest.mark.parametrize(
    ("left", "on_its_way", "state", "room"),
    [(14.9, 0, "low", 0), (15, 0, "ok", 1), (21, 0, "ok", 4), (21, 3, "ok", 1), (21, 4, "low", 0)],
)
def test_work_on_its_way_counts_against_the_reserve(left, on_its_way, state, room):
    found = budget(reading(window(left)), on_its_way=on_its_way)
    assert (found.state, found.room, found.left_percent) == (state, room, left)


def test_the_tightest_window_decides_and_its_reset_is_the_advice():
    found = budget(reading(window(90), window(5, 10080, resets_in=50)))
    assert (found.state, found.left_percent) == ("low", 5)
    assert "2d2h" in found.hint


def test_an_empty_quota_is_low_even_with_no_reserve():
    assert budget(reading(window(0)), meter=Meter(usage_format="codex", reserve_percent=0)).room == 0


def test_the_newest_data_wins_whichever_machine_read_last():
    assert budget(reading(window(22), age=0.1), reading(window(91), age=0.5)).left_percent == 22


def test_a_window_that_has_reset_no_longer_holds_the_gate_shut():
    found = budget(reading(window(0, resets_in=-0.05), window(60, 10080, resets_in=50)))
    assert (found.state, found.left_percent, found.windows[0].left_percent) == ("ok", 60, None)


@pytest.mark.parametrize(
    ("readings", "worked", "state"),
    [
        ([], None, "unknown"),
        ([reading(window(60, 10080, resets_in=50), age=9)], 9, "stale"),
        ([reading(window(0, resets_in=-0.05))], 0.1, "stale"),
        ([reading(window(0, resets_in=-1), age=3)], 2, "stale"),
        ([reading(Window(300, 100), age=6)], None, "stale"),
        ([reading(window(91, 10080, resets_in=50), age=84)], 7, "stale"),
    ],
    ids=["new", "idle overnight", "just reset", "reset since a failed try", "reset by its length", "idle again"],
)
def test_one_seat_may_go_first_to_bring_a_reading(readings, worked, state):
    found = budget(*readings, worked=worked)
    assert (found.state, found.room) == (state, 1)


@pytest.mark.parametrize("readings", [[], [reading(window(91, 10080, resets_in=50), age=84)]])
def test_nobody_goes_once_work_has_failed_to_move_the_meter(readings):
    found = budget(*readings, worked=0.5)
    assert found.room == 0
    assert "source may have moved" in found.reason
    assert "usage_dir" in found.hint


def test_a_meter_that_misses_work_is_doubted_before_it_is_stale():
    found = budget(reading(window(91), age=0.9), worked=0.5)
    assert found.state == "ok"
    assert "source may have moved" in found.reason


def test_old_data_under_the_reserve_lets_nobody_go_before_the_reset():
    found = budget(reading(window(5, 10080, resets_in=50), age=9))
    assert (found.state, found.room) == ("stale", 0)


@pytest.mark.parametrize("meter", [COMMAND, Meter()])
def test_nobody_goes_first_where_work_would_bring_no_reading(meter):
    assert budget(meter=meter).room == budget(reading(window(90), age=2), meter=meter).room == 0


def test_a_figure_set_by_hand_holds_until_it_expires_or_newer_data_comes():
    assert budget(by_hand(50, age=3, lasts=4), meter=Meter()).state == "ok"
    assert budget(by_hand(50, age=3, lasts=2), meter=Meter()).state == "stale"
    assert budget(by_hand(50, age=3, lasts=4), reading(window(9))).left_percent == 9
    assert budget(by_hand(50, age=0.2, lasts=0.1), reading(window(9), age=0.5)).left_percent == 9


def test_the_burn_rate_is_that_of_the_last_hour_of_this_window():
    history = [sample(window(1, resets_in=-3), age=4), sample(window(90), age=2), sample(window(70), age=0.5)]
    (outlook,) = budget(reading(window(50), age=0), history=history).windows
    assert (outlook.burn_percent_per_hour, outlook.runs_out_at) == (40, NOW + 1.25 * HOUR)


def test_one_sample_gives_the_rate_since_the_window_opened_and_a_reset_may_come_first():
    (outlook,) = budget(reading(window(70), age=0)).windows
    assert (outlook.burn_percent_per_hour, outlook.runs_out_at) == (10, None)


def test_a_group_is_refused_whole_when_it_is_larger_than_the_room():
    budgets = Budgets(NOW, (budget(reading(window(17))),))
    seats = [Seat(f"codex-{n}", "codex") for n in range(3)]
    assert budgets.refusal([*seats[:2], Seat("me", "human")]) is None
    assert "room for 2 of these 3" in budgets.refusal(seats).message
