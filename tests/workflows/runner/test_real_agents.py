"""The handbook's command for each vendor, run for real against the mock model API."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.rig import open_rig
from tests.support.world import GIT_ENV, git

HANDBOOK = Path(__file__).parents[3] / "handbook/runners.md"


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("vendor", ["claude", "codex", "gemini"])
def test_headless_agent_finishes_a_row(calm_world, vendor):
    world = calm_world
    if not world.connection.info.host.startswith("/"):
        pytest.skip("only a Unix socket reaches the board from the agents' network namespace")
    command = re.search(rf"\| `({vendor} .*)` \|", HANDBOOK.read_text())[1]
    repository = world.repo()
    world.configure(f"[vendors.{vendor}]\nunmetered = true", seats={"headless": f'vendor = "{vendor}"'})
    row = world.add(repo="api")

    with open_rig(vendor) as rig:
        rig.env |= world.env | GIT_ENV
        rig.model.on(
            "If your shell can't find work-task, it is (.+)",
            "echo hello > greeting && git add greeting && git commit -qm Greet && git push -qu origin HEAD",
            r"\1 note $WORKBOARD_ITEMS Pushed && work-task release --to in_review",
        )
        done = rig.run("workboard", "run", "--once", "--as", "headless", "--json", "--", *shlex.split(command))

    (run,) = json.loads(done.stdout)["runs"]
    assert (run["outcome"], run["exit_code"]) == ("completed", 0), Path(run["log"]).read_text()
    assert world.row(row)["state"] == "in_review"
    assert git(repository.origin, "show", f"{world.row(row)['branch']}:greeting") == "hello"
