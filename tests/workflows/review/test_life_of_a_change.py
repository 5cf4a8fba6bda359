"""One row from take to cleanup, on a plain remote, the GitHub stand-in and a real Gitea."""

from tests.support.forges.site import commit, git


def test_a_row_goes_from_take_through_two_reviews_to_merge_deploy_and_cleanup(world, any_project, tmp_path):
    project, site = any_project, any_project.site
    hosted = site.keys["forge"] != "none"
    project.configure(review_rows=True, other_vendor=True, merge_method="squash", deploy=f"cp feature {tmp_path}/live")
    project.configure(required_checks=["ci"] if hosted else None)

    row = project.submit({"feature": "first try\n"})
    first = project.head(row)
    assert (project.state(row), world.row(row)["head_commit"]) == ("in_review", first)
    assert world.fails(1, "take", "--next", seat="claude-2")["code"] == "nothing_free"
    lease = world.ok("take", "--next", seat="codex-1")["lease"]
    assert git(lease["worktree"], "rev-parse", "HEAD") == first
    assert project.review(row)["review_row"] == lease["rows"][0]
    assert project.obstacles(row) == (["checks_absent"] if hosted else [])

    second = project.push_more(row, {"feature": "second try\n"})
    if hosted:
        site.set_check(second, "ci", "success")
    assert project.operate("merge", row, code=1)["code"] == "needs_approval"
    assert [change["outcome"] for change in project.operate("reconcile")["changes"]] == ["new_head"]
    again = world.ok("take", "--next", seat="codex-2")["lease"]
    assert git(again["worktree"], "rev-parse", "HEAD") == second
    project.review(row, seat="codex-2")

    assert world.fails(1, "move", row, "done")["code"] == "not_merged"
    (merged,) = project.operate("merge", row)["changes"]
    assert (merged["commit"], merged["approvers"], merged["merge_commit"]) == (second, ["codex-2"], site.tip())
    assert project.state(row) == "done"
    assert second in world.row(row)["evidence"]

    assert project.operate("deploy")["deploy"]["rows"] == [row]
    assert (tmp_path / "live").read_text() == "second try\n"

    site.delete_branch(world.row(row)["branch"])
    cleaned = project.operate("cleanup")
    assert (len(cleaned["removed"]), cleaned["kept"]) == (3, [])
    assert not project.worktrees[row].exists()
    assert git(site.clone, "branch", "--format=%(refname:short)") == "main"
    assert all(site.token not in str(event) for event in world.sql("select * from workboard.events") if hosted)


def test_rework_by_another_seat_goes_to_the_same_pull_request(world, any_project):
    project = any_project
    row = project.submit()
    url = world.row(row)["pr_url"]
    project.review(row, "changes", "--comment", "Handle the empty case.")
    assert project.state(row) == "ready"
    assert "Handle the empty case." in project.notes(row)

    worktree = project.take(row, seat="claude-2")
    head = commit(worktree, {"fix": "fixed\n"})
    git(worktree, "push", "-q", "-u", "origin", "HEAD")
    world.ok("release", "--to", "in_review", seat="claude-2")
    assert (world.row(row)["pr_url"], world.row(row)["head_commit"], project.head(row)) == (url, head, head)

    project.review(row)
    project.operate("merge", row)
    assert project.site.files() == {"README", f"work-{row}.txt", "fix"}
