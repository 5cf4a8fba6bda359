"""From review to merged, deployed and cleaned up."""

import pytest

from tests.support.autopilot import running
from tests.support.world import git, wait_for
from workboard.workflows.autopilot import act

MERGES = "auto_merge = true\n"


@pytest.mark.slow
def test_an_approved_row_is_merged_deployed_and_cleaned_up_and_its_campaign_closed(pilot, world):
    log = world.folder / "deploys"
    api = world.repo(keys=f"{MERGES}auto_deploy = true\ndeploy = 'echo $WORKBOARD_COMMIT >> {log}'")
    campaign = world.add(kind="campaign")
    row = pilot.submit(world.add(repo="api", parent=campaign))
    before = world.sql("select max(seq) from workboard.events")
    assert pilot.once("--dry-run") == [("merge", row, "would")]
    assert world.sql("select max(seq) from workboard.events") == before

    done = pilot.once()
    assert {("merge", row, "merged"), ("deploy", None, "deployed"), ("close_campaign", campaign, "done")} <= set(done)
    assert ("cleanup", row, "removed") in done
    assert log.read_text().split() == [git(api.origin, "rev-parse", "main")]
    assert len(pilot.events()) == len(done)
    assert all(event["data"]["reason"] for event in pilot.events())

    api.advance()
    assert pilot.once() == []
    assert pilot.needs() == []


@pytest.mark.slow
def test_nothing_merges_or_deploys_unless_the_roster_opts_in_and_is_not_paused(pilot, world):
    world.repo(keys="deploy = 'false'")
    row = pilot.submit()
    assert pilot.once() == []
    assert pilot.needs() == [("approved", row, None)]

    assert world.workboard("autopilot", "pause", "--repo", "api").code == 0
    pilot.edit_roster("deploy =", f"{MERGES}deploy =")
    assert pilot.once() == [("sync_roster", None, "synced")]
    assert "api is still paused" in world.workboard("autopilot", "resume").out
    assert world.workboard("autopilot", "resume", "--repo", "api").code == 0
    assert ("merge", row, "merged") in pilot.once()
    assert world.sql("select from workboard.deploys") == []


@pytest.mark.slow
def test_a_failed_deploy_is_a_need_and_is_not_run_again_until_something_new_merges(pilot, world):
    works = world.folder / "works"
    world.repo(keys=f"{MERGES}auto_deploy = true\ndeploy = 'test -e {works}'")
    pilot.submit()
    assert ("deploy", None, "failed") in pilot.once()
    assert pilot.later() == []
    assert [kind for kind, _, _ in pilot.needs()] == ["deploy"]

    works.touch()
    pilot.submit()
    assert ("deploy", None, "deployed") in pilot.once()
    assert pilot.needs() == []


@pytest.mark.slow
def test_a_deploy_whose_end_nobody_saw_is_run_once_more(pilot, world):
    world.repo(keys=f"{MERGES}auto_deploy = true\ndeploy = 'true'")
    pilot.submit()
    pilot.once()
    for expected in ([("deploy", None, "deployed")], []):
        world.sql("update workboard_private.deploys set outcome = 'interrupted'")
        assert pilot.once() == expected
    assert [kind for kind, _, _ in pilot.needs()] == ["deploy"]


@pytest.mark.slow
def test_a_gate_that_always_says_no_ends_in_a_need(pilot, world):
    world.repo(keys=f"{MERGES}gates = [{{ run = 'test ! -e bad' }}]")
    pilot.edit_roster('interval = "1h"', 'interval = "1h"\nmax_reworks = 1')
    pilot.once()
    row = world.add(repo="api")
    for outcome in ("returned", "blocked"):
        pilot.submit(row, "bad")
        assert pilot.once() == [("merge", row, outcome)]
    assert [need[:2] for need in pilot.needs()] == [("blocked", row)]


def test_a_reviewer_that_always_says_no_ends_in_a_need(pilot, world):
    world.repo(keys=MERGES)
    pilot.edit_roster('interval = "1h"', 'interval = "1h"\nmax_reworks = 1')
    pilot.once()
    row = pilot.submit(verdict="changes")
    pilot.submit(row, verdict="changes")
    assert pilot.once() == []
    assert [need[:2] for need in pilot.needs()] == [("blocked", row)]


@pytest.mark.slow
def test_a_red_base_is_tried_three_times_then_is_a_need_until_the_base_moves(pilot, world):
    api = world.repo(keys=f"{MERGES}gates = [{{ run = 'test -e fixed' }}]")
    row = pilot.submit()
    assert pilot.once() == [("merge", row, "waiting")]
    assert pilot.once() == []
    assert [pilot.later() for _ in range(3)] == [[("merge", row, "waiting")]] * 2 + [[]]
    assert ("merge", row, None) in pilot.needs()

    api.advance("fixed")
    assert ("merge", row, "merged") in pilot.once()
    assert pilot.needs() == []


def test_a_change_that_conflicts_is_returned(pilot, world):
    api = world.repo()
    row = pilot.submit(name="same.txt", verdict=None)
    api.advance("same.txt")
    assert pilot.once() == [("reconcile", row, "returned")]


@pytest.mark.slow
def test_an_unreachable_remote_becomes_a_need_is_logged_five_times_and_clears_by_itself(pilot, world):
    api = world.repo(keys=MERGES)
    row = pilot.submit(verdict=None)
    away = api.origin.rename(world.folder / "away")
    for _ in range(7):
        pilot.later()
    assert [event["data"]["outcome"] for event in pilot.events()] == ["failed"] * 5
    assert [alert["row"] for alert in world.workboard("autopilot", "status", "--json").json["alerts"]] == [row]
    away.rename(api.origin)
    pilot.once()
    status = world.workboard("autopilot", "status", "--json").json
    assert (status["alerts"], status["retries"]) == ([], [])


@pytest.mark.slow
def test_a_slow_lane_holds_up_nothing_else_and_events_wake_it_without_a_poll(pilot, world):
    began, go = world.folder / "began", world.folder / "go"
    world.repo("slow", f"{MERGES}gates = [{{ run = 'touch {began}; until test -e {go}; do sleep 0.05; done' }}]")
    world.repo(keys=MERGES)
    slow = pilot.submit(repo="slow")
    quick = pilot.submit(verdict=None)
    with running():
        wait_for(began.exists)
        head = world.row(quick)["head_commit"]
        world.ok("review", quick, "--verdict", "approve", "--commit", head, seat="second")
        wait_for(lambda: world.row(quick)["state"] == "done")
        assert world.row(slow)["state"] == "in_review"
        go.touch()
        wait_for(lambda: world.row(slow)["state"] == "done")


def test_a_campaign_whose_rows_were_all_cancelled_is_not_called_done(pilot, world):
    campaign = world.add(kind="campaign")
    world.ok("move", world.add(parent=campaign), "cancelled", "--reason", "Not wanted.")
    assert pilot.once() == [("close_campaign", campaign, "cancelled")]


def test_a_campaign_stays_open_for_a_row_that_is_added_just_as_it_closes(pilot, world, monkeypatch):
    campaign, count = world.add(kind="campaign"), act.campaign_rows
    world.ok("move", world.add(parent=campaign), "cancelled", "--reason", "Not wanted.")
    late = []

    def count_after_an_add(*args, **limits):
        late.append(world.add(parent=campaign))
        return count(*args, **limits)

    monkeypatch.setattr(act, "campaign_rows", count_after_an_add)
    pilot.once()
    assert (len(late), world.row(campaign)["state"]) == (1, "ready")
