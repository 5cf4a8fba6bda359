"""The pure part: what is decided, when it is due, and how tries are counted."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from workboard.board.autopilot import Activity, AutopilotRecords, Pause, Retry
from workboard.core.dispatches import SeatState
from workboard.core.roster.load import parse_roster
from workboard.core.waits import Actor, Reason, Wait
from workboard.workflows.autopilot.actions import BOARD, IDLE_FLEET, Action, ActionKind, Cadence, Effect, Subject, Task
from workboard.workflows.autopilot.decide import PresentState, decide
from workboard.workflows.autopilot.retries import Retries
from workboard.workflows.autopilot.schedule import Schedule

NOW = datetime(2030, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
ROSTER = parse_roster(
    """
    [notify]
    command = "true"
    [hosts.far]
    ssh = "far"
    [repos.api]
    path = "api"
    auto_merge = true
    auto_deploy = true
    deploy = "true"
    [repos.web]
    path = "web"
    [seats]
    operator = { vendor = "human" }
    a = { vendor = "scripted" }
    b = { vendor = "scripted", host = "far" }
    boss = { vendor = "scripted", dispatch = false }
    night = { vendor = "scripted", run = "true" }
    """,
    Path("/roster.toml"),
)
IDLE = dict.fromkeys(("a", "b", "boss", "night"), SeatState.IDLE)
QUIET = Activity()
ROUTINE = ("read", "keep_runners", "notify", "cleanup")


def wait(reason, row=1, **fields):
    return Wait(row, Reason(reason), Actor.AUTOPILOT, fields.pop("since", NOW - HOUR), "why", **fields)


def retry(action, subject, count=5, effect="failed", **fields):
    times = {"last_at": NOW - HOUR, "next_at": NOW - HOUR}
    return Retry(action, subject.name, count, effect, row=subject.row, seat=subject.seat, **times | fields)


def decided(*waits, retries=(), paused=(), activity=QUIET, terminals=IDLE, **more):
    records = AutopilotRecords(NOW, None, tuple(Pause(repo, None, NOW) for repo in paused), tuple(retries))
    return decide(PresentState(ROSTER, records, activity, waits, terminals, **more))


def kinds(decision):
    return [task.kind for task in decision.tasks if task.kind not in ROUTINE]


def task_of(decision, kind):
    (task,) = (task for task in decision.tasks if task.kind == kind)
    return task


@pytest.mark.parametrize(
    ("reason", "until", "expected"),
    [
        ("idle", None, ["remind"]),
        ("answered", None, ["wake"]),
        ("dead", None, ["restart"]),
        ("silent", None, ["restart"]),
        ("limited", None, ["resume"]),
        ("limited", NOW + HOUR, ["hand_over"]),
        ("limited", NOW + timedelta(seconds=30), []),
    ],
)
def test_each_wait_of_a_holder_has_its_remedy_but_not_in_a_coordinator_or_an_unread_seat(reason, until, expected):
    assert kinds(decided(wait(reason, seat="a", until=until))) == expected
    assert kinds(decided(wait(reason, seat="boss", until=until))) == []
    assert kinds(decided(wait(reason, seat="a", until=until), terminals={})) == []


def test_nothing_is_done_about_a_prompt_but_to_keep_the_lease():
    at_prompt = IDLE | {"a": SeatState.PROMPT}
    assert kinds(decided(wait("prompt", seat="a"), terminals=at_prompt)) == [ActionKind.KEEP_LEASE]


def test_an_answer_is_given_time_to_wake_its_seat_by_itself():
    assert kinds(decided(wait("answered", seat="a", since=NOW))) == []


def test_a_pause_stops_launches_merges_and_deploys_and_not_the_care_of_what_runs():
    waits = wait("approved", 1, repo="api", head="h"), wait("idle", 2, seat="b"), wait("to_return", 3, repo="api")
    state = {"activity": Activity(finished={"api": 1}), "terminals": IDLE | {"a": SeatState.ABSENT}}
    assert kinds(decided(*waits, **state)) == ["remind", "launch", "reconcile", "merge", "deploy"]
    assert kinds(decided(*waits, **state, paused=["api"])) == ["remind", "launch", "reconcile"]
    assert kinds(decided(*waits, **state, paused=[None])) == ["remind", "reconcile"]


def test_a_repository_that_has_not_opted_in_is_neither_merged_nor_deployed():
    assert kinds(decided(wait("approved", repo="web", head="h"), activity=Activity(finished={"web": 1}))) == []


def test_a_deploy_waits_for_its_own_lane_only():
    finished = Activity(finished={"api": 1})
    assert kinds(decided(activity=finished, busy_slots=frozenset({"merge repository api"}))) == []
    assert kinds(decided(activity=finished, busy_slots=frozenset({"merge repository web"}))) == ["deploy"]


def test_a_seat_that_holds_a_row_is_not_launched_over():
    assert kinds(decided(terminals={"a": SeatState.EXITED}, activity=Activity(holders=frozenset("a")))) == []


def test_a_dispatch_leaves_out_slow_hosts_busy_seats_and_those_that_keep_failing():
    def skipped(**state):
        return task_of(decided(wait("free"), **state), "dispatch").seats

    assert skipped() == ()
    assert skipped(slow_hosts=frozenset({"far"})) == ("b",)
    assert skipped(busy_slots=frozenset({"seat a"})) == ("a",)
    assert skipped(retries=[retry("dispatch", Subject.of_seat("a"))]) == ("a",)
    assert skipped(retries=[retry("dispatch", Subject.of_seat("a"), seat_worked=True)]) == ()


def test_a_row_that_no_seat_can_be_sent_is_a_need_until_it_is_edited():
    faulty = retry("dispatch", Subject.of_row(1), effect="hopeless")
    decision = decided(wait("free"), retries=[faulty])
    assert (kinds(decision), [alert.row for alert in decision.alerts]) == ([], [1])
    decision = decided(wait("free"), retries=[replace(faulty, row_changed=True)])
    assert (kinds(decision), decision.alerts) == (["dispatch"], [])


def test_free_rows_beside_an_idle_fleet_end_in_a_need_whatever_the_cause():
    tries = retry("dispatch", IDLE_FLEET, effect="outage")
    assert [alert.row for alert in decided(wait("free", 1), wait("free", 2), retries=[tries]).alerts] == [1, 2]
    at_work = decided(wait("free"), retries=[tries], activity=Activity(holders=frozenset("a")))
    assert (at_work.alerts, at_work.settled) == ([], [tries])


def test_reminders_end_in_a_need_once_the_last_has_had_its_time_and_start_afresh_on_a_new_lease():
    idle, last = wait("idle", seat="a", fence=7), retry("remind", Subject.of_row(1, "a"), 3, "tried", basis="7")
    assert decided(idle, retries=[replace(last, next_at=NOW + HOUR)]).alerts == []
    used_up = decided(idle, retries=[last])
    assert (kinds(used_up), [(alert.kind, alert.row) for alert in used_up.alerts]) == ([], [("remind", 1)])
    assert kinds(decided(replace(idle, fence=8), retries=[last])) == ["remind"]


def test_the_count_of_failed_merges_survives_checks_that_go_pending_and_back():
    failed = retry("merge", Subject.of_row(1), 3, basis="h")
    assert decided(wait("checks", repo="api", head="h"), retries=[failed]).settled == []
    assert kinds(decided(wait("approved", repo="api", head="h"), retries=[failed])) == []
    assert kinds(decided(wait("approved", repo="api", head="new"), retries=[failed])) == ["merge"]


def test_a_launch_stops_counting_only_once_its_agent_has_stayed_up():
    launched = retry("launch", Subject.of_seat("a"), 2, "tried")
    assert decided(retries=[replace(launched, last_at=NOW)]).settled == []
    assert decided(retries=[launched]).settled == [launched]


@pytest.mark.parametrize("kind", ActionKind)
@pytest.mark.parametrize("effect", [Effect.FAILED, Effect.OUTAGE])
def test_every_failure_backs_off_and_ends_in_a_need_and_only_an_outage_is_then_probed(kind, effect):
    found, waits, logged = [], [], 0
    for _ in range(8):
        retries = Retries(AutopilotRecords(NOW, retries=tuple(found)), ROSTER.autopilot)
        if not retries.allow(retries.find(kind, BOARD)):
            break
        tally = retries.tally(Action.on(BOARD, kind, effect, "failed", "No."), {})
        (made,) = tally.tries
        found, logged = [retry(kind, BOARD, made.count, effect)], logged + len(tally.logged)
        waits.append(made.wait)
    assert retries.alert(found[0])
    assert 3 <= logged <= 5
    assert len(waits) == (8 if effect is Effect.OUTAGE else logged)
    assert waits == sorted(waits)


def test_a_task_is_due_when_its_trigger_changes_or_its_period_ends_and_not_for_an_event():
    def due(cadence, ended=100.0, then=None, once=False):
        schedule, task = Schedule(once=once), Task(ActionKind.DISPATCH, BOARD, "slot", cadence)
        schedule.started(task, 100)
        schedule.ended(task, ended)
        return schedule.due_at(replace(task, cadence=replace(cadence, trigger=then)))

    poll = Cadence(timedelta(seconds=30))
    assert (due(poll), due(poll, then="new")) == (130, 100)
    assert (due(poll, once=True), due(poll, then="new", once=True)) == (math.inf, 100)
    assert due(replace(poll, gap=timedelta(seconds=2)), then="new") == 102
    assert [due(replace(poll, eager=True), ended) for ended in (100, 110, 1000)] == [100.25, 115, 1030]


def test_its_own_events_change_no_trigger_but_that_of_notify():
    waits = wait("free"), wait("approved", 2, repo="api", head="h")
    before, after = (decided(*waits, activity=Activity(last_event=seq)).tasks for seq in (1, 2))
    assert [task.kind for task in after if task not in before] == ["notify"]
