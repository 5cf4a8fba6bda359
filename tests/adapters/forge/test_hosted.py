"""The conformance suite for what only a forge with an API has."""

from datetime import UTC, datetime

import pytest

from tests.support.forges.site import BOT, git
from workboard.core.checks import CheckSummary, judge_checks
from workboard.core.forge import CheckState, ForgeDeniedError, ItemState, PullRef, RepoSettings


@pytest.fixture
def site(hosted_site):
    return hosted_site


@pytest.fixture
def forge(site):
    return site.forge()


@pytest.fixture
def pull(site, forge):
    site.push("wb/1", {"a": "a\n"})
    return forge.propose("wb/1", "main", "Add a", "Why.")


def test_a_pull_request_is_found_by_number_by_branch_and_in_the_open_list(site, forge, pull):
    site.add_label(pull.number, "risky")
    assert site.address.pull_number(pull.url) == pull.number
    assert (forge.pull(pull.number).title, forge.pull(pull.number).labels) == ("Add a", ("risky",))
    assert forge.current(PullRef("wb/1", "")).number == pull.number
    assert [(found.number, found.head) for found in forge.open_pulls()] == [(pull.number, pull.head)]
    assert forge.latest_pull("wb/2") is None


def test_closed_and_merged_are_told_apart_however_they_are_read(site, forge, pull):
    site.push("wb/2", {"b": "b\n"})
    other = forge.propose("wb/2", "main", "Add b", "")
    site.close(other.number)
    forge.merge(pull, "squash")
    site.delete_branch("wb/1")
    for each, state in ((pull, ItemState.MERGED), (other, ItemState.CLOSED)):
        assert forge.pull(each.number).state is state
        assert forge.issue(each.number).state is state
        assert forge.latest_pull(each.branch).state is state
    assert forge.pull(other.number).merge_commit is None
    assert forge.open_pulls() == []


def test_a_push_after_the_merge_is_not_taken_for_the_merged_head(site, forge, pull):
    forge.merge(pull, "squash")
    site.push("wb/1", {"late": "late\n"})
    assert forge.pull(pull.number).head == pull.head


def test_what_does_not_exist_is_an_error_and_never_empty(forge):
    for read in (forge.pull, forge.issue):
        with pytest.raises(ForgeDeniedError, match="404"):
            read(99)


def test_open_issues_have_every_label_asked_for_and_no_pull_requests(site, forge, pull):
    site.add_label(pull.number, "agent")
    both = site.add_issue("Both", ["agent", "needs:gpu"], "The brief.")
    one = site.add_issue("One", ["agent"])
    site.close(site.add_issue("Closed", ["agent"]))
    site.add_issue("None")
    assert [issue.number for issue in forge.open_issues("agent")] == [both, one]
    assert [(issue.title, issue.body) for issue in forge.open_issues("agent", "needs:gpu")] == [("Both", "The brief.")]
    assert forge.open_issues("no-such-label") == []
    assert forge.issue(pull.number).is_pull


def test_all_issues_include_the_closed_ones_and_no_pull_requests(site, forge, pull):
    site.close(site.add_issue("Closed"))
    site.add_comment(site.add_issue("Open"), "A word.")
    seen = [(issue.title, bool(issue.closed_at), issue.comment_count) for issue in forge.all_issues()]
    assert seen == [("Closed", True, 0), ("Open", False, 1)]


def test_a_comment_comes_back_as_written_under_the_tokens_account(forge, pull):
    posted = forge.comment(pull.number, "first line\n\n`ünïcode` <b>")
    assert forge.comments(pull.number) == [posted]
    assert (posted.author, forge.account(), posted.body) == (BOT, BOT, "first line\n\n`ünïcode` <b>")


def test_a_comment_after_exactly_a_full_page_is_seen_and_so_is_a_replaced_one(site, forge):
    number = site.add_issue("Busy")
    ids = [site.add_comment(number, f"comment {count}") for count in range(100)]
    assert [comment.id for comment in forge.comments(number)] == ids
    ids.append(site.add_comment(number, "one more"))
    assert [comment.id for comment in forge.comments(number)] == ids
    site.delete_comment(number, ids.pop(3))
    ids.append(site.add_comment(number, "a replacement"))
    assert [comment.id for comment in forge.comments(number)] == ids


def test_comments_on_one_line_of_the_diff_share_a_thread(site, forge):
    site.push("wb/1", {"a": "a\n", "b": "b\n"})
    number = forge.propose("wb/1", "main", "Add two", "").number
    for body, path in (("why?", "a"), ("and this?", "b"), ("because", "a")):
        site.add_review_comment(number, body, path)
    question, other, answer = forge.review_comments(number)
    assert (question.body, answer.body) == ("why?", "because")
    assert question.thread == answer.thread != other.thread


def test_a_required_check_is_green_only_while_its_latest_result_is_a_pass(site, forge, pull):
    def green():
        return judge_checks(forge.checks(pull.head), ["ci"]) == CheckSummary((), (), ())

    assert not green()
    steps = [("docs", "success"), ("ci", "pending"), ("ci", "failure"), ("ci", "success"), ("ci", "error")]
    seen = []
    for name, state in steps:
        site.set_check(pull.head, name, state)
        seen.append(green())
    assert seen == [False, False, False, True, False]


def test_the_only_failure_among_153_checks_is_seen_when_it_is_last(site, forge, pull):
    for number in range(153):
        site.set_check(pull.head, f"job {number}", "failure" if number == 152 else "success")
    checks = forge.checks(pull.head)
    assert len(checks) == 153
    assert judge_checks(checks, []).failed == judge_checks(checks, ["job *"]).failed == ("job 152",)


def test_a_check_has_a_completion_time_once_it_has_ended(site, forge, pull):
    site.set_check(pull.head, "slow", "pending")
    site.set_check(pull.head, "quick", "success")
    times = {check.state: check.completed_at for check in forge.checks(pull.head)}
    assert times[CheckState.PENDING] is None
    assert times[CheckState.PASSED] >= forge.committed_at(pull.head)


def test_a_commits_time_is_its_committers(site, forge, pull):
    seconds = int(git(site.desk, "log", "-1", "--format=%ct", pull.head))
    assert forge.committed_at(pull.head) == datetime.fromtimestamp(seconds, UTC)
    assert forge.runs(pull.head) == forge.runs() == []


def test_comments_on_the_diff_are_unresolved_and_a_status_has_no_log(site, forge, pull):
    site.add_review_comment(pull.number, "why?", "a")
    assert [(each.path, each.body) for each in forge.unresolved_comments(pull)] == [("a", "why?")]
    site.set_check(pull.head, "ci", "failure")
    assert [forge.log_tail(check) for check in forge.checks(pull.head)] == [""]
    assert not forge.is_queued(pull)


def test_a_repository_says_its_name_and_its_merge_methods(site, forge):
    assert forge.settings() == RepoSettings(site.slug, ("merge", "squash", "rebase"), can_push=True, archived=False)
