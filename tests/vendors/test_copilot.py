"""Where Copilot CLI's hooks differ from the others', on the payloads that it sent."""

import json

from tests.support.hook_payloads import payload
from workboard.core.settings import Settings
from workboard.vendors.hooks import HookKind, HookReply
from workboard.workflows.seats import hook_log
from workboard.workflows.seats.hook import handle

ASKS = "Notification.permission_prompt"


def hook(settings, name, **changes):
    return handle(settings, "copilot", payload("copilot", name, **changes))


def without_board(home):
    return Settings.from_env({"WORKBOARD_HOME": str(home), "WORKBOARD_SEAT": "a"})


def test_a_new_conversation_counts_as_a_clear_and_is_primed_but_a_resumed_one_is_no_clear(world):
    world.ok("take", world.add("Find the leak", kind="research"), seat="a")
    seat = world.session().settings._replace(seat="a")
    hook(seat, "SessionStart.new", source="resume")
    assert not hook_log.read(world.home, "a").cleared
    assert "Find the leak" in json.loads(hook(seat, "SessionStart.new").stdout)["additionalContext"]
    hook(seat, "UserPromptSubmit")
    reports = hook_log.read(world.home, "a")
    assert (reports.cleared, reports.received("row 2")) == (True, True)


def test_only_a_dialog_that_opens_is_a_prompt(tmp_path):
    seat = without_board(tmp_path)
    hook(seat, ASKS, notification_type="shell_completed")
    hook(seat, ASKS, hook_event_name="PermissionRequest")
    assert hook(seat, ASKS) == HookReply()
    [event] = hook_log.read(tmp_path, "a").events
    assert (event.kind, event.command) == (HookKind.PROMPT, "touch p1")


def test_a_chained_release_is_denied_with_its_reason(tmp_path):
    reply = hook(without_board(tmp_path), "PreToolUse", tool_input={"command": "make && work-task release 1"})
    said = json.loads(reply.stdout)
    assert (reply.exit_code, said["permissionDecision"]) == (0, "deny")
    assert "a command of its own" in said["permissionDecisionReason"]


def test_a_program_of_the_users_own_may_notify_in_either_shipped_form(tmp_path):
    for vendor, name in (("copilot", ASKS), ("gemini", "Notification.ToolPermission")):
        handle(without_board(tmp_path), "mine", payload(vendor, name))
    assert [event.kind for event in hook_log.read(tmp_path, "a").events] == [HookKind.PROMPT] * 2
