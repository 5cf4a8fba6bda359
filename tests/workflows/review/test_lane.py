"""The batch lane. Each gate counts its runs in a file, so the tests don't take the lane's word for it."""

import shlex

import psutil
import pytest

from tests.support.forges.site import git
from tests.support.world import wait_for
from workboard.adapters.host.processes import has_ended

BAD = {"bad": "bad\n"}


@pytest.fixture
def project(plain_project):
    return plain_project


@pytest.fixture
def runs(project, tmp_path):
    """A gate that fails when the file `bad` exists. Gives the number of its runs so far."""
    tally = tmp_path / "runs"
    tally.touch()
    project.configure(gates=[{"run": f"echo >>{tally}; if [ -e bad ]; then echo found a bad file; exit 3; fi"}])
    return lambda: len(tally.read_text())


def once(marker, command):
    return f"if [ ! -e {marker} ]; then touch {marker}; {command}; fi"


def codes(answer):
    return {change["rows"][0]: [each["code"] for each in change["obstacles"]] for change in answer["changes"]}


@pytest.mark.slow
def test_eight_good_changes_land_with_one_gate_run(project, runs):
    rows = [project.approved() for _ in range(8)]
    assert project.operate("merge", "--batch")["gate_runs"] == runs() == 1
    assert [project.state(row) for row in rows] == ["done"] * 8
    assert len(project.site.files()) == 9
    assert len(git(project.site.clone, "worktree", "list").splitlines()) == 9


@pytest.mark.parametrize("place", [3, *(pytest.param(n, marks=pytest.mark.slow) for n in (0, 7))])
@pytest.mark.slow
def test_eight_changes_with_one_bad_land_seven_in_at_most_eight_runs(project, runs, place):
    rows = [project.approved(BAD if number == place else None) for number in range(8)]
    assert project.operate("merge", "--batch")["gate_runs"] == runs() <= 6
    assert [project.state(row) for row in rows] == ["ready" if number == place else "done" for number in range(8)]
    assert project.site.files() == {"README", *(f"work-{row}.txt" for row in rows if row != rows[place])}
    assert "found a bad file" in project.notes(rows[place])


@pytest.mark.slow
def test_the_lane_lands_through_each_kind_of_forge(any_project):
    any_project.configure(gates=[{"run": "test ! -e bad"}], merge_method="squash")
    rows = [any_project.approved(files) for files in (None, None, BAD, None)]
    any_project.operate("merge", "--batch")
    assert [any_project.state(row) for row in rows] == ["done", "done", "ready", "done"]


@pytest.mark.slow
def test_changes_that_are_bad_only_together_do_not_both_land(project):
    first, second = project.approved({"a": "a\n"}), project.approved({"b": "b\n"})
    project.operate("merge", "--batch", "--gate", "! [ -e a -a -e b ]")
    assert (project.state(first), project.state(second)) == ("done", "ready")


@pytest.mark.slow
def test_only_approved_changes_join_and_only_the_gates_of_their_paths_run(project, tmp_path):
    gates = [{"run": f"echo {name} >>{tmp_path}/ran", "paths": [name]} for name in ("docs", "src", "src2")]
    project.configure(gates=gates)
    approved, unreviewed = project.approved({"src2/a.py": "x\n"}), project.submit({"docs/a.md": "x\n"})
    assert codes(project.operate("merge", "--batch")) == {approved: [], unreviewed: ["needs_approval"]}
    assert (tmp_path / "ran").read_text() == "src2\n"


@pytest.mark.slow
def test_a_conflict_returns_only_the_row_that_conflicts(project, runs):
    rows = [project.approved(files) for files in ({"README": "one\n"}, {"README": "two\n"}, None)]
    assert codes(project.operate("merge", "--batch"))[rows[1]] == ["conflict"]
    assert ([project.state(row) for row in rows], runs()) == (["done", "ready", "done"], 1)


@pytest.mark.slow
def test_a_change_that_conflicts_only_with_the_culprit_lands(project, runs):
    bad, good = project.approved({"README": "one\n"} | BAD), project.approved({"README": "two\n"})
    project.operate("merge", "--batch")
    assert (project.state(bad), project.state(good)) == ("ready", "done")


@pytest.mark.slow
def test_a_gate_that_fails_on_the_base_blames_nobody(project):
    project.configure(gates=[{"run": "false", "paths": ["docs"]}, {"run": "true"}])
    code, docs = project.approved(), project.approved({"docs/a.md": "x\n"})
    assert codes(project.operate("merge", "--batch")) == {code: [], docs: ["base_red"]}
    assert project.state(docs) == "in_review"


@pytest.mark.slow
def test_a_change_whose_head_moves_during_the_gate_is_left_and_the_rest_retested(world, project, tmp_path):
    moved, dependent = project.approved({"needed": "x\n"}), project.approved({"needs": "x\n"})
    push = f"cd {project.worktrees[moved]}; git commit -qm more --allow-empty; git push -q origin HEAD"
    gate = f"({once(tmp_path / 'pushed', push)}); [ -e needed -o ! -e needs ]"
    assert codes(project.operate("merge", "--batch", "--gate", gate, code=75)) == {
        moved: ["head_moved"],
        dependent: ["gate_failed"],
    }
    assert project.site.files() == {"README"}


@pytest.mark.slow
def test_a_base_that_moves_during_the_gate_is_tested_again(project, tmp_path):
    row = project.approved({"a": "a\n"})
    project.site.push("next", {"b": "b\n"})
    gate = once(tmp_path / "moved", f"git -C {project.site.desk} push -q origin HEAD:main") + "; ! [ -e a -a -e b ]"
    assert codes(project.operate("merge", "--batch", "--gate", gate, code=75)) == {row: ["gate_failed"]}


@pytest.mark.slow
def test_a_gate_that_overruns_is_red(project):
    project.configure(gate_timeout="15s")
    row = project.approved(BAD)
    project.operate("merge", "--batch", "--gate", "[ ! -e bad ] || sleep 600", code=75)
    assert "did not finish in 15s" in project.notes(row)


@pytest.mark.slow
def test_one_lane_runs_at_a_time_and_a_killed_one_loses_nothing(world, project, runs, tmp_path):
    rows = [project.approved(), project.approved()]
    pid = tmp_path / "pid"
    lane = world.spawn("workboard", "merge", "--batch", "--gate", f"echo $$ >{shlex.quote(str(pid))}; exec sleep 600")
    try:
        gate = psutil.Process(int(wait_for(lambda: pid.exists() and pid.read_text())))
        assert project.operate("merge", "--batch", code=1)["code"] == "lane_busy"
    finally:
        lane.kill()
        lane.communicate()
    wait_for(lambda: has_ended(gate))
    assert [project.state(row) for row in rows] == ["in_review"] * 2

    # As if it had died a moment later, between a merge and the board.
    git(project.worktrees[rows[0]], "push", "-q", "origin", "HEAD:main")
    project.operate("merge", "--batch")
    assert ([project.state(row) for row in rows], runs()) == (["done"] * 2, 1)


@pytest.mark.slow
def test_a_gate_is_not_given_the_forges_token(github_project):
    row = github_project.approved(BAD)
    github_project.operate("merge", "--batch", "--gate", "env | grep -e _FORGE_ -e D_COMMIT; test ! -e bad", code=75)
    assert "WORKBOARD_COMMIT=" in github_project.notes(row)
    assert github_project.site.token not in github_project.notes(row)


@pytest.mark.slow
def test_secrets_that_a_gate_finds_by_itself_stay_off_the_board(github_project, tmp_path):
    row, token = github_project.approved(BAD), github_project.site.token
    (tmp_path / "found").write_text(f"TOKEN={token}\norigin https://me:s3cret@example.invalid/api\n")
    github_project.operate("merge", "--batch", "--gate", f"cat {tmp_path}/found; test ! -e bad", code=75)
    assert "TOKEN=***\norigin https://***@example.invalid/api" in github_project.notes(row)
