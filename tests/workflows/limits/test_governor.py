import os
import shlex
import shutil
import signal
import subprocess
from contextlib import ExitStack

import psutil
import pytest

from tests.support.jobs import DETACH, SLEEP, is_gone, is_stopped, name_of, shell_tree, sleepers
from tests.support.world import BIN, finish, wait_for
from workboard.adapters.host import freezer, jobs
from workboard.adapters.host.tree import send
from workboard.core.pressure import Level, Pressure
from workboard.workflows.limits import host
from workboard.workflows.limits.governor import Governor
from workboard.workflows.work.session import Session

CRITICAL, LOADED, NORMAL, UNKNOWN = (
    Pressure(Level(name), name) for name in ("critical", "loaded", "normal", "unknown")
)


@pytest.fixture
def launch(world):
    """Start a governed job, and return its sleeping process."""
    with ExitStack() as stack:

        def launch(script=f"{SLEEP} & wait", **lease):
            tree, root = stack.enter_context(shell_tree(script, world.home))
            sleeper = wait_for(lambda: sleepers(tree))[0]
            stack.enter_context(jobs.governed(world.home, tree, root.pid, [script], **lease))
            return sleeper

        yield launch


@pytest.fixture
def governor(world):
    return Governor(world.session())


@pytest.fixture
def boardless(world):
    """A governor whose board is down."""
    with Session(world.session().settings._replace(url=f"host={world.folder}/nothing")) as session:
        yield Governor(session)


def logged(world):
    found = world.sql("select kind from workboard.events where kind like 'job_%' order by seq")
    return [event["kind"] for event in found]


def events(world):
    assert host.deliver_events(world.session())
    return logged(world)


def calm_for_a_minute(governor):
    governor.step(NORMAL, 1000)
    governor.step(NORMAL, 1060)


def test_only_launched_jobs_are_frozen_and_only_past_the_high_water_mark(world, governor, launch):
    job = launch(f"{DETACH}; {SLEEP}; true")
    (tree,) = [each.tree(world.home) for each in jobs.launched(world.home)]
    wait_for(lambda: len(sleepers(tree)) == 2)
    with shell_tree(SLEEP) as (_, bystander):
        for pressure in (NORMAL, LOADED, UNKNOWN):
            governor.step(pressure, 0)
        assert not is_stopped(job)
        governor.step(CRITICAL, 1)
        governor.step(CRITICAL, 2)
        assert [is_stopped(process) for process in tree.processes()] == [True] * 3
        assert not is_stopped(psutil.Process(bystander.pid))
    assert events(world) == ["job_frozen"]


def test_jobs_are_thawed_one_at_a_time_each_after_an_unbroken_calm(world, governor, launch):
    first, second = launch(), launch()
    story = [(0, CRITICAL), (10, NORMAL), (60, LOADED), (70, NORMAL), (100, UNKNOWN), (110, NORMAL), (169, NORMAL)]
    for now, pressure in story:
        governor.step(pressure, now)
    assert (is_stopped(first), is_stopped(second)) == (True, True)
    for now, expected in ((170, (False, True)), (229, (False, True)), (230, (False, False))):
        governor.step(NORMAL, now)
        assert (is_stopped(first), is_stopped(second)) == expected
    assert events(world) == ["job_frozen"] * 2 + ["job_thawed"] * 2


def test_a_job_that_someone_continued_is_frozen_again(governor, launch):
    job = launch()
    governor.step(CRITICAL, 0)
    job.resume()
    governor.step(CRITICAL, 1)
    assert is_stopped(job)


def test_a_freeze_that_did_not_take_is_told_once_and_never_as_done(world, governor, launch, monkeypatch):
    launch()
    monkeypatch.setattr(freezer, "send", lambda *_: None)  # as for a process of another user
    monkeypatch.setattr(freezer, "_VERIFY_SECONDS", 0)
    governor.step(CRITICAL, 0)
    governor.step(CRITICAL, 1)
    assert events(world) == ["job_freeze_failed"]


def test_a_terminal_and_a_workboard_command_inside_a_job_keep_running(world, governor, launch, tmp_path_factory):
    socket = tmp_path_factory.mktemp("t") / "s"
    tmux = f"tmux -f /dev/null -S {socket} new-session -d 'exec cat'"
    job = launch(f"{tmux}; {SLEEP} | {BIN}/work-task add Title --body-file - --as a")
    (tree,) = [each.tree(world.home) for each in jobs.launched(world.home)]
    wait_for(lambda: {"cat", "work-task"} <= {name_of(process) for process in tree.processes()})
    governor.step(CRITICAL, 0)
    assert is_stopped(job)
    running = {name_of(process)[:4] for process in tree.processes() if not is_stopped(process)}
    assert running == {"tmux", "cat", "work"}


@pytest.mark.slow
def test_a_postgres_server_that_a_job_restarted_is_neither_frozen_nor_ended(world, governor, launch, tmp_path):
    env = f"env -u WORKBOARD_URL WORKBOARD_HOME={world.home} {BIN}/workboard"
    try:
        job = launch(f"{env} init >/dev/null; {SLEEP}; true")
        governor.step(CRITICAL, 0)
        assert is_stopped(job)
        assert subprocess.run([*shlex.split(env), "db", "status"], capture_output=True, timeout=60).returncode == 0
        (pid_file,) = world.home.glob("**/postmaster.pid")
        server = int(pid_file.read_text().split()[0])
        assert jobs.launched(world.home)[0].tree(world.home).end()
        assert (is_gone(job.pid), is_gone(server)) == (True, False)
    finally:
        subprocess.run([*shlex.split(env), "db", "stop"], capture_output=True)


@pytest.mark.parametrize("loss", ["expired", "forced", "retaken"])
@pytest.mark.slow
def test_a_job_whose_lease_was_lost_while_frozen_ends_without_running_again(world, governor, launch, loss):
    row, sign = world.add(), world.folder / "ran"
    world.ok("take", row, seat="a")
    job = launch(f"trap 'touch {sign}' TERM CONT; {SLEEP} & wait", seat="a")
    governor.step(CRITICAL, 0)
    if loss == "forced":
        world.ok("release", row, "--to", "ready", "--force", "--reason", "stuck")
    else:
        world.pass_time(3 * 3600)
    if loss == "retaken":
        world.ok("take", row, seat="a")
    calm_for_a_minute(governor)
    assert (is_gone(job.pid), sign.exists(), freezer.listed(world.home)) == (True, False, [])
    assert events(world) == ["job_frozen", "job_ended"]


@pytest.mark.parametrize("lease", ["none", "live", "released before the freeze"])
def test_a_seats_job_is_thawed_if_no_lease_was_lost(world, governor, launch, lease):
    if lease != "none":
        world.ok("take", world.add(), seat="a")
    job = launch(seat="a")
    if lease.startswith("released"):
        world.ok("release", "--to", "ready", seat="a")
    governor.step(CRITICAL, 0)
    calm_for_a_minute(governor)
    assert not is_stopped(job)


def test_a_job_with_a_fence_goes_by_that_lease_alone(world, governor, launch):
    fence = world.ok("take", world.add(), "--unit", "long", "--for", "9h", seat="a")["lease"]["fence"]
    world.ok("take", world.add(), "--unit", "short", seat="a")
    job = launch(seat="a", fence=fence)
    governor.step(CRITICAL, 0)
    world.pass_time(3 * 3600)
    calm_for_a_minute(governor)
    assert not is_stopped(job)


def test_with_the_board_down_jobs_freeze_leased_ones_stay_so_and_events_wait(world, governor, boardless, launch):
    world.ok("take", world.add(), seat="a")
    leased, free = launch(seat="a"), launch()
    boardless.step(CRITICAL, 0)
    calm_for_a_minute(boardless)
    assert (is_stopped(leased), is_stopped(free)) == (True, False)
    calm_for_a_minute(governor)
    assert not is_stopped(leased)
    assert events(world) == ["job_frozen", "job_frozen", "job_kept_frozen", "job_thawed", "job_thawed"]


def test_an_event_that_is_delivered_twice_is_logged_once(world, governor, launch):
    launch()
    governor.step(CRITICAL, 0)
    (waiting,) = (world.home / "host/events").iterdir()
    copy = waiting.read_text()
    assert events(world) == ["job_frozen"]
    waiting.write_text(copy)
    assert events(world) == ["job_frozen"]


def test_thaw_frees_everything_but_needs_force_for_a_lease_it_cant_check(world, governor, launch, monkeypatch):
    leased, *free = launch(seat="a"), launch(), launch()
    governor.step(CRITICAL, 0)
    monkeypatch.setenv("WORKBOARD_URL", f"host={world.folder}/nothing")
    assert world.workboard("host", "thaw").code == 69
    assert [is_stopped(job) for job in (leased, *free)] == [True, False, False]
    assert [job["outcome"] for job in world.workboard("host", "thaw", "--force", "--json").json["jobs"]] == ["thawed"]
    assert not is_stopped(leased)


def test_a_frozen_job_that_was_killed_is_forgotten(world, governor, launch):
    launch()
    governor.step(CRITICAL, 0)
    jobs.launched(world.home)[0].tree(world.home).end()
    calm_for_a_minute(governor)
    assert (freezer.listed(world.home), events(world)) == ([], ["job_frozen"])


@pytest.mark.slow
def test_a_job_in_a_pane_stays_frozen_past_its_governors_death_and_the_next_thaws_it(world, pressure, tmp_path_factory):
    tmux = ["tmux", "-f", os.devnull, "-S", tmp_path_factory.mktemp("t") / "s"]
    run = ["workboard", "host", "run", "--memory", "64M", "--method", "watch", "--"]
    with ExitStack() as stack:

        def govern():
            process = stack.enter_context(world.spawn("workboard", "host", "govern"))
            stack.callback(process.kill)
            assert "pressure is" in process.stdout.readline()
            return process

        subprocess.run([*tmux, "new-session", "-d", *run, *SLEEP.split()], check=True)
        stack.callback(subprocess.run, [*tmux, "kill-server"], capture_output=True)
        job = psutil.Process(wait_for(lambda: jobs.launched(world.home))[0].pid)
        stack.callback(send, [job], signal.SIGKILL)
        first = govern()
        assert world.workboard("host", "govern", "--json").json["code"] == "governor_running"
        pressure.set(available=3)
        wait_for(lambda: logged(world) == ["job_frozen"])
        first.kill()
        first.wait()
        pressure.set(available=80)
        assert is_stopped(job)
        assert world.workboard("host", "status", "--json").json["hosts"][0]["jobs"][0]["frozen_at"]

        second = govern()
        wait_for(lambda: logged(world) == ["job_frozen", "job_thawed"])
        assert not is_stopped(job)
        second.terminate()
        assert finish(second).code == 0


def test_a_board_that_hangs_does_not_delay_a_freeze(world, pressure, launch):
    first = launch()
    with world.spawn("workboard", "host", "govern") as governor:
        try:
            with world.connection.transaction():
                world.sql("select from workboard_private.head for update")
                pressure.set(available=3)
                blocked = "select 1 from pg_locks where not granted and pg_backend_pid() = any (pg_blocking_pids(pid))"
                wait_for(lambda: is_stopped(first) and world.sql(blocked))
                launch()
                wait_for(lambda: len(freezer.listed(world.home)) == 2, seconds=15)  # the board gives up after 20
            wait_for(lambda: logged(world) == ["job_frozen"] * 2)
        finally:
            governor.kill()


@pytest.mark.slow
def test_a_runners_agent_is_frozen_while_the_runner_goes_on_renewing(world, pressure, governor):
    world.add(kind="research")
    with world.spawn(
        "workboard", "run", "--once", "--ttl", "30s", "--skew", "1s", "--", *SLEEP.split(), seat="a"
    ) as runner:
        try:
            agent = psutil.Process(wait_for(lambda: jobs.launched(world.home))[0].pid)
            governor.step(CRITICAL, 0)
            renewals = "select extensions from workboard.leases"
            before = world.sql(renewals)[0]["extensions"]
            wait_for(lambda: world.sql(renewals)[0]["extensions"] > before)
            assert is_stopped(agent)
            calm_for_a_minute(governor)
            assert not is_stopped(agent)
        finally:
            runner.terminate()
            finish(runner)


def test_a_program_whose_name_only_begins_like_a_spared_one_is_frozen(world, governor, launch, tmp_path):
    names = {"screenshots", "postgrest"}
    for name in names:
        (tmp_path / name).symlink_to(shutil.which("sleep"))
    launch(" & ".join([*(f"{tmp_path / name} 300" for name in names), SLEEP, "wait"]))
    (tree,) = [each.tree(world.home) for each in jobs.launched(world.home)]
    wait_for(lambda: names <= {name_of(process) for process in tree.processes()})
    governor.step(CRITICAL, 0)
    assert all(map(is_stopped, tree.processes()))


def test_a_job_goes_by_its_own_units_lease_when_the_seat_has_several(world, governor, launch):
    for unit, term in (("short", "1h"), ("long", "9h"), ("last", "1h")):
        world.ok("take", world.add(), "--unit", unit, "--for", term, seat="a")
    lost, kept = launch(seat="a", unit="short"), launch(seat="a", unit="long")
    governor.step(CRITICAL, 0)
    world.pass_time(3 * 3600)
    calm_for_a_minute(governor)
    assert (is_gone(lost.pid), is_gone(kept.pid), is_stopped(kept)) == (True, False, False)
