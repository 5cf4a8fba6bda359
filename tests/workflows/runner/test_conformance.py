"""What both claim providers promise. Each test runs on leases, on a bare repository, and on a real Gitea."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.world import finish
from workboard.core.errors import LeaseLostError, RefusedError
from workboard.workflows.runner.work import RunOutcome

MINUTE = 60
# Holds a lock named for its item, and records whether another agent had it.
ALONE = """
import fcntl, os, sys, time
item = os.environ["WORKBOARD_ITEMS"]
lock = open(f"{sys.argv[1]}/{item}.lock", "w")
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    item = "twice"
print(item, os.environ["WORKBOARD_SEAT"], file=open(f"{sys.argv[1]}/starts", "a"), flush=True)
os.set_inheritable(lock.fileno(), True)
os.execvp("sh", ["sh", "-c", sys.argv[2]])
"""
ON_GITEA = pytest.param("gitea_issues", marks=pytest.mark.slow)


@pytest.fixture(params=["rows", "issues", ON_GITEA])
def any_backlog(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def acquire(any_backlog):
    claims = []

    def acquire(item, seat="a"):
        claims.append(any_backlog.provider(seat).acquire([item], 0))
        return claims[-1]

    yield acquire
    for claim in claims:
        claim.close()


# test_ref_claims.py has a harder race on a bare repository.
@pytest.mark.parametrize("any_backlog", ["rows", ON_GITEA], indirect=True)
def test_thirty_racers_give_one_winner(any_backlog):
    item = any_backlog.add()
    providers = [any_backlog.provider(seat) for seat in any_backlog.world.add_seats(*(f"r{n}" for n in range(30)))]
    start = threading.Barrier(30)

    def race(provider):
        start.wait()
        try:
            provider.acquire([item], 0).close()
        except RefusedError as refusal:
            return refusal.code
        return "won"

    with ThreadPoolExecutor(30) as pool:
        assert sorted(pool.map(race, providers)) == ["held"] * 29 + ["won"]


def test_claim_excludes_others_until_it_is_released(any_backlog, acquire):
    item = any_backlog.add()
    claim = acquire(item)
    with pytest.raises(RefusedError, match="held by a"):
        acquire(item, "b")
    assert [settled.outcome for settled in claim.settle(None)] == [RunOutcome.STOPPED]
    assert not any_backlog.is_claimed(item)
    assert list(acquire(item, "b").items) == [item]


def test_renewal_holds_for_a_whole_ttl_more(any_backlog, acquire):
    item = any_backlog.add()
    claim = acquire(item)
    any_backlog.pass_time(10 * MINUTE)
    claim.renew()
    any_backlog.pass_time(10 * MINUTE)
    with pytest.raises(RefusedError):
        acquire(item, "b")


def test_expired_claim_can_not_be_renewed(any_backlog, acquire):
    claim = acquire(any_backlog.add())
    any_backlog.pass_time(16 * MINUTE)
    with pytest.raises(LeaseLostError) as lost:
        claim.renew()
    assert lost.value.code == "expired"


def test_former_holder_can_neither_renew_nor_release_after_a_takeover(any_backlog, acquire):
    item = any_backlog.add()
    former = acquire(item)
    any_backlog.pass_time(18 * MINUTE)
    successor = acquire(item, "b")
    with pytest.raises(LeaseLostError):
        former.renew()
    with pytest.raises(LeaseLostError):
        former.settle(None)
    successor.renew()


def test_broken_claim_fences_its_holder(any_backlog, acquire):
    item = any_backlog.add()
    claim = acquire(item)
    any_backlog.break_claim(item)
    with pytest.raises(LeaseLostError) as lost:
        claim.renew()
    assert lost.value.code == "fenced"


def test_claims_that_expire_count_as_failed_attempts(any_backlog, acquire):
    item = any_backlog.add()
    for seat in "abc":
        acquire(item, seat)
        any_backlog.pass_time(18 * MINUTE)
    with pytest.raises(RefusedError) as refused:
        acquire(item)
    assert refused.value.code == "attempts"
    assert any_backlog.provider().candidates(()) == []


@pytest.mark.slow
def test_three_runners_drain_a_backlog_and_start_nothing_twice(any_backlog, tmp_path, request):
    # A hundred issues keep Gitea busy for minutes: WORKBOARD_TEST_GITEA_ITEMS=100 asks for them.
    on_gitea = "gitea_issues" in request.fixturenames
    count = int(os.environ.get("WORKBOARD_TEST_GITEA_ITEMS", 9)) if on_gitea else 100
    items = [any_backlog.add() for _ in range(count)]
    (tmp_path / "alone.py").write_text(ALONE)
    agent = f'exec {sys.executable} -S {tmp_path}/alone.py {tmp_path} "{any_backlog.finish}"'
    runners = [any_backlog.spawn(agent, "--once", "--max-agents", "2", seat=seat) for seat in "abc"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda runner: finish(runner, 800), runners))

    starts = [line.split() for line in (tmp_path / "starts").read_text().splitlines()]
    assert sorted(number for number, _ in starts) == sorted(str(item.number) for item in items)
    assert len({seat for _, seat in starts}) > 1
    assert sum(result.json["counters"]["completed"] for result in results) == count
    assert any_backlog.provider().candidates(()) == []


def test_after_a_usage_limit_nothing_more_starts_and_no_attempt_is_spent(any_backlog):
    any_backlog.add(), any_backlog.add()
    assert any_backlog.outcomes("echo 'Error: 429 Too Many Requests'; exit 1", "--max-attempts", "1") == ["stopped"]
