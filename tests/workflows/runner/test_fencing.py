"""Whatever ends a claim ends the agent's whole tree."""

import os
import shlex
import signal
from contextlib import ExitStack, contextmanager
from subprocess import PIPE, Popen

import psutil
import pytest

from tests.support.islands import open_hub
from tests.support.jobs import is_stopped
from tests.support.runners import CLAIMS
from tests.support.strays import Strays
from tests.support.world import BIN, finish, wait_for
from workboard.adapters.host import jobs
from workboard.adapters.host.processes import uptime
from workboard.core.pressure import Level, Pressure
from workboard.workflows.limits.governor import Governor, JobOutcome
from workboard.workflows.runner import job
from workboard.workflows.work.session import Session

SHORTEST = ("--ttl", "30s", "--skew", "1s")


@contextmanager
def working(backlog, strays, *flags):
    with backlog.spawn(f"exec {shlex.join(strays.argv)}", "--once", *flags) as runner:
        try:
            strays.wait_until_started()
            yield runner
        finally:
            runner.kill()


def outcomes(runner):
    return [run["outcome"] for run in finish(runner).json["runs"]]


@pytest.mark.slow
def test_stopped_runner_kills_its_agent_and_frees_the_item_at_no_cost(backlog, strays):
    item = backlog.add()
    with working(backlog, strays) as runner:
        runner.terminate()
        assert outcomes(runner) == ["stopped"]
    assert strays.living == []
    assert not backlog.is_claimed(item)
    assert backlog.outcomes(backlog.finish, "--max-attempts", "1") == ["completed"]


@pytest.mark.slow
def test_agent_dies_with_a_runner_that_gets_sigkill(rows, strays):
    rows.add()
    with working(rows, strays) as runner:
        runner.kill()
        assert wait_for(lambda: not strays.living)


@pytest.mark.slow
def test_agent_under_a_git_ref_claim_is_frozen_with_its_strays_and_thawed_without_a_board(issues, strays):
    issues.add()
    settings = issues.world.session().settings._replace(url=issues.env["WORKBOARD_URL"])
    with working(issues, strays), Session(settings) as session:
        wait_for(lambda: jobs.launched(issues.world.home))
        governor = Governor(session)
        governor.step(Pressure(Level.CRITICAL, "short"), 0)
        assert all(map(is_stopped, strays.living))
        assert [action.outcome for action in governor.thaw_all(unchecked=False)] == [JobOutcome.THAWED]


@pytest.mark.slow
def test_restarted_runner_clears_up_after_one_that_died_with_its_keeper(rows, tmp_path):
    strays = Strays(tmp_path / "marked", ["child", "daemon"])
    rows.add()
    with working(rows, strays) as runner:
        wait_for(lambda: jobs.launched(rows.world.home))
        runner.send_signal(signal.SIGSTOP)
        (keeper,) = psutil.Process(runner.pid).children()
        keeper.kill()
    (run,) = rows.run("true").json["runs"]
    assert strays.living == []
    assert run["detail"].startswith("attempt 2 of 3")


@pytest.fixture
def interrupted(strays, prompt_checks, monkeypatch):
    """Run an agent in this process, do something to its claim, and have the next renewal fall due."""

    def run(backlog, act):
        with backlog.in_thread(strays.argv) as report:
            strays.wait_until_started()
            act()
            monkeypatch.setattr(job, "uptime", lambda: uptime() + CLAIMS.ttl.total_seconds() / 3)
            return [run.outcome for run in report.result(60).runs]

    return run


def test_agent_is_killed_when_its_claim_is_broken(backlog, strays, interrupted):
    item = backlog.add()
    assert interrupted(backlog, lambda: backlog.break_claim(item)) == ["fenced"]
    assert strays.living == []


def test_agent_is_killed_when_its_lease_has_expired(rows, strays, interrupted):
    rows.add()
    assert interrupted(rows, lambda: rows.pass_time(3600)) == ["lost"]
    assert strays.living == []


@pytest.mark.slow
def test_agent_that_hands_its_row_back_may_not_go_on_with_it(rows):
    rows.add()
    (run,) = rows.run("work-task release --to ready; sleep 100").json["runs"]
    assert (run["outcome"], run["exit_code"]) == ("failed", None)


@pytest.mark.slow
def test_agent_that_has_finished_its_row_may_say_goodbye(rows):
    rows.add()
    (run,) = rows.run(f"{rows.finish}; sleep 1.5").json["runs"]
    assert (run["outcome"], run["exit_code"]) == ("completed", 0)


@pytest.mark.slow
def test_runner_that_is_cut_off_has_killed_its_agent_before_another_starts(backlog, strays, tmp_path):
    backlog.add()
    with open_hub() as hub:
        backlog.serve_through(hub)
        flags = [*SHORTEST, "--interval", "500ms"]

        def start(seat, script):
            enter, cut = hub.island()
            argv = [*enter, BIN / "workboard", *backlog.argv(script, *flags, "--as", seat)]
            return Popen(argv, env=os.environ | backlog.env, text=True, stdout=PIPE, stderr=PIPE), cut

        first, cut = start("a", f"exec {shlex.join(strays.argv)}")
        with first, ExitStack() as stack:
            stack.callback(first.kill)
            strays.wait_until_started()
            pids = " ".join(str(process.pid) for process in strays.processes)
            seen = tmp_path / "seen"
            second, _ = start(
                "b", f"for pid in {pids}; do [ -d /proc/$pid ] && echo $pid; done > {seen}; {backlog.finish}"
            )
            stack.enter_context(second)
            stack.callback(second.kill)
            assert second.stderr.readline().startswith("claims:")
            cut()

            assert any("completed 1" in line for line in second.stderr)
            assert seen.read_text() == ""
            assert any(" lost: " in line for line in first.stderr)
