import json

import pytest

from tests.support.hook_payloads import payload
from tests.support.world import wait_for
from workboard.core.settings import Settings
from workboard.vendors.hooks import HookKind, HookReply
from workboard.workflows.seats import hook_log
from workboard.workflows.seats.hook import handle
from workboard.workflows.seats.tell import WakeReason, wake

TEXT = "Look at row 99; $(reboot) \x1b[2J"


def hook(vendor, name, **changes):
    return handle(Settings.from_env()._replace(seat="a", instance="in-a"), vendor, payload(vendor, name, **changes))


def lines_received(floor):
    return [event.text for event in floor.terminal("a").reports().events if event.kind is HookKind.RECEIPT]


def ask(world, instance=None):
    row = world.add(kind="research")
    world.ok("take", row, seat="a", instance=instance)
    return row, world.ok("ask", "Which port?", seat="a", instance=instance)["row"]["id"]


@pytest.mark.slow
def test_tell_wakes_an_idle_seat_without_its_text_and_presses_no_key_at_a_draft_or_prompt(floor, world):
    floor.launch("a")
    assert floor.run(0, "seat", "tell", "a", TEXT)["wake"]["outcome"] == "started"
    assert lines_received(floor) == ['You have a message: run "work-task inbox".']
    assert "row 99" in world.ok("inbox", seat="a")["messages"][0]["text"]

    floor.await_state("a", "idle")
    for state, keys in (("typed", ["/act dialog"]), ("prompt", ["", "Enter"])):
        floor.tmux.type("a", *keys)
        floor.await_state("a", state)
        before = floor.tmux.screen("a")
        told = floor.run(0, "seat", "tell", "a", "Hello")["wake"]
        assert (told["outcome"], told["detail"].partition(":")[0]) == ("withheld", state)
        assert floor.tmux.screen("a") == before


def test_a_person_or_a_headless_seat_just_gets_the_message(floor, world):
    world.configure(seats={"b": 'vendor = "scripted", run = "true"'})
    for seat in ("operator", "b"):
        assert floor.run(0, "seat", "tell", seat, "Hello")["wake"]["outcome"] == "no_terminal"
        assert len(world.ok("inbox", seat=seat)["messages"]) == 1
    assert floor.run(2, "seat", "tell", "nobody", "Hello")["code"] == "unknown_seat"
    floor.run(2, "seat", "tell", "a", " ")


def test_a_seat_that_could_not_be_woken_hears_once_from_its_hook(floor, world):
    floor.run(0, "seat", "tell", "a", TEXT)
    assert hook("codex", "PreToolUse") == HookReply()
    assert "work-task inbox" in hook("codex", "PostToolUse").stdout
    assert hook("codex", "PostToolUse") == HookReply()


@pytest.mark.slow
@pytest.mark.parametrize("hours", [0, 3], ids=["held", "expired"])
def test_an_answer_wakes_the_asker_who_finishes_the_row(floor, world, hours):
    floor.launch("a")
    row, question = ask(world, floor.terminal("a").launch.instance)
    world.pass_time(hours * 3600)
    assert [each["outcome"] for each in world.ok("answer", question, TEXT)["wakes"]] == ["started"]
    floor.await_row(row, "done")
    [line] = lines_received(floor)
    assert line.startswith(f"Row {row}:")
    assert "99" not in line

    wait_for(lambda: floor.terminal("a").look().state == "idle")
    assert wake(world.session(), "a", row, WakeReason.REMINDER).outcome == "moved_on"
    assert len(lines_received(floor)) == 1


def test_an_answer_stands_when_nobody_can_be_woken_and_its_question_is_marked_read(floor, world):
    row, question = ask(world)
    assert [each["outcome"] for each in world.ok("answer", question, "8080")["wakes"]] == ["withheld"]
    assert world.row(row)["state"] == "ready"
    assert world.ok("inbox")["messages"] == []


def test_an_asker_is_woken_about_a_row_that_it_does_not_hold(floor, world):
    row = world.add(kind="research")
    question = world.ok("ask", "Which port?", "--row", row, seat="a")["row"]["id"]
    assert [each["row"] for each in world.ok("answer", question, "8080")["wakes"]] == [row]


@pytest.mark.parametrize(
    ("vendor", "name", "decision"),
    [("claude", "Stop", "block"), ("codex", "Stop", "block"), ("gemini", "AfterAgent", "deny")],
)
def test_an_agent_that_ends_its_turn_holding_a_row_is_told_twice_a_lease(world, vendor, name, decision):
    for _ in range(2):
        row = world.add(kind="research")
        world.ok("take", row, seat="a")
        for continued in (False, True):
            said = json.loads(hook(vendor, name, stop_hook_active=continued).stdout)
            assert (said["decision"], f"row {row} " in said["reason"]) == (decision, True)
        assert hook(vendor, name) == HookReply()
        world.ok("release", "--to", "done", "--evidence", "Found it.", seat="a")


def test_no_reminder_while_a_question_or_a_background_task_is_open_or_after_an_error(floor, world):
    _, question = ask(world)
    assert hook("claude", "Stop") == HookReply()
    world.ok("answer", question, "8080")
    world.ok("inbox", seat="a")
    for name in ("Stop.background", "Stop.crons", "StopFailure.unknown"):
        assert hook("claude", name) == HookReply()
    assert "still yours" in hook("claude", "Stop").stdout


def test_no_reminder_while_the_row_waits_for_another(world):
    row = world.add(kind="research")
    world.ok("take", row, seat="a")
    world.ok("edit", row, "--after", world.add(), seat="a")
    assert hook("claude", "Stop") == HookReply()


def test_no_reminder_for_a_lead_or_a_coordinator(world):
    world.ok("take", world.add(kind="research"), "--unit", "parser", seat="a")
    assert hook("claude", "Stop") == HookReply()
    world.ok("take", world.add(kind="research"), seat="a")
    world.configure(seats={"a": 'vendor = "scripted", dispatch = false'})
    assert hook("claude", "Stop") == HookReply()


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("rm -rf build\nmake", "rm -rf build make"),
        ("GH_TOKEN=hunter2 gh pr list", "GH_TOKEN=*** gh pr list"),
        ("psql --password 'hunter 2' db", "psql --password *** db"),
        ("curl -H 'Authorization: Bearer hunter2' x", "curl -H 'Authorization: Bearer ***' x"),
        ("git clone https://me:hunter2@example.invalid/x", "git clone https://***@example.invalid/x"),
        ("login from-the-environment", "login ***"),
        ("x" * 100_000, "x" * 499 + "…"),
    ],
    ids=range(7),
)
def test_the_command_of_a_permission_request_is_kept_masked_and_bounded(tmp_path, monkeypatch, command, kept):
    monkeypatch.setenv("WORKBOARD_HOME", str(tmp_path))
    monkeypatch.setenv("SOME_API_KEY", "from-the-environment")
    hook("claude", "PermissionRequest", tool_input={"command": command})
    hook("gemini", "Notification.ToolPermission", details={"command": command})
    assert [event.command for event in hook_log.read(tmp_path, "a").events] == [kept, kept]
