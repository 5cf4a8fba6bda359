import fcntl

import pytest

from workboard.core.files import LockBusyError, locked


def test_a_lock_whose_file_is_deleted_as_it_is_acquired_still_excludes_others(tmp_path, monkeypatch):
    path, flock = tmp_path / "lock", fcntl.flock

    def after_the_holder_deleted_it(file, how):
        monkeypatch.undo()
        path.unlink()
        flock(file, how)

    monkeypatch.setattr(fcntl, "flock", after_the_holder_deleted_it)
    with locked(path, wait=60), pytest.raises(LockBusyError), locked(path, wait=0):
        pass
