from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from tests.support.world import wait_for
from workboard.board import reviews


@pytest.fixture
def project(plain_project):
    return plain_project


def merged(project):
    row = project.approved()
    project.operate("merge", row)
    return row


def outcomes(world):
    return [deploy["outcome"] for deploy in world.sql("select outcome from workboard.deploys order by id")]


@pytest.mark.slow
def test_a_deploy_runs_at_the_merged_commit_and_carries_each_row_once(project, tmp_path):
    project.configure(deploy=f'ls >{tmp_path}/live; test "$WORKBOARD_COMMIT" = $(git rev-parse HEAD)', verify="true")
    first = merged(project)
    earlier = project.site.tip()
    second, unmerged = merged(project), project.approved()
    assert project.operate("deploy", "--dry-run")["deploy"]["rows"] == [first, second]
    assert not (tmp_path / "live").exists()

    assert project.operate("deploy", "api", "--commit", earlier)["deploy"]["rows"] == [first]
    assert (tmp_path / "live").read_text().split() == ["README", f"work-{first}.txt"]
    assert project.operate("deploy")["deploy"]["rows"] == [second]
    assert f"Deploy of {earlier}: deployed. Verified" in project.notes(first)
    assert "Deploy" not in project.notes(unmerged)
    assert project.operate("deploy", "--commit", project.head(unmerged), code=1)["code"] == "not_merged"


def test_a_failure_is_recorded_and_its_rows_are_carried_again(world, project, tmp_path):
    row = merged(project)
    assert project.operate("deploy", code=2)["code"] == "no_deploy"
    project.operate("deploy", "--command", "exit 7", "--verify", f"touch {tmp_path}/verified", code=75)
    assert not (tmp_path / "verified").exists()
    project.operate("deploy", "--command", "true", "--verify", "false", code=75)
    deploy = project.operate("deploy", "--command", "true")["deploy"]
    assert (deploy["rows"], deploy["verified"]) == ([row], False)
    assert outcomes(world) == ["failed", "verify_failed", "deployed"]
    assert "`exit 7` exited with 7" in project.notes(row)


@pytest.mark.slow
def test_a_deploy_that_overruns_is_ended(project):
    project.configure(deploy="sleep 600", deploy_timeout="100ms")
    assert "did not finish" in project.operate("deploy", code=75)["message"]


@pytest.mark.slow
def test_a_service_that_a_deploy_starts_lives_on_and_blocks_no_later_deploy(project, tmp_path):
    project.operate("deploy", "--command", f"sleep 600 & echo $! >{tmp_path}/pid")
    service = psutil.Process(int((tmp_path / "pid").read_text()))
    try:
        project.operate("deploy", "--command", "true")
        assert service.status() != psutil.STATUS_ZOMBIE
    finally:
        service.kill()


@pytest.mark.slow
def test_no_deploy_starts_while_one_runs_even_if_its_workboard_was_killed(world, project, tmp_path):
    row = merged(project)
    project.configure(deploy="true")
    started, go = tmp_path / "started", tmp_path / "go"
    first = world.spawn("workboard", "deploy", "--command", f"touch {started}; until [ -e {go} ]; do sleep 0.05; done")
    try:
        wait_for(started.exists)
        assert project.operate("deploy", code=1)["code"] == "deploying"
        first.kill()
        first.communicate()
        assert project.operate("deploy", code=1)["code"] == "deploying"
    finally:
        go.touch()
    wait_for(lambda: world.workboard("deploy").code == 0)
    assert outcomes(world) == ["interrupted", "deployed"]
    assert "interrupted" in project.notes(row)


@pytest.mark.slow
def test_a_deploy_from_another_machine_is_respected_until_its_deadline(world, project):
    reviews.start_deploy(world.session().board, None, "api", project.site.tip(), [], "second:/api", timedelta(hours=1))
    assert "second:/api" in project.operate("deploy", "--command", "true", code=1)["message"]
    world.pass_time(3601)
    project.operate("deploy", "--command", "true")


@pytest.mark.slow
def test_a_deploy_that_is_refused_leaves_the_last_ones_checkout(world, project, tmp_path):
    project.operate("deploy", "--command", f"touch built; ln -s $PWD {tmp_path}/live")
    reviews.start_deploy(world.session().board, None, "api", project.site.tip(), [], "second:/api", timedelta(hours=1))
    project.operate("deploy", "--command", "true", code=1)
    assert (tmp_path / "live/built").exists()


@pytest.mark.slow
def test_a_deploy_whose_checkout_fails_is_recorded_as_failed(world, project):
    (world.session().settings.home / "scratch").write_text("in the way")
    project.operate("deploy", "--command", "true", code=75)
    assert outcomes(world) == ["failed"]


def test_a_token_in_a_failed_command_stays_off_the_board_and_out_of_the_log(world, github_project):
    token = github_project.site.token
    answer = github_project.operate("deploy", "--command", f"false {token}", code=75)
    assert token not in str(answer) + Path(answer["deploy"]["log"]).read_text()


def test_a_command_that_the_board_could_not_record_is_not_run(world, project):
    assert project.operate("deploy", "--command", "false \udcff", code=2)["code"] == "bad_text"
    assert outcomes(world) == []
