import pytest

from tests.support.seats import Floor
from tests.support.tmux import private_tmux


@pytest.fixture
def floor(world, monkeypatch):
    with private_tmux() as tmux:
        yield Floor(world, tmux, monkeypatch)
