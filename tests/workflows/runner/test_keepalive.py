"""Renewal and its deadline, with real git-ref claims on a clock that the test moves."""

from pathlib import Path

import pytest

from tests.support.runners import CLAIMS
from tests.support.world import git, wait_for
from workboard.adapters.host.processes import uptime
from workboard.core.claims import Timing, key_digest
from workboard.workflows.runner import job
from workboard.workflows.runner.issues import Issues
from workboard.workflows.runner.job import Keepalive

TIMING = Timing(CLAIMS.ttl, CLAIMS.skew)
TTL, DUE = 900, 300


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(job, "uptime", clock)
    return clock


@pytest.fixture
def kept(issues, clock):
    kept = Keepalive(issues.provider().acquire([issues.add()], 0), TIMING, asked_at=0)
    yield kept
    kept.stop()


@pytest.mark.usefixtures("prompt_checks")
def test_deadline_falls_before_the_expiry_and_moves_unasked_at_a_third_of_the_ttl(kept, clock):
    assert (kept.confirm(), kept.deadline) == (True, TTL - 30)
    clock.now = DUE
    assert wait_for(lambda: kept.deadline == DUE + TTL - 30)


def test_deadline_counts_from_before_a_slow_renewal_was_sent(kept, clock, monkeypatch):
    renew = kept.claim.renew

    def slowly():
        renew()
        clock.now += 100

    monkeypatch.setattr(kept.claim, "renew", slowly)
    clock.now = DUE
    assert kept.confirm()
    assert kept.deadline == DUE + TTL - 30


def test_early_claim_whose_renewal_fails_may_not_start_until_one_succeeds(kept, clock, issues):
    origin = Path(issues.site.origin)
    away = origin.rename(origin.with_name("away"))
    clock.now = DUE
    assert not kept.confirm()
    assert (kept.deadline, kept.loss) == (TTL - 30, None)
    away.rename(origin)
    assert kept.confirm()


@pytest.mark.slow
def test_batch_starts_without_the_claim_that_was_lost_while_the_rest_were_won(issues, clock, monkeypatch):
    early, late = issues.add(), issues.add()
    prepare = Issues.prepare

    def slowly(*args):
        git(issues.site.origin, "update-ref", "-d", CLAIMS.ref_prefix + key_digest(early.key))
        clock.now = uptime() + DUE + 1
        return prepare(*args)

    monkeypatch.setattr(Issues, "prepare", slowly)
    runs = issues.run(issues.finish, "--batch", "2").json["runs"]
    assert [(run["key"], run["outcome"]) for run in runs] == [(early.key, "fenced"), (late.key, "completed")]
    assert not issues.is_finished(early)
