from contextlib import closing

import pytest

from tests.support.watchers import Watchers
from workboard.workflows.watch import watcher


@pytest.fixture
def watchers(world, monkeypatch):
    monkeypatch.setattr(watcher, "FIRST_READ_GRACE", 120)  # for a machine under load
    with closing(Watchers(world)) as watchers:
        yield watchers
