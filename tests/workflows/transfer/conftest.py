import pytest

from tests.support.beads import write_beads


@pytest.fixture
def load(world, tmp_path):
    """Import records through the command, and return its report."""

    def run(records, *flags, name="issues.jsonl"):
        result = world.workboard("import", write_beads(tmp_path / name, records), *flags, "--json")
        assert result.code == 0, result
        return result.json

    return run


@pytest.fixture
def show(world):
    return lambda row: world.ok("show", row)["row"]
