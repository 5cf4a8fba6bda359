import json
import shutil

import pytest

from tests.support.beads import write_beads
from tests.support.databases import new_database
from tests.support.world import run_in_process
from workboard.workflows.transfer.formats import detect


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


@pytest.fixture
def read(tmp_path):
    """Save text, bytes or a value as JSON, and return what is read from it by source id."""

    def run(content, name="backlog"):
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return {record.source_id: record for record in detect(tmp_path / name).records}

    return run


@pytest.fixture
def other(world, postgres, _template, tmp_path):
    """Run `workboard` on a second, empty board, whose roster has the same seats and no repository."""
    with new_database(postgres, _template) as url:
        env = {"WORKBOARD_URL": url, "WORKBOARD_HOME": str(tmp_path / "other")}
        (tmp_path / "other").mkdir()
        shutil.copy(world.home / "roster.toml", tmp_path / "other")

        def run(*argv, program="workboard", seat="operator", env=env):
            return run_in_process(program, argv, env | world.seat_env(seat))

        assert run("roster", "sync").code == 0
        yield run
