"""Every text that tells a seat how to release gives the same command, and that command works."""

import re

from tests.support.world import git
from workboard.board import rows
from workboard.mcp.tools import TOOLS
from workboard.workflows.runner import prompts


def test_all_texts_give_one_command_to_release_code_and_it_works(world, tmp_path, monkeypatch):
    world.repo()
    row = world.add(repo="api")
    worktree = world.ok("take", row, seat="a")["lease"]["worktree"]
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert world.workboard("setup", "claude").code == 0
    texts = [
        (tmp_path / "claude/CLAUDE.md").read_text(),
        world.ok("prime", seat="a")["text"],
        world.ok("show", row)["next"],
        TOOLS["release"].__doc__,
        prompts.for_rows([rows.show(world.session().board, row)], []),
    ]
    found = [re.findall(r"work-task (release \w+ --to in_review[^`\n]*)", text) for text in texts]
    (command,) = {each.replace("ID", str(row)) for commands in found for each in commands}
    assert all(found)

    git(worktree, "commit", "--allow-empty", "-m", "Fix")
    assert world.ok(*command.split(), seat="a")["rows"][0]["state"] == "in_review"
