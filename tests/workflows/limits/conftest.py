import pytest

from tests.support.jobs import PressureFiles


@pytest.fixture
def pressure(world):
    files = PressureFiles(world.folder)
    world.configure(files.toml + 'thaw_after = "200ms"\ninterval = "20ms"\n')
    return files
