"""Whatever text a command is given, it answers with a clear error or treats it as text."""

import re
import resource
import sys

import pytest

from tests.support.hostile import ESCAPES
from tests.support.world import Result, every_command, finish, run_in_process
from workboard.core.text import MAX_BRIEF
from workboard.workflows.transfer.readers.files import MAX_FILE_BYTES

needs_cap = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")

TEXTS = {"NUL": "a\0b", "not UTF-8": "caf\udce9", "oversize": "x" * (MAX_BRIEF + 1), "escapes and markup": ESCAPES}

# Each <word> is replaced in turn. {free} is a new ready row, and {held} a new row that the acting seat holds.
LINES = {
    "work-task": [
        "add <Parser> --allow-duplicate --body <Brief> --repo <api> --label <bug> --path <src> --not-before <1h>",
        "add Parser --allow-duplicate --ready --waive-brief <Why> --body-file <{file}>",
        "edit {free} --title <Parser> --body <Brief> --repo <api> --waive-brief <Why> --not-before <1h>",
        "edit {free} --label <bug> --remove-label <old> --path <src> --remove-path <lib> --body-file <{file}>",
        "ls <parser> --repo <api> --label <bug> --mine --as <a>",
        "plan <{file}> --repo <api> --set <what=this> --dry-run",
        "show <{free}>",
        "log <{free}>",
        "note {free} <Note>",
        "move {free} done --evidence <Seen> --reason <Why>",
        "move {free} in_review --pr <1> --commit <abc>",
        "move {free} ready --waive-brief <Why>",
        "take {free} --no-worktree --repo <api> --for <1h> --unit <one>",
        "extend {held_only} --for <1h> --unit <one>",
        "release {held} --to done --evidence <Seen> --reason <Why> --unit <one>",
        "release {held} --to in_review --pr <1> --commit <abc>",
        "release {held} --force --reason <Why> --as b",
        "review {free} --verdict changes --commit <{sha}> --comment <Why>",
        "waive {free} needs_human --reason <Why>",
        "ask <Which> --row {held} --unit <one>",
        "answer {question} <Yes>",
        "remember <This>",
        "inbox --send <Hello> --to <b>",
        "takeover {held} --window <1h> --unit <two> --as b",
        "watch <{free}> --events <done> --workflow <ci> --stall <1h> --interval <1s> --timeout <1ms>",
        "watch {free} --timeout 1ms --notify-cmd <true>",
        "watch --stop <all>",
    ],
    "workboard": [
        "autopilot pause --repo <api>",
        "autopilot resume --repo <api>",
        "budget set <scripted> 50 --for <1h> --account <main>",
        "budget resume <scripted> --account <main>",
        "claim acquire <key> --remote <{origin}> --ttl <15m> --skew <2m> --ref-prefix <refs/claims/>",
        "claim show <key> --remote <{origin}> --ttl <15m> --skew <2m> --ref-prefix <refs/claims/>",
        "claim release <key> --remote <{origin}> --ttl <15m> --skew <2m> --ref-prefix <refs/claims/> --expect <{sha}>",
        "claim ls --remote <{origin}> --skew <2m> --ref-prefix <refs/claims/>",
        "claim prune --remote <{origin}> --skew <2m> --ref-prefix <refs/claims/>",
        "cleanup --repo <api>",
        "db backup <{file}>",
        "db restore <{file}>",
        "db login <nobody> --remove",
        "deploy <api> --commit <{sha}> --command <true> --verify <true> --dry-run",
        "dispatch {free} --to <b> --waive <brief> --reason <Why>",
        "doctor --live <operator> --repo <api> --timeout <1s>",
        "fleet status --repo <api>",
        "fleet restart <{free}> --reason <Why>",
        "fleet guard --install <api>",
        "host run <true> --memory <none>",
        "import <{file}> --repo <api>",
        "merge --batch --repo <api> --gate <true>",
        "reconcile --repo <api>",
        "report rows --csv <{file}>",
        "report --since <12h>",
        "run --once --repo <api> --label <none> --interval <1s> --timeout <1s> <true>",
        "run --once --claims git-ref --remote <{origin}> --ttl <15m> --skew <2m> --ref-prefix <refs/claims/> true",
        "seat launch <operator> --waive <host> --reason <Why>",
        "seat relaunch <operator> --waive <host> --reason <Why>",
        "seat stop <b>",
        "seat tell <operator> <Hello>",
        "seat allow <b> --request <abc>",
        "seat deny <b> --request <abc>",
        "seat status <b>",
        "seat classify <{file}> --vendor <claude> --title <Title> --command <node>",
        "setup <scripted>",
    ],
}
# Two name a server, which a test must not look up, a hook reads standard input, and a service goes to the machine's
# service manager. Their bad text is tried in test_init_url.py, test_guard.py, test_hook.py and test_service.py.
ELSEWHERE = {("workboard", "init"), ("workboard", "web"), ("workboard", "hook"), ("workboard", "service", "install")}


def test_no_command_or_option_that_takes_text_is_left_out():
    for path, command in every_command():
        lines = [line for line in LINES[path[0]] if line.split()[: len(path) - 1] == list(path[1:])]
        for option in command.params:
            if type(option.type).__name__ in ("StringParamType", "TyperPath") and option.opts != ["--as"]:
                slot = f"{option.opts[0]} <" if option.opts[0].startswith("-") else "<"
                assert path in ELSEWHERE or any(slot in line for line in lines), (path, option.opts)


class Blanks(dict):
    def __init__(self, world, origin):
        super().__init__(origin=origin, file=world.folder / "file", sha="a" * 40)
        self.world = world
        self["file"].write_text("Some text.\n")

    def __missing__(self, name):
        row = self.world.add(kind="question" if name == "question" else "research", repo="api")
        if name.startswith("held"):
            self.world.pass_time(86_400)
            self.world.ok("take", row, "--no-worktree", "--unit", "one", seat="a")
        return "" if name == "held_only" else row


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("program", LINES)
def test_any_text_gets_a_clear_error_or_stays_inert(world, monkeypatch, program):
    origin = world.repo().origin
    monkeypatch.chdir(world.folder)
    env = world.seat_env("a") | {"HOME": str(world.folder), "WORKBOARD_TMUX_SOCKET": str(world.folder / "tmux")}
    faults = []
    for line in LINES[program]:
        words = line.split()
        for place in (place for place, word in enumerate(words) if word.startswith("<")):
            for name, text in TEXTS.items():
                if name == "NUL" and words[place] == "<{file}>":
                    continue  # no command line can hold one, and neither MCP nor the API takes a file
                blanks = Blanks(world, origin)
                argv = [text if at == place else word.strip("<>").format_map(blanks) for at, word in enumerate(words)]
                result = run_in_process(program, filter(None, argv), env)
                if fault := fault_in(result):
                    faults.append(f"{name} after {' '.join(words[:2])} … {words[place - 1]}: {fault}")
    assert not faults, "\n".join(faults)
    for argv in (["ls", "--all"], ["prime"], ["campaign"], ["inbox", "--as", "b"], ["remember"]):
        assert not fault_in(run_in_process("work-task", argv, env)), argv
    for argv in (["top", "--once"], ["report"], ["fleet", "status"], ["dispatch", "--pending"]):
        assert not fault_in(run_in_process("workboard", argv, env)), argv


def fault_in(result: Result):
    if result.code == 70:
        return ascii(result.err[-200:])
    if re.search("[\0\a\x1b\u202e\ud800-\udfff]", result.out + result.err):
        return "a terminal would obey the output"
    if result.code and not 0 < len(result.err or result.out) < 5_000:
        return f"an error of {len(result.err or result.out)} characters"
    return None


def cap():
    """The limit on CPU time stands for 'quickly', and holds on a busy machine."""
    resource.setrlimit(resource.RLIMIT_AS, (512 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@needs_cap
@pytest.mark.parametrize(
    "line",
    [
        "work-task add Parser --body-file {file}",
        "work-task add Parser --body-file -",
        "workboard import {file}",
        "workboard seat classify - --vendor claude",
        "workboard roster check",
    ],
)
def test_oversize_input_is_refused_without_being_read(world, line):
    file = world.folder / "huge.jsonl"
    with file.open("wb") as sparse:
        sparse.truncate(4 * MAX_FILE_BYTES)

    env = {"WORKBOARD_ROSTER": str(file)} if "roster" in line else {}
    argv = [word.format(file=file) for word in line.split()]
    with file.open("rb") as stdin:
        result = finish(world.spawn(*argv, seat="a", env=env, stdin=stdin, preexec_fn=cap))
    assert (result.code, bool(re.search("limit|at most|over|larger", result.err))) == (2, True), result


@needs_cap
@pytest.mark.parametrize(
    ("start", "size", "cause"),
    [
        ('{"id": "a", "title": "Deep", "extra": ' + "[" * 2_000_000, None, "nest"),
        ('{"id": "a", "title": "', MAX_FILE_BYTES, "memory"),
    ],
    ids=["too deep", "within the limit and past the memory"],
)
def test_an_import_that_would_not_fit_is_refused_with_its_cause(world, start, size, cause):
    file = world.folder / "backlog.jsonl"
    with file.open("w") as opened:
        opened.write(start)
        opened.truncate(size)
    result = finish(world.spawn("workboard", "import", file, seat="a", preexec_fn=cap))
    assert (result.code, cause in result.err.replace(str(file), "")) == (2, True), result
