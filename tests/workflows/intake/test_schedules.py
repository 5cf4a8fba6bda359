"""The autopilot files a schedule's plan once at its time."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from tests.support.world import BRIEF
from workboard.board import autopilot
from workboard.core.cron import next_time
from workboard.core.errors import InvalidError
from workboard.core.roster.load import parse_roster
from workboard.workflows.intake import schedules

DAY = 86400


@pytest.fixture
def nightly(world, pilot):
    """A schedule that is first due in twelve hours or so, and its plan."""
    plan = world.home / "nightly.toml"
    plan.write_text(f'[rows.tidy]\ntitle = "Tidy ${{what}}"\nkind = "root"\nbody = "{BRIEF}"\n')
    hour = (world.sql("select extract(hour from now() at time zone 'UTC')::int as hour")[0]["hour"] + 12) % 24
    keys = f'cron = "0 {hour} * * *"\ntimezone = "UTC"\nplan = "nightly.toml"\nset.what = "the docs"'
    world.configure(f"[schedules.nightly]\n{keys}")
    assert pilot.once() == []
    return plan


def runs(world):
    return [row["id"] for row in world.sql("select id from workboard.board where kind = 'campaign' order by id")]


@pytest.mark.usefixtures("nightly")
def test_missed_times_become_one_run_and_none_is_filed_while_the_last_is_unfinished(world, pilot):
    world.pass_time(5 * DAY)
    assert pilot.once("--dry-run") == [("schedule", None, "would")]
    assert pilot.once() == [("schedule", 1, "filed")]
    assert (world.row(2)["title"], world.row(2)["state"]) == ("Tidy the docs", "ready")
    world.pass_time(3 * DAY)
    assert pilot.once() == []

    world.ok("move", 2, "done", "--evidence", "Tidy.")
    assert pilot.once() == [("close_campaign", 1, "done"), ("schedule", 3, "filed")]
    world.ok("move", 4, "done", "--evidence", "Tidy.")
    assert pilot.once() == [("close_campaign", 3, "done")]


@pytest.mark.usefixtures("nightly")
def test_nothing_is_filed_during_a_pause_or_for_a_time_that_an_edit_put_in_the_past(world, pilot):
    world.pass_time(DAY)
    world.workboard("autopilot", "pause")
    pilot.once()
    pilot.edit_roster('cron = "0 ', 'cron = "1 ')
    world.workboard("autopilot", "resume")
    pilot.once()
    assert runs(world) == []


@pytest.mark.usefixtures("nightly")
def test_run_is_filed_once_however_many_ask_and_however_late(world):
    world.pass_time(DAY)
    sessions = [world.session() for _ in range(3)]
    schedule = sessions[0].roster.schedules["nightly"]
    due = schedules.due_at(schedule, autopilot.activity(sessions[0].board).schedules["nightly"])
    with ThreadPoolExecutor(3) as pool:
        assert sorted(map(bool, pool.map(lambda each: schedules.run(each, schedule, due), sessions))) == [0, 0, 1]
    world.ok("move", 1, "cancelled", "--reason", "Over.")
    assert schedules.run(sessions[0], schedule, due) is None
    assert schedules.run(sessions[0], schedule, due + timedelta(days=1)) is None
    assert runs(world) == [1]


def test_broken_plan_and_refused_brief_are_needs(world, pilot, nightly):
    nightly.write_text("[rows.tidy]\n")
    world.pass_time(DAY)
    for _ in range(5):
        pilot.later()
    (need,) = world.workboard("top", "--json").json["needs"]
    assert (need["kind"], "nightly.toml, line 1" in need["message"]) == ("schedule", True)

    nightly.write_text('[rows.tidy]\ntitle = "Tidy"\n')
    pilot.later()
    assert pilot.needs() == [("triage", 2, None)]


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 6 * * *", "2027-03-26T12:00Z", ["03-27 05:00", "03-28 04:00", "03-29 04:00"]),
        ("30 2 * * *", "2027-03-26T12:00Z", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),  # 02:30 is skipped
        ("30 2 * * *", "2027-10-29T12:00Z", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),  # and here repeated
        ("30 2 * * *", "2027-10-31T01:10Z", ["11-01 01:30"]),  # last filed in the second of the two hours
        ("@hourly", "2027-10-30T23:30Z", ["10-31 00:00", "10-31 01:00", "10-31 02:00"]),
    ],
)
def test_time_comes_once_across_a_change_of_daylight_saving(cron, start, expected):
    moment, found = datetime.fromisoformat(start), []
    for _ in expected:
        moment = next_time(cron, "Europe/Berlin", moment)
        found.append(f"{moment:%m-%d %H:%M}")
    assert found == expected


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('cron = "0 25 * * *"', "line 3: schedules.s.cron: cron must be a time as in a crontab"),
        ('cron = "0 0 30 2 *"', "line 3"),
        ('cron = "@daily"\ntimezone = "Berlin"', "line 4: schedules.s.timezone"),
        ('cron = "@daily"\nrepo = "api"', "line 4: schedules.s.repo: 'api' is not under"),
    ],
)
def test_faulty_schedule_is_refused_at_its_line(tmp_path, keys, words):
    with pytest.raises(InvalidError, match=words):
        parse_roster(f'[schedules.s]\nplan = "p.toml"\n{keys}', tmp_path / "roster.toml")
