import pytest

from tests.support.forges.site import git
from workboard.adapters.git.refs import RefMovedError, RemoteRefs

REF = "refs/workboard/claims/one"


def test_a_remote_with_sha256_names_keeps_messages_like_any_other(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "--object-format=sha256")
    remote = RemoteRefs(str(tmp_path))
    assert remote.read(REF) is None
    first = remote.put(REF, "first", expected=None)
    with pytest.raises(RefMovedError):
        remote.put(REF, "rival", expected=None)
    second = remote.put(REF, "second", expected=first.commit)
    assert (remote.read(REF), len(second.commit), remote.has(second.commit)) == (second, 64, True)
    remote.delete(REF, expected=second.commit)
    assert remote.read(REF) is None
