import json
import random
import socket
import subprocess
import sys
import time

import pytest

from tests.support.hook_payloads import FOLDER, payload
from tests.support.usage import status_line
from tests.support.world import BIN
from workboard.core.settings import Settings
from workboard.vendors.hooks import HookReply
from workboard.workflows.seats import hook_board, hook_log
from workboard.workflows.seats.hook import handle
from workboard.workflows.work import lease_notes
from workboard.workflows.work.identity import conversation_token

CHAIN = {"command": "make && work-task release 1 --to done"}
SLOW_MODULES = {"dataclasses", "subprocess", "tomllib", "tomlkit", "msgspec", "psycopg", "psutil", "typer", "rich"}
READ_KEYS = (
    "hook_event_name", "source", "notification_type", "session_id", "prompt", "model", "effort", "level", "tool_name",
    "tool_input", "command", "background_tasks", "session_crons", "stop_hook_active", "transcript_path", "rate_limits",
)  # fmt: skip
ODD_VALUES = (None, True, -1, 1e308, "", "PreToolUse", "clear", "work-task release", "\0\ud800\x1b[2J", "😀" * 2000)


def hook(vendor="claude", name="PostToolUse", instance="in-a", url=None, **changes):
    settings = Settings.from_env()
    settings = settings._replace(seat="a", instance=instance, url=url or settings.url)
    return handle(settings, vendor, payload(vendor, name, **changes))


def run_hook(home, data, *python, seat="a", vendor="claude"):
    argv = [sys.executable, *python, BIN / "workboard", "hook", vendor]
    env = {"WORKBOARD_HOME": str(home), "WORKBOARD_SEAT": seat}
    return subprocess.run(argv, input=data, env=env, capture_output=True, timeout=60)


def imported_by(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


def take(world, rows=1):
    ids = [world.add(kind="research") for _ in range(rows)]
    return world.ok("take", *ids, "--for", "100s", seat="a")["lease"]


def reach_half_life(world, lease):
    world.pass_time(50)
    lease_notes.make_due(world.home, "a", lease["fence"])


def renewals(world):
    return len(world.sql("select * from workboard.events where kind = 'extended'"))


def test_a_lease_is_renewed_at_half_life_and_not_before(world, monkeypatch):
    lease = take(world)
    assert (hook(), renewals(world)) == (HookReply(), 0)
    world.pass_time(51)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 51)
    assert (hook(), hook(), renewals(world)) == (HookReply(), HookReply(), 1)
    world.pass_time(60)
    assert world.row(lease["rows"][0])["holder"] == "a"


def test_a_sandboxed_agent_without_a_token_is_known_by_its_conversation(world):
    taken = world.ok("take", world.add(kind="research"), seat="a", instance=conversation_token("mine"))
    reach_half_life(world, taken["lease"])
    assert (hook("codex", instance=None, session_id="other"), renewals(world)) == (HookReply(), 0)
    assert (hook("codex", instance=None, session_id="mine"), renewals(world)) == (HookReply(), 1)


def test_another_process_in_the_seat_does_not_keep_the_lease_alive(world):
    reach_half_life(world, take(world))
    assert (hook(instance="second"), renewals(world)) == (HookReply(), 0)


@pytest.mark.parametrize(
    ("vendor", "name"),
    [
        *[(vendor, name) for vendor in ("claude", "codex") for name in ("UserPromptSubmit", "PostToolUse", "Stop")],
        *[("gemini", name) for name in ("BeforeAgent", "AfterTool", "AfterAgent")],
    ],
)
def test_the_agent_is_told_once_that_its_lease_expired(world, vendor, name):
    lease = take(world)
    reach_half_life(world, lease)
    world.pass_time(60)
    world.ok("take", *lease["rows"], seat="b")
    reply = hook(vendor, name)
    said = json.loads(reply.stdout)
    assert "expired; b holds it now" in (said.get("reason") or said["hookSpecificOutput"]["additionalContext"])
    assert reply.exit_code == 0
    assert hook(vendor, name) == HookReply()


def test_news_of_a_forced_release_waits_for_a_hook_that_the_model_hears(world):
    world.ok("release", *take(world)["rows"], "--to", "ready", "--force", "--reason", "wrong seat")
    assert hook("gemini", "BeforeTool") == hook("gemini", "AfterAgent", stop_hook_active=True) == HookReply()
    assert hook("codex", "PreToolUse") == HookReply()
    assert "wrong seat" in hook("gemini", "AfterTool").stdout


def test_the_agent_is_told_of_one_row_taken_from_its_lease(world):
    first, second = take(world, rows=2)["rows"]
    world.ok("release", first, "--to", "ready", "--force", "--reason", "split")
    assert hook(name="PermissionRequest") == HookReply()
    assert f"stop work on row {first}. You still hold row {second}" in hook().stdout
    assert hook() == HookReply()


@pytest.mark.parametrize("rows", [1, 2])
def test_an_agents_own_release_is_no_news(world, rows):
    lease = take(world, rows)
    world.ok("release", lease["rows"][0], "--to", "ready", seat="a")
    reach_half_life(world, lease)
    assert hook() == HookReply()


@pytest.mark.parametrize("vendor", ["claude", "codex", "gemini"])
def test_a_cleared_conversation_is_told_what_its_seat_holds(world, tmp_path, vendor):
    world.ok("take", world.add("Find the leak", kind="research"), seat="a")
    said = json.loads(hook(vendor, "SessionStart.clear").stdout)["hookSpecificOutput"]
    assert said["hookEventName"] == "SessionStart"
    assert "Find the leak" in said["additionalContext"]
    assert hook(vendor, "SessionStart.clear", url=f"host={tmp_path}/nowhere") == HookReply()


def test_gemini_is_primed_with_the_first_prompt_after_a_clear(world):
    hook("gemini", "SessionStart.clear")
    assert "You hold no lease" in hook("gemini", "BeforeAgent").stdout
    assert hook("gemini", "BeforeAgent") == HookReply()


def test_a_board_that_is_down_costs_the_agent_nothing_and_is_tried_again(world, tmp_path):
    reach_half_life(world, take(world))
    assert hook(url=f"host={tmp_path}/nowhere") == HookReply()
    assert (hook(), renewals(world)) == (HookReply(), 1)


def test_a_silent_board_is_given_up_on_and_left_alone_for_a_while(world, monkeypatch):
    reach_half_life(world, take(world))
    monkeypatch.setattr(hook_board, "BOARD_TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        began = time.time()
        assert hook(url=f"host=127.0.0.1 port={silent.getsockname()[1]}") == HookReply()
    assert lease_notes.read(world.home, "a")[0].renew_at > began


@pytest.mark.parametrize(
    ("vendor", "name"), [("claude", "PreToolUse"), ("codex", "PreToolUse"), ("gemini", "BeforeTool")]
)
def test_a_chained_release_is_refused_without_a_board_or_a_seat(tmp_path, vendor, name):
    done = run_hook(tmp_path, payload(vendor, name, tool_input=CHAIN), seat="", vendor=vendor)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"a command of its own" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_edit_that_mentions_a_release_is_no_command(tmp_path):
    patch = {"command": "*** Begin Patch\n*** Add File: notes.md\n+Then run `work-task release 1`.\n*** End Patch\n"}
    data = payload("codex", "PreToolUse", tool_name="apply_patch", tool_input=patch)
    assert run_hook(tmp_path, data, vendor="codex").returncode == 0


def test_a_state_folder_that_cannot_be_written_keeps_the_guard(tmp_path):
    (tmp_path / "file").touch()
    assert run_hook(tmp_path / "file", payload("claude", "PreToolUse", tool_input=CHAIN)).returncode == 2


@pytest.mark.parametrize("data", [b"", b"\xff{", b'{"hook_event_name": "PreToolUse", "tool_input": {"command": 1}}'])
def test_junk_neither_blocks_the_agent_nor_prints(tmp_path, data):
    done = run_hook(tmp_path, data)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_vendor_name_that_is_junk_is_never_printed(tmp_path):
    done = run_hook(tmp_path, payload("claude", "Stop"), vendor=b"\xff\x1b[2J" * 10_000)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def odd_value(chance):
    value = chance.choice(ODD_VALUES)
    return chance.choice([value, value, [value], {chance.choice(READ_KEYS): value}])


def test_a_payload_with_any_values_blocks_nothing_and_leaves_a_short_record(tmp_path):
    chance, samples = random.Random(5), sorted(FOLDER.glob("*/*.json"))
    no_board = Settings.from_env({"WORKBOARD_HOME": str(tmp_path), "WORKBOARD_SEAT": "a"})
    for sample in chance.choices(samples, k=200):
        vendor, changes = sample.parent.name, {key: odd_value(chance) for key in chance.sample(READ_KEYS, 5)}
        assert handle(no_board, vendor, payload(vendor, sample.stem, **changes)).exit_code == 0
    assert max(map(len, (tmp_path / "hooks/a.jsonl").read_text().splitlines())) < 10_000


@pytest.mark.parametrize(("vendor", "name"), [("codex", "UserPromptSubmit"), ("gemini", "BeforeAgent")])
def test_a_call_with_nothing_due_records_the_event_and_imports_nothing_slow(tmp_path, vendor, name):
    lease_notes.note(tmp_path, "a", fence=1, rows=[1], instance="x", term=3600)
    done = run_hook(tmp_path, payload(vendor, name, prompt="row 7"), "-X", "importtime", vendor=vendor)
    assert hook_log.read(tmp_path, "a").received("row 7")
    assert "workboard.workflows.seats.hook" in imported_by(done)
    assert imported_by(done).isdisjoint(SLOW_MODULES)


def test_a_status_line_call_imports_nothing_slow(tmp_path):
    run_hook(tmp_path, json.dumps(status_line()).encode())
    done = run_hook(tmp_path, json.dumps(status_line(42)).encode(), "-X", "importtime")
    assert done.stdout.startswith(b"5h 58% left")
    assert imported_by(done).isdisjoint(SLOW_MODULES)


@pytest.mark.parametrize(("like", "name"), [("claude", "UserPromptSubmit"), ("gemini", "BeforeAgent")])
def test_hooks_that_a_user_wrote_for_another_program_may_use_any_shipped_ones_events(tmp_path, like, name):
    no_board = Settings.from_env({"WORKBOARD_HOME": str(tmp_path), "WORKBOARD_SEAT": "a"})
    handle(no_board, "mine", payload(like, name, prompt="row 7"))
    assert hook_log.read(tmp_path, "a").received("row 7")


def test_a_loss_that_a_subagent_is_told_of_reaches_the_main_agent_too(world):
    (row,) = take(world)["rows"]
    world.ok("release", row, "--to", "ready", "--force", "--reason", "given to a sibling")
    assert "given to a sibling" in hook(agent_id="sub").stdout
    assert "given to a sibling" in hook().stdout
    assert hook() == HookReply()


def test_a_message_waits_for_the_main_agent(world):
    world.ok("inbox", "--send", "Hello", "--to", "a")
    hook_log.flag_unread(world.home, "a")
    assert hook(agent_id="sub") == HookReply()
    assert "you have a message" in hook().stdout
