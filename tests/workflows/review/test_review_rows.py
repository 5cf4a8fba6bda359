import pytest

from tests.support.forges.project import AUTHOR, REVIEWER
from tests.support.forges.site import commit, git


@pytest.fixture
def project(plain_project):
    plain_project.configure(review_rows=True)
    return plain_project


def review_rows(world):
    return {row["id"]: row["state"] for row in world.sql("select * from workboard.board where kind = 'review'")}


def test_a_review_row_goes_to_another_vendor_at_the_commit_that_was_released(world, project):
    row = project.submit()
    released = project.head(row)
    project.push_more(row)
    (review,) = review_rows(world)
    for seat in (AUTHOR, "claude-2"):
        assert world.fails(1, "take", review, seat=seat)["code"] == "not_reviewer"
    assert git(project.take(review, seat=REVIEWER), "rev-parse", "HEAD") == released
    assert f"--commit {released}" in world.row(review)["body"]


def test_with_one_vendor_in_the_roster_any_other_seat_may_review(world, project):
    world.seats = {name: keys for name, keys in world.seats.items() if name == "operator" or "claude" in name}
    project.configure()
    project.submit()
    assert world.ok("take", "--next", seat="claude-2")["lease"]["rows"] == list(review_rows(world))


def test_there_is_one_review_row_for_each_missing_approval_and_one_is_a_humans(world, project):
    project.configure(approvals=3, human_paths=["*.sql"])
    row = project.submit({"db/schema.sql": "x\n"})
    project.operate("reconcile")
    human, first, second = sorted(review_rows(world))
    assert world.fails(1, "take", human, seat=REVIEWER)["code"] == "not_reviewer"
    assert project.review(row)["review_row"] == first
    assert world.fails(1, "take", second, seat=REVIEWER)["code"] == "not_reviewer"
    assert project.review(row, seat="operator")["review_row"] == human
    project.operate("reconcile")
    assert review_rows(world) == {human: "done", first: "done", second: "ready"}


def test_a_review_row_is_cancelled_when_its_commit_no_longer_needs_reading(world, project):
    row = project.submit()
    commit(project.take(row), {"more": "more\n"})
    project.release()
    first, second = sorted(review_rows(world))
    assert review_rows(world) == {first: "cancelled", second: "ready"}

    project.take(second, seat=REVIEWER)
    world.ok("move", row, "cancelled", "--reason", "not wanted")
    assert world.row(second)["holder"] == REVIEWER
    world.pass_time(3 * 3600)
    project.operate("reconcile")
    assert review_rows(world)[second] == "cancelled"


def test_a_second_shell_under_the_reviewers_seat_does_not_end_its_lease(world, project):
    row = project.submit()
    (review,) = review_rows(world)
    project.take(review, seat=REVIEWER)
    world.ok("review", row, "--verdict", "approve", "--commit", project.head(row), seat=REVIEWER, instance="another")
    assert world.row(review)["holder"] == REVIEWER
