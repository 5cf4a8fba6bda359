import getpass
import hashlib
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.support.remotes import BareRemote
from tests.support.world import git
from workboard.adapters.git import refs
from workboard.adapters.git.refs import RemoteRefs
from workboard.core.claims import ClaimState, Timing
from workboard.core.errors import InvalidError, LeaseLostError, RefusedError, UnavailableError
from workboard.workflows.runner.ref_claims import BRANCH_PREFIX, RefClaims

KEY = "github:org/repo#123"
PREFIX = "refs/workboard/claims/"
REF = PREFIX + hashlib.sha1(KEY.encode()).hexdigest()
TIMING = Timing(timedelta(minutes=15), timedelta(minutes=2))


@pytest.fixture
def remote(tmp_path):
    return BareRemote(tmp_path / "claims.git")


@pytest.fixture
def claims(remote):
    return RefClaims(RemoteRefs(remote.url), PREFIX, TIMING, "box-a")


def rival(claims, minutes_later=0):
    return replace(claims, holder="box-b", now=lambda: datetime.now(UTC) + timedelta(minutes=minutes_later))


def test_claim_is_one_ref_whose_message_is_the_record(claims, remote):
    claims.acquire(KEY)
    assert remote.refs() == [REF]
    header, message = remote.commit_text(REF).split("\n\n")
    record = json.loads(message)
    assert record["holder"] == "box-a"
    assert record["nonce"]
    assert record["expiresAt"] / 1000 == pytest.approx(time.time() + 900, abs=120)
    assert f"{getpass.getuser()}@{socket.gethostname()}" not in header
    git(remote.path, "fsck", "--strict")


@pytest.mark.slow
def test_thirty_racers_with_one_name_and_one_clock_give_one_winner(claims, monkeypatch):
    moment = datetime.now(UTC)
    twin = replace(claims, now=lambda: moment)
    all_have_looked, put = threading.Barrier(30), RemoteRefs.put

    def put_together(*args, **expected):
        all_have_looked.wait()
        return put(*args, **expected)

    monkeypatch.setattr(RemoteRefs, "put", put_together)
    monkeypatch.setattr(refs, "time", SimpleNamespace(time=moment.timestamp, sleep=time.sleep))

    def race(_):
        try:
            return bool(twin.acquire(KEY))
        except RefusedError:
            return False

    with ThreadPoolExecutor(30) as pool:
        assert sum(pool.map(race, range(30))) == 1


def test_takeover_comes_only_after_expiry_and_skew(claims):
    claims.acquire(KEY)
    with pytest.raises(RefusedError, match="held by box-a"):
        rival(claims, 16).acquire(KEY)
    won, replaced = rival(claims, 18).acquire(KEY)
    assert (won.holder, replaced.holder) == ("box-b", "box-a")


def test_holder_that_has_seen_the_takeover_is_still_fenced(claims):
    mine, _ = claims.acquire(KEY)
    theirs, _ = rival(claims, 18).acquire(KEY)
    claims.show(KEY)
    for act in (claims.renew, claims.release):
        with pytest.raises(LeaseLostError, match="taken over by box-b"):
            act(mine)
    assert claims.show(KEY).commit == theirs.commit


def test_later_grant_to_the_same_holder_fences_the_earlier(claims):
    first, _ = claims.acquire(KEY)
    claims.release(first)
    claims.acquire(KEY)
    with pytest.raises(LeaseLostError):
        claims.renew(first)


def test_renewal_whose_answer_was_lost_does_not_fence_its_own_holder(claims, remote):
    known, _ = claims.acquire(KEY)
    claims.renew(known)
    assert claims.renew(known).nonce == known.nonce
    claims.release(known)
    assert remote.refs() == []


def test_push_that_landed_before_the_connection_broke_is_a_win(claims, remote):
    remote.hook("reference-transaction", '[ "$1" = committed ] && kill -9 $PPID; exit 0')
    won, _ = claims.acquire(KEY)
    assert claims.show(KEY).commit == won.commit


@pytest.mark.parametrize(
    ("message", "state"),
    [("not json", ClaimState.UNREADABLE), ('{"holder": "x", "expiresAt": 99999999999999}', ClaimState.IMPLAUSIBLE)],
)
def test_strange_record_is_reported_and_left_alone(claims, remote, message, state):
    commit = remote.plant(REF, message)
    with pytest.raises(RefusedError) as refused:
        claims.acquire(KEY)
    assert refused.value.code == "bad_claim"
    assert commit in refused.value.hint
    assert [(claim.commit, claim.state) for claim in claims.all()] == [(commit, state)]


def test_ref_that_is_no_commit_is_unreadable(claims, remote):
    git(remote.path, "update-ref", REF, git(remote.path, "hash-object", "-w", "--stdin", stdin="x"))
    assert claims.show(KEY).state is ClaimState.UNREADABLE


def test_removal_spares_a_claim_that_was_renewed_since_it_was_read(claims):
    mine, _ = claims.acquire(KEY)
    seen = claims.show(KEY)
    claims.renew(mine)
    assert not claims.remove(seen)
    assert claims.remove(claims.show(KEY))
    assert claims.all() == []


def test_host_that_takes_only_branches_gets_the_branch_prefix_suggested(claims, remote):
    remote.hook("update", 'case $1 in refs/heads/*) ;; *) echo "branches only"; exit 1;; esac')
    with pytest.raises(UnavailableError, match="branches only") as rejected:
        claims.acquire(KEY)
    assert BRANCH_PREFIX in rejected.value.hint
    assert replace(claims, prefix=BRANCH_PREFIX).acquire(KEY)[0].ref.startswith(BRANCH_PREFIX)


def test_unreachable_remote_is_unavailable_and_its_password_is_not_shown(claims):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/claims.git"
        with pytest.raises(UnavailableError) as failure:
            replace(claims, remote=RemoteRefs(url, timeout=5)).acquire(KEY)
    assert "hunter2" not in failure.value.message


def test_remote_is_found_by_its_name_in_a_clone_that_stays_untouched(claims, remote, tmp_path):
    git(tmp_path, "init", "--quiet", "clone")
    git(tmp_path / "clone", "remote", "add", "claims", "../claims.git")
    replace(claims, remote=RemoteRefs.named("claims", tmp_path / "clone")).acquire(KEY)
    assert remote.refs() == [REF]
    assert git(tmp_path / "clone", "count-objects").startswith("0 objects")


def test_credentials_that_are_included_for_the_clones_folder_apply_and_other_folders_do_not(
    claims, remote, tmp_path, monkeypatch
):
    git(tmp_path, "config", "--file", "global", "core.sshCommand", "false")
    for name, command in (("clone", 'for last; do :; done; exec sh -c "$last"'), ("other", "exit 1")):
        (tmp_path / f"{name}.sh").write_text(command)
        (tmp_path / f"{name}.inc").write_text(f"[core]\nsshCommand = sh {tmp_path}/{name}.sh\n")
        git(tmp_path, "config", "--file", "global", f"includeIf.gitdir:{tmp_path}/{name}/.path", f"{name}.inc")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    git(tmp_path, "init", "--quiet", "clone")
    git(tmp_path / "clone", "remote", "add", "origin", f"localhost:{remote.path}")
    replace(claims, remote=RemoteRefs.named("origin", tmp_path / "clone")).acquire(KEY)
    assert remote.refs() == [REF]


@pytest.mark.parametrize(
    "prefix", ["", "claims/", "refs/", "refs/x", "refs/heads/", "refs/a/*", "refs/a..b/", "refs/a b/"]
)
def test_bad_prefix_is_refused(claims, prefix):
    with pytest.raises(InvalidError, match="prefix"):
        replace(claims, prefix=prefix)


def test_remote_can_not_be_an_option(tmp_path):
    with pytest.raises(InvalidError):
        RemoteRefs.named("--verbose", tmp_path)
