from datetime import UTC, datetime, timedelta
from threading import Event

import pytest

from tests.support.forges.github_server import error
from tests.support.forges.site import STRANGER, TOKEN_ENV
from tests.support.world import wait_for
from workboard.core.errors import TimedOutError
from workboard.core.forge import ForgeDeniedError

HOUR = 3600


def ago(hours):
    return datetime.now(UTC) - timedelta(hours=hours)


class Change:
    """An open pull request in a repository of the roster."""

    def __init__(self, world, monkeypatch, site):
        site.enrol(world, monkeypatch)
        self.site, self.forge = site, site.forge()
        self.head = site.push("topic", {"a.txt": "one"})
        self.number = self.forge.propose("topic", "main", "Add a", "").number
        self.name = f"{site.slug}#{self.number}"

    def merge(self):
        self.forge.merge(self.forge.pull(self.number), "merge")


@pytest.fixture
def change(world, monkeypatch, hosted_site):
    return Change(world, monkeypatch, hosted_site)


@pytest.fixture
def on_github(world, monkeypatch, github_site):
    return Change(world, monkeypatch, github_site)


def test_a_merge_wakes_a_watcher_and_fires_again_at_arming(watchers, change):
    assert watchers.quiet(change.name)
    waiting = watchers.start(change.name)
    change.merge()
    assert waiting.result().startswith(f"MERGED {change.name}: Add a http://127.0.0.1")
    assert watchers.line(change.name, events="merged") == waiting.result()


def test_a_batch_wakes_on_whichever_ends_first(world, watchers, change):
    issue = change.site.add_issue("Why?")
    batch = (change.name, f"{change.site.slug}#{issue}", world.add())
    change.site.close(issue)
    assert watchers.line(*batch).startswith(f"CLOSED {batch[1]}: Why?")
    change.site.close(change.number)
    assert watchers.line(*batch).startswith(f"CLOSED {change.name}")


def test_a_failed_check_blocks_until_there_is_a_new_head(watchers, change):
    change.site.set_check(change.head, "lint", "failure")
    assert watchers.line(change.name).startswith(f"BLOCKED {change.name}: lint failed on {change.head[:12]}")
    assert watchers.quiet(change.name, workflow="tests")
    head = change.site.push("topic", {"a.txt": "two"})
    wait_for(lambda: change.forge.pull(change.number).head == head)
    assert watchers.quiet(change.name)


def test_a_check_of_another_ci_is_a_verdict(watchers, change):
    assert watchers.quiet(change.name, workflow="tests")
    change.site.set_check(change.head, "tests", "success")
    assert watchers.line(change.name, workflow="tests").startswith(f"VERDICT {change.name}: tests passed")
    assert watchers.quiet(change.name, workflow="tests")


@pytest.mark.slow
def test_comments_go_by_id_so_a_full_page_or_a_deletion_hides_none(watchers, change):
    site, number = change.site, change.number
    last = [site.add_comment(number, f"old {count}") for count in range(100)][-1]
    assert watchers.quiet(change.name, events="comment")
    added = site.add_comment(number, "past the page")
    assert "bot: past the page" in watchers.line(change.name, events="comment")
    site.delete_comment(number, last)
    site.delete_comment(number, added)
    site.add_comment(number, "in its place")
    assert "bot: in its place" in watchers.line(change.name, events="comment")
    site.add_review_comment(number, "on the diff", "a.txt")
    assert "bot: on the diff" in watchers.line(change.name, events="comment")
    assert watchers.quiet(change.name, events="comment")


def test_a_review_that_touches_no_line_is_a_comment(watchers, change):
    assert watchers.quiet(change.name, events="comment")
    change.site.add_review(change.number, "Split this in two")
    assert "bot: Split this in two" in watchers.line(change.name, events="comment")
    assert watchers.quiet(change.name, events="comment")


def test_an_owner_who_comments_and_pushes_nothing_stalls(world, watchers, change):
    assert watchers.quiet(change.name)
    world.pass_time(HOUR + 5)
    change.site.add_comment(change.number, "still investigating")
    assert watchers.line(change.name).startswith(f"STALL {change.name}: no progress for 1h")
    head = change.site.push("topic", {"a.txt": "two"})
    wait_for(lambda: change.forge.pull(change.number).head == head)
    assert watchers.quiet(change.name)
    change.site.close(change.number)
    world.pass_time(2 * HOUR)
    assert watchers.quiet(change.name, events="stall")


def test_a_repository_tells_each_ending_once_and_stalls_only_with_something_open(world, watchers, change):
    slug = change.site.slug
    assert watchers.quiet(slug)
    world.pass_time(HOUR)
    assert watchers.line(slug).startswith(f"STALL {slug}: no progress for 1h: 1 open pull request")
    change.merge()
    assert watchers.line(slug).startswith(f"MERGED {change.name}")
    world.pass_time(2 * HOUR)
    assert watchers.quiet(slug)


def test_a_repository_tells_of_a_pull_request_that_it_never_saw_open_but_not_of_an_old_one(watchers, change):
    site = change.site
    site.close(change.number)
    assert watchers.quiet(site.slug)
    site.push("brief", {"b.txt": "one"})
    brief = change.forge.propose("brief", "main", "Add b", "")
    change.forge.merge(change.forge.pull(brief.number), "merge")
    assert watchers.line(site.slug).startswith(f"MERGED {site.slug}#{brief.number}: Add b")
    assert watchers.quiet(site.slug)


def test_a_passing_push_run_does_not_hide_a_failed_pull_request_run(watchers, on_github):
    site, head = on_github.site, on_github.head
    site.add_run(head, "ci", "failure", ago(1), event="pull_request")
    site.add_run(head, "ci", "success")
    assert watchers.line(on_github.name, events="blocked").startswith(f"BLOCKED {on_github.name}: ci failure")
    site.add_run(head, "ci", "success", event="pull_request")
    assert watchers.quiet(on_github.name, events="blocked")


def test_a_failed_job_that_stops_a_merge_blocks_whatever_its_run_says(watchers, on_github):
    site, head = on_github.site, on_github.head
    site.set_check_run(head, "test", "failure", site.add_run(head, "ci", "failure", ago(1)))
    site.set_check_run(head, "test", "skipped", site.add_run(head, "ci", "success"))
    assert watchers.line(on_github.name, events="blocked").startswith(f"BLOCKED {on_github.name}: test failed")


def test_a_completed_run_puts_off_a_stall(world, watchers, on_github):
    world.pass_time(HOUR + 5)
    assert watchers.line(on_github.name).startswith("STALL")
    on_github.site.add_run(on_github.head, "tests", "success", ago(-1))
    assert watchers.quiet(on_github.name)


@pytest.mark.parametrize("scope", ["pull request", "repository"])
def test_a_different_but_still_old_run_never_fires_and_a_new_one_does(watchers, on_github, scope):
    site, head = on_github.site, on_github.head
    target = on_github.name if scope == "pull request" else site.slug
    site.add_run(head, "tests", "success", ago(3))
    assert watchers.quiet(target, workflow="tests")
    site.add_run(head, "tests", "success", ago(1.5))
    site.add_run(head, "docs", "success")
    assert watchers.quiet(target, workflow="tests")
    run = site.add_run(head, "tests", "success")
    assert watchers.line(target, workflow="tests").startswith(f"VERDICT {target}: tests success")
    assert watchers.quiet(target, workflow="tests")
    site.add_run(head, "tests", "failure", run_id=run, attempt=2)
    assert watchers.line(target, workflow="tests").startswith(f"VERDICT {target}: tests failure")


@pytest.mark.parametrize("why_empty", ["no runs yet", "the read failed"])
def test_an_empty_baseline_and_an_old_run_never_fires(watchers, on_github, why_empty):
    site = on_github.site
    if why_empty == "the read failed":
        site.server.intercept = lambda _: error(502, "Bad Gateway")
    assert watchers.quiet(on_github.name, events="verdict")
    site.server.intercept = None
    site.add_run(on_github.head, "tests", "success", ago(1.5))
    assert watchers.quiet(on_github.name, events="verdict")
    site.add_run(on_github.head, "tests", "success")
    assert watchers.line(on_github.name, events="verdict").startswith("VERDICT")


def test_a_rate_limit_on_the_first_poll_backs_off_and_sets_no_baseline(watchers, on_github):
    site = on_github.site
    site.add_comment(on_github.number, "old")
    site.server.intercept = lambda _: error(403, "You have exceeded a secondary rate limit", retry_after=1)
    waiting = watchers.start(on_github.name, events="comment")
    wait_for(lambda: watchers.warnings)
    assert watchers.warnings[0].startswith("RATE-LIMIT")
    site.server.intercept = None
    wait_for(lambda: site.server.requests[-1].status == 304)
    site.add_comment(on_github.number, "new")
    assert "bot: new" in waiting.result()


def test_a_lack_of_permission_is_an_error_and_sets_no_baseline(watchers, on_github):
    site = on_github.site
    site.add_comment(on_github.number, "old")
    site.server.intercept = lambda _: error(403, "Resource not accessible by personal access token")
    with pytest.raises(ForgeDeniedError, match="not accessible"):
        watchers.line(on_github.name, events="comment")
    site.server.intercept = None
    assert watchers.quiet(on_github.name, events="comment")


@pytest.mark.slow
def test_on_gitea_an_account_that_may_not_list_runs_goes_by_checks(world, watchers, gitea_site, monkeypatch):
    change = Change(world, monkeypatch, gitea_site)
    monkeypatch.setenv(TOKEN_ENV, gitea_site.server.tokens[STRANGER])
    gitea_site.set_check(change.head, "lint", "failure")
    assert watchers.line(change.name).startswith(f"BLOCKED {change.name}: lint failed")
    assert watchers.quiet(gitea_site.slug)
    with pytest.raises(ForgeDeniedError, match="owner"):
        watchers.line(gitea_site.slug, events="verdict")


def test_watchers_share_one_back_off(watchers, on_github):
    server = on_github.site.server
    server.intercept = lambda _: error(403, "You have exceeded a secondary rate limit", retry_after=600)
    before = len(server.requests)
    for number in range(1, 4):
        with pytest.raises(TimedOutError, match=f"#{number} could not be read"):
            watchers.line(f"{on_github.site.slug}#{number}", timeout=timedelta(0))
    assert len(server.requests) == before + 1
    assert sum(warning.startswith("RATE-LIMIT") for warning in watchers.warnings) == 3


def test_below_two_hundred_requests_a_watcher_slows_down_and_says_so(watchers, on_github):
    on_github.site.server.remaining = 199
    assert watchers.quiet(on_github.name, interval=timedelta(seconds=30))
    (warning,) = watchers.warnings
    assert warning.startswith("RATE-LIMIT")
    assert warning.endswith("every 120s")


def test_polling_an_unchanged_pull_request_costs_no_quota(watchers, on_github):
    server = on_github.site.server
    assert watchers.quiet(on_github.name)
    remaining, asked = server.remaining, len(server.requests)
    assert watchers.quiet(on_github.name)
    assert len(server.requests) > asked
    assert server.remaining == remaining


def test_a_forge_that_hangs_delays_no_wake_from_the_board(world, watchers, on_github):
    row = world.add()
    asked, let_go = Event(), Event()

    def hang(_):
        asked.set()
        let_go.wait(60)

    on_github.site.server.intercept = hang
    waiting = watchers.start(row, on_github.name)
    assert asked.wait(60)
    world.ok("move", row, "cancelled", "--reason", "no need")
    assert waiting.result(timeout=25).startswith(f"CLOSED row {row}")
    let_go.set()


def test_in_flight_watches_the_pull_request_of_a_row_in_review(world, watchers, on_github):
    row = world.add(repo="api")
    url = on_github.forge.pull(on_github.number).url
    world.sql("update workboard_private.rows set state = 'in_review', pr_url = %s where id = %s", url, row)
    assert watchers.quiet(in_flight=True)
    on_github.merge()
    assert watchers.line(in_flight=True).startswith(f"MERGED {on_github.name}")


def test_a_completed_run_makes_a_takeover_stand_down(world, on_github):
    row, site, head = world.add(repo="api"), on_github.site, on_github.head
    url = on_github.forge.pull(on_github.number).url
    world.sql("update workboard_private.rows set pr_url = %s where id = %s", url, row)
    world.ok("take", row, "--no-worktree", "--for", "9h", seat="a")
    site.add_run(head, "tests", "success", ago(1))
    assert world.fails(1, "takeover", row, seat="b")["code"] == "window_open"
    site.add_run(head, "tests", "success", ago(-1))
    assert world.fails(1, "takeover", row, seat="b")["message"].endswith("a run completed")


def test_a_successor_that_loses_its_access_says_so_in_the_inbox(world, watchers, on_github):
    on_github.site.set_check(on_github.head, "lint", "failure")
    assert watchers.line(on_github.name, auto_rearm=True).startswith("BLOCKED")
    on_github.site.server.intercept = lambda _: error(401, "Bad credentials")
    assert "has ended" in watchers.line("inbox")
