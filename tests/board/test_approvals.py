"""How the board counts verdicts, given as a pull request's comments."""

from dataclasses import replace
from random import Random

import pytest

from tests.support.forges.project import SEATS
from workboard.board import reviews
from workboard.core.reviews import Decision, ForgeReading, Observation, RecordedVerdict, ReviewRules

HEAD, OLD = "a" * 40, "b" * 40
INDEPENDENT = {"claude-2", "codex-1", "codex-2", "operator"}


def approve(seat, commit=HEAD):
    return RecordedVerdict(seat, Decision.APPROVE, commit)


def changes(seat, commit=HEAD):
    return RecordedVerdict(seat, Decision.CHANGES, commit)


@pytest.fixture
def judge(world):
    """Judges verdicts on a change by claude-1, under rules that the caller's roster adds to the board's."""
    seats = {name: f'vendor = "{vendor}"' for name, vendor in SEATS.items()}
    world.configure('[repos.api]\npath = "api"\napprovals = 0', seats=seats)
    row, session = world.add(repo="api"), world.session()
    session.board.call("move", "claude-1", {"id": row, "to": "in_review", "proof": {"head_commit": HEAD}})
    (change,) = reviews.changes(session.board, [row])
    rules = ReviewRules.of(session.roster, session.roster.repo("api"))

    def judged(verdicts, **keys):
        posted = tuple(replace(each, comment_id=place) for place, each in enumerate(verdicts))
        seen = Observation(HEAD, replace(rules, **{"approvals": 1} | keys), (), {}, ForgeReading((), (), posted, 0))
        return reviews.judge(session.board, change, seen)

    return judged


def test_what_a_series_of_verdicts_leaves_missing(judge):
    for verdicts, rules, obstacles in [
        ([approve("codex-1")], {}, ""),
        ([], {"approvals": 0}, ""),
        ([approve("codex-1", OLD), approve("claude-1"), approve("ghost")], {}, "needs_approval"),
        ([approve("codex-1"), approve("codex-1")], {"approvals": 2}, "needs_approval"),
        ([approve("codex-1"), changes("codex-1")], {}, "changes_requested needs_approval"),
        ([approve("codex-1"), changes("codex-1", OLD)], {}, "needs_approval"),
        ([changes("codex-1"), approve("codex-2")], {}, "changes_requested"),
        ([changes("codex-1"), approve("codex-1")], {}, ""),
        ([changes("codex-1", OLD), approve("codex-2")], {}, ""),
        ([approve("claude-2")], {"other_vendor": True}, "needs_other_vendor"),
        ([approve("operator")], {"other_vendor": True}, ""),
    ]:
        assert [each.code for each in judge(verdicts, **rules).obstacles] == obstacles.split(), (verdicts, rules)


def test_an_approval_counts_only_if_nothing_after_it_withdraws_it(judge):
    random = Random(2)
    for _ in range(200):
        verdicts = [
            random.choice([approve, approve, changes])(
                random.choice(["claude-1", "claude-2", "codex-1", "operator", "ghost"]),
                random.choice([HEAD, HEAD, OLD]),
            )
            for _ in range(random.randrange(7))
        ]
        requests = [(place, each) for place, each in enumerate(verdicts) if each.decision is Decision.CHANGES]
        approvals = [(place, each.reviewer) for place, each in enumerate(verdicts) if each == approve(each.reviewer)]
        approvers = INDEPENDENT & {
            name
            for place, name in approvals
            if not any(at > place and (each.commit == HEAD or each.reviewer == name) for at, each in requests)
        }
        objectors = INDEPENDENT & {
            each.reviewer
            for at, each in requests
            if each.commit == HEAD and not any(place > at and name == each.reviewer for place, name in approvals)
        }
        wanted = random.randrange(3)
        judged = judge(verdicts, approvals=wanted)
        assert set(judged.approvers) == approvers, verdicts
        assert bool(judged.obstacles) == (bool(objectors) or len(approvers) < wanted), verdicts
