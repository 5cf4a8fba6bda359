"""Claude Code, Codex, Copilot CLI and Gemini CLI themselves, calling the MCP server that `setup` registers."""

from pathlib import Path

import psutil
import pytest

from tests.support.model_api.script import Step
from tests.support.real_seats import SEAT, real_seat
from tests.support.world import wait_for
from workboard.adapters.host.processes import find

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

APPROVE = 'default_tools_approval_mode = "approve"\n'


def tool(name, **arguments):
    return Step(tool=name, arguments=arguments)


def with_tools(pane):
    """Codex takes a prompt while its MCP servers are still starting, and has none of their tools until they answer."""
    wait_for(lambda: "total" in pane.run(tool("ls"))[0], seconds=180)
    return pane


@pytest.fixture(params=["claude", "codex", "copilot", "gemini"])
def seat(request, board_url, monkeypatch):
    with real_seat(request.param, board_url, monkeypatch) as seat:
        seat.world.repo()
        if request.param == "codex":  # the operator's own permission, which goes in the entry that setup makes
            seat.workboard("setup", "codex")
            config, header = seat.rig.home / ".codex/config.toml", "[mcp_servers.workboard]\n"
            config.write_text(config.read_text().replace(header, header + APPROVE))
        seat.rig.env["GITEA_TOKEN"] = "made-up"
        seat.launch()
        with_tools(seat.pane)
        yield seat


def test_an_agent_takes_and_releases_through_mcp_as_the_same_instance_as_its_shell(seat):
    agent = psutil.Process(int(seat.rig.tmux("display-message", "-p", "-t", seat.pane.id, "#{pane_pid}")))
    children = (find(each.pid) for each in agent.children(recursive=True))  # a hook among them may just have ended
    env = psutil.Process(next(each.pid for each in children if each and each.argv()[-1:] == ["mcp"])).environ()
    assert (env.get("GITEA_TOKEN"), env.get("GH_TOKEN", "")) == ("made-up", "")

    row = seat.world.add(repo="api")
    (taken,) = seat.pane.run(tool("take", ids=[row]))
    assert seat.world.row(row)["holder"] == SEAT, taken
    worktree = seat.world.ok("show", row)["row"]["lease"]["worktree"]
    assert worktree in taken
    assert (Path(worktree) / "README.md").exists()
    (released,) = seat.pane.run(tool("release", to="blocked", reason="needs a ruling"))
    assert (seat.world.row(row)["state"], seat.world.row(row)["holder"]) == ("blocked", None), released

    launched, by_hand = seat.pane, with_tools(seat.start_by_hand())
    for holder, other in ((launched, by_hand), (by_hand, launched)):
        row = seat.world.add(kind="research")
        (taken,) = holder.run(tool("take", ids=[row]))
        assert "other_instance" in other.run(tool("release", to="ready"))[0], taken
        said = holder.run("work-task release --to ready", f"work-task take {row}", tool("release", to="ready"))
        outcomes = [attempt["outcome"] for attempt in seat.world.ok("show", row)["row"]["attempts"]]
        assert outcomes == ["released", "released"], said
