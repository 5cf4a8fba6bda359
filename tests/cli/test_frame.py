import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.world import BIN, finish, run_in_process

HOSTILE = "[bold red]x[/] \x1b]0;title\x07\x1b[2J $(touch y)"


def on_a_terminal(*argv):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "160", "NO_COLOR": ""}
    process = subprocess.Popen(
        [BIN / "work-task", *map(str, argv)], stdin=theirs, stdout=theirs, stderr=theirs, env=env
    )
    os.close(theirs)
    shown = b""
    try:
        while data := os.read(ours, 65536):
            shown += data
    except OSError:
        pass  # Linux reports the end of a terminal as an error
    os.close(ours)
    return process.wait(), shown.decode()


@pytest.mark.parametrize("argv", [["show"], ["show", "x"], ["show", 9], ["ls", "--nope"], ["nope"], ["take"]])
def test_every_failure_is_one_json_object(world, argv):
    assert {"ok", "code", "message", "hint"} <= world.fails(2, *argv).keys()


@pytest.mark.parametrize(
    ("argv", "hint"),
    [
        (["--as", "a", "ls"], "after the command"),
        (["note", 1, "- a list"], "after --"),
        (["add", "--verbose is ignored"], "after --"),
        (["tak", 1], "Did you mean 'take'?"),
        (["edit", 1, "--after", "x"], "ls --all"),
        (["extend", "--fence", "9" * 30], "extend --help"),
        (["show", "bd-12"], "ls --all"),
        (["take", "9" * 5000], "ls --all"),
    ],
)
def test_a_common_slip_is_told_what_to_do(world, argv, hint):
    assert hint in world.fails(2, *argv)["hint"]


def test_a_bug_is_exit_70_and_never_1(world, monkeypatch):
    monkeypatch.setattr("workboard.board.rows.ls", lambda *_: 1 / 0)
    assert world.fails(70, "ls")["code"] == "bug"


def test_with_no_configuration_the_error_says_to_run_init(tmp_path):
    result = run_in_process("work-task", ["ls"], {"WORKBOARD_HOME": str(tmp_path / "none")})
    assert (result.code, "workboard init" in result.err) == (2, True)
    assert not (tmp_path / "none").exists()


def test_times_are_utc_whatever_the_servers_zone(world, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Kolkata")
    assert world.ok("take", world.add(), seat="a")["lease"]["expires_at"].endswith("+00:00")


@pytest.mark.parametrize("command", [["ls"], ["show", 1]])
def test_users_text_is_inert_in_a_pipe_and_on_a_terminal(world, command):
    world.add(HOSTILE, body=HOSTILE)
    assert "\x1b" not in world.task(*command).out
    code, shown = on_a_terminal(*command)
    assert (code, "[bold red]x[/]" in shown, "\x1b]0;" in shown, "\x1b[2J" in shown) == (0, True, False, False)
    assert world.ok("show", 1)["row"]["body"] == HOSTILE


def test_a_person_at_a_terminal_is_the_rosters_only_human(world):
    assert on_a_terminal("note", world.add(), "By hand.")[0] == 0
    assert world.sql("select author from workboard.notes") == [{"author": "operator"}]


def test_a_reader_that_stops_early_is_no_failure(world):
    world.add(body="line\n" * 100_000)
    process = world.spawn("work-task", "show", 1)
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, "")
    process.stderr.close()


def test_closed_streams_are_no_failure(world):
    script = "work-task add Parser --body-file - --as a <&- >&- 2>&-"
    assert subprocess.run(["sh", "-c", script]).returncode == 0
    assert world.row(1)["title"] == "Parser"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_take_whose_answer_is_lost_is_unconfirmed_and_never_a_refusal(world):
    with Path("/dev/full").open("w") as full:
        result = finish(world.spawn("work-task", "take", world.add(), "--json", seat="a", stdout=full))
    assert (result.code, "output is lost" in result.err, world.row(1)["holder"]) == (75, True, "a")


@pytest.mark.parametrize("argv", [["ls"], ["show", "1"], ["take", "1", "--no-worktree", "--as", "a"]])
def test_the_hot_commands_load_nothing_heavy(world, argv):
    world.add()
    script = (
        "import json, sys; from workboard.cli.frame import run; "
        "code = run('work-task', sys.argv[1:]); print(json.dumps([code, list(sys.modules)]))"
    )
    printed = subprocess.run([sys.executable, "-c", script, *argv], capture_output=True, text=True).stdout
    code, modules = json.loads(printed.splitlines()[-1])
    assert code == 0
    assert {"sqlalchemy", "alembic", "rich", "httpx", "pydantic", "tomlkit", "yaml"}.isdisjoint(modules)


@pytest.mark.slow
def test_the_shell_completes_commands_and_options(world):
    def completions(*words):
        env = {"_WORK_TASK_COMPLETE": "complete_bash", "COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
        return finish(world.spawn("work-task", env=env)).out.split()

    assert "take" in completions("work-task", "ta")
    assert completions("work-task", "take", "--no-w") == ["--no-worktree"]
