from tests.support.world import BRIEF, commit, git


def test_a_row_goes_from_inbox_to_done(world):
    repository = world.repo()
    row = world.ok("add", "Accept empty files in the parser", "--body", BRIEF, "--repo", "api")["row"]["id"]
    assert world.ok("move", row, "ready")["row"]["state"] == "ready"
    world.ok("edit", row, "--priority", 1, "--label", "parser")
    world.ok("note", row, "Mind the BOM.")
    assert [found["id"] for found in world.ok("ls", "parser", "--free")["rows"]] == [row]

    lease = world.ok("take", "--next", seat="a")["lease"]
    assert world.ok("extend", "--for", "1h", seat="a")["lease"]["fence"] == lease["fence"]
    assert world.ok("ls", "--mine", seat="a")["rows"][0]["holder"] == "a"
    head = commit(lease["worktree"])
    git(lease["worktree"], "push", "-qu", "origin", "HEAD")
    world.ok("release", "--to", "in_review", seat="a")

    repository.merge(lease["branch"])
    world.ok("move", row, "done")
    assert head in world.ok("show", row)["row"]["evidence"]
    assert "Mind the BOM." in world.task("show", row).out
    assert world.ok("ls")["total"] == 0
