"""A row with a start time is not free until then, by the board's clock."""

import time

import pytest


def free(world):
    return [row["id"] for row in world.ok("ls", "--free")["rows"]]


def test_row_is_held_back_everywhere_until_the_boards_clock_reaches_its_time(world):
    world.pass_time(86400)  # so that this machine's clock would give a time that is past
    row = world.add()
    world.ok("edit", row, "--not-before", "2h")
    assert free(world) == []
    assert world.sql("select * from workboard.free_rows") == []
    assert world.fails(1, "take", row, seat="a")["code"] == "not_before"
    world.fails(1, "take", "--next", seat="a")
    why = world.ok("why", row)
    assert (why["reason"], why["actor"]) == ("not_before", "time")
    assert why["until"] == world.ok("show", row)["row"]["not_before"]

    world.pass_time(7200)
    assert free(world) == [row]
    world.ok("take", row, seat="a")


def test_start_time_outlasts_other_edits_and_can_be_lifted(world):
    row = world.ok("add", "Later", "--ready", "--waive-brief", "x", "--not-before", "2999-01-01T00:00Z")["row"]["id"]
    world.ok("edit", row, "--priority", "0")
    assert "not before: 2999-01-01 00:00Z" in world.task("show", row).out
    world.ok("edit", row, "--not-before", "")
    assert free(world) == [row]


def test_job_for_a_person_is_no_need_before_its_time(world):
    world.ok("edit", world.add(kind="root"), "--not-before", "1d")
    assert world.workboard("top", "--json").json["needs"] == []
    world.pass_time(86400)
    assert [need["kind"] for need in world.workboard("top", "--json").json["needs"]] == ["root"]


@pytest.fixture
def tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("tokyo")
def test_time_with_no_zone_is_the_machines_and_nonsense_is_refused(world):
    row = world.add()
    assert world.ok("edit", row, "--not-before", "2999-01-02")["row"]["not_before"].startswith("2999-01-01T15:00")
    for when in ("tomorrow", "2999-13-01", "0001-01-01", "9999999d", "-1h"):
        assert world.fails(2, "edit", row, f"--not-before={when}")["code"] == "bad_time"
