"""`doctor --live`, and what doctor says of terminals."""

import os
import signal

import pytest

from tests.support.forges.github import TOKEN
from tests.support.seats import Floor, OwnProgram
from tests.support.tmux import private_tmux
from tests.support.world import commit, finish, git, wait_for
from workboard.board.probes import add_probe
from workboard.core.files import write_whole
from workboard.core.rows import Draft, Kind
from workboard.workflows.doctor import live
from workboard.workflows.doctor.seats import check_seats
from workboard.workflows.work import forges

STEPS = ["delivery", "hooks", "take", "commit", "push", "release"]
# An agent that reads no brief, and does with every row what it would with any code row.
AGENT = """\
row=$(echo "$1" | tr -cs 0-9 '\\n' | grep -m1 .)
work-task take $row
{work}
"""
COMMIT = "date > work.txt; git add .; git commit -qm Work; "
RELEASE = "work-task release $row --to in_review"


@pytest.fixture
def floor(world, monkeypatch):
    monkeypatch.setattr(live, "STANDSTILL", 0.5)
    with private_tmux() as tmux:
        yield Floor(world, tmux, monkeypatch)


def check(floor, code, seat="a", *flags):
    checks = floor.run(code, "doctor", "--live", seat, *flags)["checks"]
    assert [each["check"] for each in checks] == STEPS, checks
    return {each["check"]: f"{each['state']}: {each['message']}" for each in checks if each["state"] != "ok"}


def traces(world, repo):
    report = world.workboard("report", "--json").json
    return (
        [git(each, "for-each-ref") for each in (repo.origin, repo.clone)],
        git(repo.clone, "worktree", "list"),
        list(world.home.glob("worktrees/*/*")),
        world.ok("ls")["rows"],
        world.workboard("top", "--json").json["needs"],
        {key: value for key, value in report.items() if key not in ("since", "until", "rows")},  # `ls --all` has it
    )


def test_a_probe_is_for_its_seat_alone_and_can_never_be_reviewed_or_merged(world):
    repo = world.repo(keys="review_rows = true")
    row = add_probe(world.session().board, None, Draft("Check", "Commit.", Kind.CHORE, "api"), "a").id
    assert world.fails(1, "take", row, seat="b")["code"] == "probe"
    assert world.fails(1, "take", "--next", seat="a")["code"] == "nothing_free"
    assert world.fails(1, "move", row, "ready")["code"] == "probe"
    actions = world.workboard("autopilot", "run", "--once", "--dry-run", "--json").json["actions"]
    assert [each for each in actions if each["row"]] == []
    commit(world.ok("take", row, seat="a")["lease"]["worktree"])
    assert "--to in_review --open-pr" in world.ok("show", row)["next"]
    [released] = world.ok("release", row, "--to", "in_review", "--open-pr", seat="a")["rows"]
    assert (released["state"], released["reason"]) == ("cancelled", "the live check passed")
    assert git(repo.origin, "branch", "--format=%(refname:short)") == "main"
    assert world.ok("ls")["rows"] == []
    world.fails(1, "take", row, seat="a")


def test_a_seat_that_holds_a_row_or_is_a_person_is_refused_and_no_row_is_added(world):
    world.ok("take", world.add(), seat="a")
    busy = world.workboard("doctor", "--live", "a")
    assert (busy.code, "a holds row 1" in busy.err) == (1, True)
    assert [world.workboard("doctor", "--live", seat).code for seat in ("operator", "nobody")] == [2, 2]
    assert len(world.ok("ls", "--all")["rows"]) == 1


def test_seats_that_are_not_running_are_named(world):
    assert [*check_seats(world.session())] == [("warning", "no seat is running: a, b, c", "workboard seat launch")]


@pytest.mark.slow
def test_seats_at_a_dialog_are_named_and_fail_when_all_are(world, floor):
    floor.launch("a", "b")
    for seat, states in (("a", ["warning", "warning", "ok"]), ("b", ["warning", "failed", "failed"])):
        floor.tmux.type(seat, "/act dialog")
        floor.tmux.type(seat, "", "Enter")
        floor.await_state(seat, "prompt")
        found = list(check_seats(world.session()))
        assert [each.state for each in found] == states
        assert [each.message[:22] for each in found[:2]] == ["not running: c", "a waits for an answer;"]
    assert "a is not idle" in floor.run(1, "doctor", "--live", "a")["message"]


@pytest.mark.slow
def test_the_stand_in_passes_then_fails_at_the_step_that_is_broken_and_nothing_is_left(world, floor, monkeypatch):
    repo = world.repo(keys="review_rows = true")
    floor.launch("a")
    before = traces(world, repo)
    monkeypatch.setattr(live, "STANDSTILL", 30)
    assert check(floor, 0) == {}
    write_whole(repo.clone / ".git/hooks/pre-push", "#!/bin/sh\necho No pushing >&2; exit 1\n", mode=0o755)
    failed = check(floor, 1)
    assert list(failed) == ["push", "release"]
    assert "No pushing" in failed["push"]
    monkeypatch.setattr(live, "STANDSTILL", 0.5)
    floor.act("a", "hold")
    assert check(floor, 1)["commit"].startswith("failed: it has stopped")
    floor.set_memory(percent_free=1)
    assert check(floor, 1)["delivery"].startswith("failed: the host gate")
    floor.set_memory(percent_free=80)
    assert traces(world, repo) == before


@pytest.mark.slow
def test_an_agent_with_only_a_prompt_flag_passes_and_its_own_push_is_taken_back(world, floor):
    repo, script = world.repo(), world.folder / "agent.sh"
    vendor = f'[vendors.mine]\ncommand = "sh {script}"\nprompt_flag = "{{prompt}}"\nunmetered = true'
    world.configure(vendor, seats={"agent": 'vendor = "mine"'})
    before = traces(world, repo)

    script.write_text(AGENT.format(work=f"{COMMIT}git push -q origin HEAD; {RELEASE}"))
    assert check(floor, 0, "agent") == {"hooks": "skipped: workboard has no hooks for mine"}
    script.write_text(AGENT.format(work=f"{COMMIT}date > draft.txt"))
    assert check(floor, 1, "agent")["release"].startswith("failed: it has stopped")
    script.write_text("WORKBOARD_URL=host=$PWD work-task take 3; sleep 600")  # as in a sandbox
    assert "not done in 1s" in check(floor, 1, "agent", "--timeout", "1s")["take"]
    assert traces(world, repo) == before

    doctor = world.spawn("workboard", "doctor", "--live", "agent")
    wait_for(lambda: world.sql("select from workboard.dispatches where outcome = 'started' and row_id = 4"))
    os.kill(doctor.pid, signal.SIGINT)
    finish(doctor)
    assert traces(world, repo) == before


@pytest.mark.slow
def test_the_next_check_clears_up_after_a_killed_one_and_fails_if_no_hook_runs(world, floor, monkeypatch):
    monkeypatch.setattr(live, "STANDSTILL", 60)
    repo, script = world.repo(), world.folder / "agent.sh"
    vendor = f'[vendors.mine]\nlike = "claude"\ncommand = "sh {script}"\nprompt_flag = "{{prompt}}"\nunmetered = true'
    world.configure(f'{vendor}\ndeliver = "launch"', seats={"agent": 'vendor = "mine"'})
    before = traces(world, repo)

    script.write_text(AGENT.format(work="read done"))
    doctor = world.spawn("workboard", "doctor", "--live", "agent")
    wait_for(lambda: world.sql("select from workboard.dispatches where outcome = 'started'"))
    os.kill(doctor.pid, signal.SIGKILL)
    doctor.communicate()
    floor.tmux.type("agent", "", "Enter")
    wait_for(lambda: floor.terminal("agent").look().dead)

    script.write_text(AGENT.format(work=COMMIT + RELEASE))
    assert check(floor, 1, "agent") == {"hooks": "failed: no hook of workboard's ran during the row"}
    assert traces(world, repo) == before


def test_a_probe_reads_the_forge_with_the_agents_token_and_opens_no_pull_request(world, github_project, monkeypatch):
    def released():
        row = add_probe(world.session().board, None, Draft("Check", "Commit.", Kind.CHORE, "api"), "a").id
        commit(world.ok("take", row, seat="a")["lease"]["worktree"])
        return world.ok("release", row, "--to", "in_review", "--open-pr", seat="a")["rows"][0]["reason"]

    assert released() == "the live check passed"
    session = world.session()
    assert list(forges.hosted_forge(session, session.roster.repo("api")).open_pulls()) == []
    for name in [name for name, value in os.environ.items() if value == TOKEN]:
        monkeypatch.setenv(name, "wrong-secret")
    assert released().startswith("the live check failed at push: ")


@pytest.mark.slow
def test_an_agent_that_stops_at_a_first_dialog_fails_at_delivery(world, floor):
    OwnProgram(world, "screen.prompt = ['^Sign in']", seats="x").does("echo Sign in; exec cat")
    assert check(floor, 1, "x")["delivery"].startswith("failed: it was not seen to start")


def test_any_vendors_missing_program_and_unreadable_memory_are_named(world):
    vendor = '[vendors.mine]\ncommand = "no-such-agent"\nunmetered = true'
    world.configure(f'{vendor}\n[memory]\nmeminfo_file = "{world.folder}/gone"', seats={"x": 'vendor = "mine"'})
    checks = world.workboard("doctor", "--json").json["checks"]
    found = {each["check"]: (each["state"], each["message"]) for each in checks if each["state"] != "ok"}
    assert found["tmux"] == ("warning", "mine seats can't be launched: no-such-agent is not on PATH")
    assert found["memory"] == (
        "failed",
        f"no agent can start: can't read {world.folder}/gone: No such file or directory",
    )
