"""The loop, as `workboard run` shows it. A rule that a provider has a part in is tried on both."""

import json
import re
from pathlib import Path

import pytest

from tests.support.world import finish, wait_for


@pytest.mark.slow
def test_agent_gets_its_brief_three_ways_and_finishes_its_item(backlog):
    item = backlog.add(body="Count the $(sheep) in `the` field.")
    argv = backlog.argv(f'cat - "$0" "$WORKBOARD_BRIEF"; {backlog.finish}', "--once")
    result = backlog.world.workboard(*argv, "{brief}", seat="a")

    (run,) = result.json["runs"]
    assert (run["key"], run["outcome"], run["exit_code"]) == (item.key, "completed", 0)
    assert Path(run["log"]).read_text().count("Count the $(sheep) in `the` field.") == 3
    assert backlog.is_finished(item)
    assert not backlog.is_claimed(item)
    assert re.match(r"claims: \S+ \(ttl 15m, renew every 5m, skew 2m", result.err)
    assert "released 1, completed 1" in result.err


@pytest.mark.slow
def test_clean_exit_is_not_done_and_one_round_starts_an_item_once(backlog):
    item = backlog.add()
    assert backlog.outcomes("true", "--max-agents", "3") == ["failed"]
    assert not backlog.is_finished(item)
    assert not backlog.is_claimed(item)


@pytest.mark.slow
def test_attempts_are_limited_across_runners(backlog):
    backlog.add()
    outcomes = [backlog.outcomes("exit 3", "--max-attempts", "2", seat=seat) for seat in "abc"]
    assert outcomes == [["failed"], ["exhausted"], []]


@pytest.mark.slow
def test_work_goes_only_to_a_seat_that_has_what_it_needs(backlog):
    backlog.world.add_seats("big", keys='vendor = "scripted", can = ["gpu"]')
    backlog.add("needs:gpu")
    backlog.add("needs:gpu", "needs:mac")
    assert backlog.outcomes("true") == []
    assert backlog.outcomes("true", seat="big") == ["failed"]


def test_only_work_with_every_label_is_taken(backlog):
    backlog.add()
    wanted = backlog.add("docs")
    assert [run["key"] for run in backlog.run("true", "--label", "docs").json["runs"]] == [wanted.key]


@pytest.mark.slow
def test_agents_run_side_by_side_up_to_the_limit(rows, tmp_path):
    items = [rows.add() for _ in range(3)]
    marks, gate = tmp_path / "marks", tmp_path / "gate"
    marks.mkdir()
    agent = f"touch {marks}/$WORKBOARD_ITEMS; until [ -e {gate} ]; do sleep 0.1; done; {rows.finish}"
    with rows.spawn(agent, "--once", "--max-agents", "2") as runner:
        try:
            wait_for(lambda: len(list(marks.iterdir())) == 2)
            (health,) = wait_for(lambda: [r for r in health_of(rows)["runners"] if r["working_on"]])
            assert health["running"]
            assert health["working_on"] == [item.key for item in items[:2]]
            assert not rows.is_claimed(items[2])
        finally:
            gate.touch()
        assert finish(runner).json["counters"]["completed"] == 3
    after = health_of(rows)
    assert (after["counters"]["won"], after["runners"][0]["running"]) == (3, False)


def health_of(backlog):
    return backlog.world.workboard("health", "--json").json


@pytest.mark.slow
def test_batch_gives_one_agent_several_items(backlog):
    items = [backlog.add() for _ in range(3)]
    runs = backlog.run(backlog.finish, "--batch", "2").json["runs"]
    assert [(run["key"], run["outcome"]) for run in runs] == [(item.key, "completed") for item in items]
    assert runs[0]["log"] == runs[1]["log"] != runs[2]["log"]


def test_agent_gets_the_environment_that_a_launched_seat_gets(rows, monkeypatch):
    rows.add()
    rows.world.configure('[vendors.own]\nlike = "scripted"\nenv = { COLOUR = "red" }', seats={"o": 'vendor = "own"'})
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("GIT_DIR", "/nonexistent")
    script = 'echo "$COLOUR,$CLAUDECODE,$GIT_DIR,$WORKBOARD_SEAT"; command -v work-task'
    (run,) = rows.run(script, seat="o").json["runs"]
    assert Path(run["log"]).read_text().split() == ["red,,,o", str(rows.world.home / "bin/work-task")]


def test_health_outlasts_its_runner_and_passes_over_other_files(rows):
    rows.run("true")
    (rows.world.home / "runners/other.json").write_text('[null, {"pid": "none"}]')
    (path,) = set((rows.world.home / "runners").iterdir()) - {rows.world.home / "runners/other.json"}
    path.write_text(json.dumps(["a/process/that/has/ended", json.loads(path.read_text())[1]]))
    (runner,) = health_of(rows)["runners"]
    assert (runner["id"], runner["seat"], runner["running"]) == (path.stem, "a", False)


def test_host_gate_stops_the_runner_before_any_claim(rows, pressure):
    item = rows.add()
    pressure.set(available=1)
    result = rows.run("true")
    assert (result.code, result.json["code"]) == (1, "host")
    assert not rows.is_claimed(item)


def test_budget_gate_stops_a_vendor_whose_quota_is_unknown(backlog):
    backlog.add()
    backlog.world.configure('[vendors.metered]\nusage_command = "false"', seats={"m": 'vendor = "metered"'})
    result = backlog.run("true", seat="m")
    assert (result.code, result.json["code"]) == (1, "budget")


def test_agent_that_overruns_its_timeout_is_killed_and_has_failed(rows):
    rows.add()
    (run,) = rows.run("sleep 100", "--timeout", "300ms").json["runs"]
    assert (run["outcome"], run["exit_code"]) == ("failed", None)
    assert "killed after" in run["detail"]


@pytest.mark.slow
def test_runner_without_once_picks_up_later_work(rows):
    with rows.spawn(rows.finish, "--interval", "100ms") as runner:
        try:
            assert runner.stderr.readline().startswith("claims: board")
            item = rows.add()
            wait_for(lambda: rows.is_finished(item))
        finally:
            runner.terminate()
        assert finish(runner).code == 0


@pytest.mark.slow
def test_broken_agent_does_not_burn_through_the_backlog(rows):
    for _ in range(8):
        rows.add()
    with rows.spawn("exit 1", "--interval", "1m") as runner:
        try:
            assert any("5 agents in a row have failed" in line for line in runner.stderr)
        finally:
            runner.terminate()
        assert finish(runner).json["counters"]["won"] == 5


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--ttl", "29s", "--skew", "1s"], "bad_timing"),
        (["--ttl", "4m"], "bad_timing"),
        (["--ttl", "soon"], "bad_duration"),
        (["--max-agents", "0"], "usage"),
        (["--interval", "0s"], "usage"),
        (["--claims", "none"], "usage"),
        (["--remote", "origin"], "usage"),
        (["--claims", "git-ref"], "no_forge"),
        (["--repo", "nowhere"], "unknown_repo"),
        (["--", "no-such-agent"], "no_command"),
    ],
)
def test_bad_settings_refuse_to_start(rows, flags, code):
    rows.add()
    result = rows.run("true", *flags)
    assert (result.code, result.json["code"]) == (2, code)
    assert rows.world.sql("select from workboard.events where kind = 'taken'") == []


def test_flags_override_the_file_and_unknown_keys_only_warn(rows):
    rows.world.configure('[claims]\nttl = "10s"\nskew = "5s"\ncolour = "red"')
    assert rows.run("true").code == 2
    result = rows.run("true", "--ttl", "1m")
    assert result.code == 0
    assert "ttl 1m, renew every 20s, skew 5s" in result.err
    assert re.search("warning: .*colour", result.err)
