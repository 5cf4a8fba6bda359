"""What every forge does alike: a plain remote, GitHub and Gitea."""

from dataclasses import replace

import pytest

from tests.support.forges.site import HostedSite, git
from workboard.adapters.forge import rest
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.plain_forge import PlainForge
from workboard.core.errors import RefusedError
from workboard.core.forge import HeadMovedError, ItemState


@pytest.fixture
def site(any_site):
    return any_site


@pytest.fixture
def forge(site):
    return site.forge() if isinstance(site, HostedSite) else PlainForge(Clone(site.clone), "main")


@pytest.fixture
def pull(site, forge):
    site.push("wb/1", {"a": "one\n"})
    site.push("wb/1", {"a": "one\ntwo\n", "b": "b\n"})
    return forge.propose("wb/1", "main", "Add a and b", "Why.")


def test_proposing_a_branch_again_finds_the_same_pull_request(site, forge, pull):
    assert (pull.state, pull.base, pull.branch, pull.head) == (ItemState.OPEN, "main", "wb/1", site.tip("wb/1"))
    assert forge.propose("wb/1", "main", "Another title", "").ref == pull.ref
    assert forge.checks(pull.head) == []


def test_a_pull_request_follows_its_branch(site, forge, pull):
    head = site.push("wb/1", {"c": "c\n"})
    assert (forge.current(pull.ref).head, forge.current(pull.ref).state) == (head, ItemState.OPEN)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_merge_is_seen_after_its_branch_is_deleted_and_the_base_moves_on(site, forge, pull, method):
    site.push("main", {"earlier": "x\n"})
    landed = forge.merge(pull, method)
    assert landed == site.tip()
    site.delete_branch("wb/1")
    site.push("main", {"a": "rewritten\n"})
    merged = forge.current(pull.ref)
    assert (merged.state, merged.head, merged.branch) == (ItemState.MERGED, pull.head, "wb/1")
    assert site.files() == {"README", "a", "b", "earlier"}
    assert git(site.desk, "merge-base", landed, merged.merge_commit) == merged.merge_commit
    assert (git(site.desk, "merge-base", landed, pull.head) == pull.head) == (method == "merge")


def test_a_head_that_moved_after_it_was_checked_is_not_merged(site, forge, pull):
    base = site.tip()
    site.push("wb/1", {"unreviewed": "x\n"})
    with pytest.raises(HeadMovedError):
        forge.merge(pull, "merge")
    assert (site.tip(), forge.current(pull.ref).state) == (base, ItemState.OPEN)


def test_a_conflict_is_refused_and_changes_nothing(site, forge, pull, monkeypatch):
    monkeypatch.setattr(rest, "SETTLE_TRIES", 3)
    base = site.push("main", {"a": "something else\n"})
    with pytest.raises(RefusedError) as refused:
        forge.merge(pull, "merge")
    assert (refused.value.code, site.tip()) == ("not_mergeable", base)


def test_a_pull_request_that_was_given_up_is_closed_and_not_merged(site, forge, pull):
    if pull.number:
        site.close(pull.number)
    else:
        site.delete_branch("wb/1")
    assert replace(forge.current(pull.ref), title="") == replace(pull, state=ItemState.CLOSED, title="")


def test_a_title_mentions_nobody_and_closes_nothing(site, forge):
    title = "Fixes #1, closes acme/api#1 \x1b[2J\n@everyone [skip ci]"
    issue = site.add_issue("Stays open") if isinstance(site, HostedSite) else None
    site.push("wb/1", {"a": "a\n"})
    pull = forge.propose("wb/1", "main", title, f"- {title}")
    assert forge.obstacles(pull, "squash") == []
    merged = forge.merge(pull, "squash")
    site.files()
    written = [git(site.desk, "log", "-1", "--format=%s", merged), *([forge.issue(pull.number).body] if issue else [])]
    for text in written:
        assert not any(active in text for active in ("#1", "\x1b", "@everyone", "[skip ci]"))
        assert "Fixes #1, closes" in text.replace("\N{ZERO WIDTH SPACE}", "")
    assert not issue or forge.issue(issue).state is ItemState.OPEN
