import json
import shlex

import pytest

from tests.support.usage import WEEK, ago, ahead, codex_event, codex_window, status_line, write_rollout
from workboard.core.errors import RefusedError
from workboard.vendors.claude import status_line as claude
from workboard.workflows.gates.readings import admit_run
from workboard.workflows.limits import budget, meters
from workboard.workflows.work.session import Session

CODEX = 'vendor = "codex"'


@pytest.fixture
def logs(world):
    world.configure('[vendors.codex]\nusage_dir = "logs"\n', seats={"x": CODEX, "y": CODEX})
    return world.home / "logs"


def shown(world, vendor="codex", account="default"):
    result = world.workboard("budget", "--json")
    assert result.code == 0, result
    return next(each for each in result.json["vendors"] if (each["vendor"], each["account"]) == (vendor, account))


def gate(world, seat):
    """Why the seat may not start, or None."""
    session = world.session()
    try:
        admit_run(session, session.roster.seat(seat), budget.read_here(session, session.roster.seat(seat)))
    except RefusedError as refusal:
        return refusal.message
    return None


def test_each_window_is_shown_with_its_reset_burn_and_age(world, logs):
    resets_at = ahead(hours=3, seconds=30)
    write_rollout(
        logs,
        codex_event(ago(minutes=35), codex_window(20, resets_at=resets_at), codex_window(60, WEEK)),
        codex_event(ago(minutes=5), codex_window(40, resets_at=resets_at), codex_window(61, WEEK)),
    )
    codex = shown(world)
    assert (codex["state"], codex["left_percent"]) == ("ok", 39)
    assert [(each["name"], each["burn_percent_per_hour"]) for each in codex["windows"]] == [("5h", 40), ("7d", 2)]
    assert codex["windows"][0]["runs_out_at"] < codex["windows"][0]["resets_at"]
    assert world.workboard("budget").out.splitlines()[1].split()[:4] == ["codex", "ok", "5h", "60%"]
    view = world.sql("select window_minutes, left_percent from workboard.budgets order by 1")
    assert [tuple(line.values()) for line in view] == [(300, 60), (WEEK, 39)]


def test_a_window_with_no_reset_time_has_reset_after_its_length_in_the_view_as_in_the_gate(world, logs):
    write_rollout(logs, codex_event(ago(hours=6), {"used_percent": 99, "window_minutes": 300}))
    assert shown(world)["left_percent"] is None
    assert world.sql("select left_percent from workboard.budgets") == [{"left_percent": None}]


def test_reading_again_makes_the_data_no_younger(world, logs):
    write_rollout(logs, codex_event(ago(minutes=5), codex_window(9, WEEK)))
    first = shown(world)
    world.pass_time(7200)
    second = shown(world)
    assert (first["state"], second["state"], second["data_at"]) == ("ok", "stale", first["data_at"])
    assert second["read_at"] > first["read_at"]


def test_a_clock_that_runs_ahead_cant_date_data_later_than_the_board_saw_it(world, logs):
    world.pass_time(-7200)
    write_rollout(logs, codex_event(ago(minutes=1), codex_window(9, WEEK)))
    shown(world)
    world.pass_time(7200)
    assert shown(world)["state"] == "stale"


def test_a_reading_does_not_wait_for_the_head_lock(world, logs):
    write_rollout(logs, codex_event(ago(minutes=1), codex_window(9)))
    with world.connection.transaction():
        world.sql("select from workboard_private.head for update")
        assert shown(world)["left_percent"] == 91


def test_one_account_has_one_budget_across_machines(world, logs):
    write_rollout(logs, codex_event(ago(minutes=30), codex_window(9)))
    other = world.folder / "other"
    write_rollout(other / "logs", codex_event(ago(minutes=1), codex_window(95)))
    (other / "roster.toml").write_text((world.home / "roster.toml").read_text())
    with Session(world.session().settings._replace(home=other, roster_path=other / "roster.toml")) as there:
        meters.publish(there, [there.roster.seat("y")])
    assert "5% left, under the reserve of 15%" in gate(world, "x")


def test_two_accounts_on_one_machine_need_a_folder_each(world, logs):
    write_rollout(logs, codex_event(ago(minutes=1), codex_window(9)))
    write_rollout(world.home / "work", codex_event(ago(minutes=1), codex_window(95)))
    world.configure(seats={"y": f'{CODEX}, account = "work"'})
    assert "set account_dirs" in shown(world, account="work")["reason"]
    world.configure('[vendors.codex.account_dirs]\nwork = "work"\n')
    assert (shown(world)["left_percent"], shown(world, account="work")["left_percent"]) == (91, 5)


def test_a_live_lease_counts_as_work_on_its_way_until_it_is_released(world, logs):
    write_rollout(logs, codex_event(ago(seconds=1), codex_window(84)))
    world.ok("take", world.add(), seat="x")
    assert "1 on the way" in gate(world, "y")
    world.ok("release", "--to", "ready", seat="x")
    assert gate(world, "y") is None


def test_a_new_fleet_lets_one_seat_go_first_and_its_reading_lets_in_the_rest(world, logs):
    assert (shown(world)["state"], gate(world, "x")) == ("unknown", None)
    world.ok("take", world.add(), seat="x")
    assert str(logs) in gate(world, "y")
    write_rollout(logs, codex_event(ago(seconds=0), codex_window(9)))
    assert gate(world, "y") is None


def test_a_status_line_counts_for_its_seats_account_alone(world):
    world.configure(seats={"x": 'vendor = "claude"', "y": 'vendor = "claude", account = "work"'})
    claude.record(world.home, "", status_line(42))
    claude.record(world.home, "y", status_line(95, session="two"))
    assert (shown(world, "claude")["left_percent"], shown(world, "claude", "work")["state"]) == (58, "low")


def test_a_command_that_starts_to_fail_is_unknown_and_not_its_last_figure(world):
    answer = world.folder / "answer"
    answer.write_text(json.dumps({"data_at": ago(minutes=1).isoformat(), "left_percent": 40}))
    command = json.dumps(f"cat {shlex.quote(str(answer))}")
    world.configure(f"[vendors.gemini]\nusage_command = {command}\n", seats={"g": 'vendor = "gemini"'})
    assert (shown(world, "gemini")["left_percent"], gate(world, "g")) == (40, None)
    answer.unlink()
    assert "usage_command failed" in gate(world, "g")
    assert shown(world, "gemini")["left_percent"] is None


def test_a_vendor_without_a_meter_is_refused_except_while_a_figure_set_by_hand_lasts(world):
    world.configure(seats={"g": 'vendor = "gemini"'})
    assert "quota unknown" in gate(world, "g")
    assert world.workboard("budget", "set", "gemini", 60, "--for", "3h", "--as", "operator").code == 0
    world.pass_time(2 * 3600)
    assert gate(world, "g") is None
    world.pass_time(3600)
    assert "expired" in gate(world, "g")
    assert world.sql("select seat from workboard.events where kind = 'budget_set'") == [{"seat": "operator"}]


@pytest.mark.parametrize(
    "words",
    ["codex 101", "codex nan", "codex 50 --for 8d", "codex 50 --account other", "nobody 50", "scripted 50"],
)
def test_a_figure_that_makes_no_sense_is_not_set(world, logs, words):
    assert world.workboard("budget", "set", *words.split()).code == 2
    assert world.sql("select * from workboard.budgets") == []


def test_an_unmetered_vendor_passes_and_claims_no_figure(world):
    scripted = shown(world, "scripted")
    assert (scripted["state"], scripted["left_percent"], gate(world, "a")) == ("ok", None, None)


def test_a_runner_without_a_board_is_gated_by_its_own_machines_meter(world, logs):
    write_rollout(logs, codex_event(ago(minutes=1), codex_window(84)))
    with Session(world.session().settings._replace(url=None)) as alone:
        seat = alone.roster.seat("x")
        admit_run(alone, seat, budget.read_alone(alone, seat, on_its_way=0, worked_at=None))
        with pytest.raises(RefusedError, match="1 on the way"):
            admit_run(alone, seat, budget.read_alone(alone, seat, on_its_way=1, worked_at=None))
