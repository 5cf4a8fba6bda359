import pytest

from tests.support.autopilot import Pilot


@pytest.fixture
def pilot(floor):
    return Pilot(floor.world)
