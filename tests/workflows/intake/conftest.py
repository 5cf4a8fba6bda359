import pytest

from tests.support.autopilot import Pilot


@pytest.fixture
def pilot(world):
    return Pilot(world)
