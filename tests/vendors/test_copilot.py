"""Where Copilot CLI differs from the other programs, on the payloads and the transcript that it wrote."""

import json
import re

from tests.support.hook_payloads import payload
from tests.support.transcripts import SAMPLES
from workboard.core.files import write_whole
from workboard.core.settings import Settings
from workboard.vendors.hooks import HookKind, HookReply
from workboard.workflows.seats import hook_log
from workboard.workflows.seats.hook import handle
from workboard.workflows.setup.vendor import set_up, undo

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


def test_a_subagents_turn_is_not_the_seats(tmp_path):
    for name in ("UserPromptSubmit", "PostToolUse", "Stop"):
        hook(without_board(tmp_path), name, agent_id="side")
    assert [event.kind for event in hook_log.read(tmp_path, "a").events] == [HookKind.TOOL_END]


APPROVED = [
    "work-task take 7",
    "work-task prime\n",
    "work-task show 7 2>&1 && git status; git add -A .",
    "git commit -m 'Mind $(this); and | that\n\nCo-authored-by: A <a@example.invalid>'",
    'work-task release 7 --to done --evidence="It said \\"5 \\$\\" & left; café"',
]
ASKED = [
    *("", "work-task", "work-task takeover 7", "work-task watch --notify-cmd x", "work-task --as me answer 7 x"),
    *("git push", "git commit-tree x", "git -c core.editor=x commit", "./work-task ls", "PAGER=x work-task ls"),
    *(
        f"work-task ls{more}"
        for more in ("; x", " && x", " || x", " | x", " & x", "\nx", "\rx", " >f", " 2>&1>f", " <(x)")
    ),
    *(f"work-task note 7 {word}" for word in ("$(x)", "`x`", '"$(x)"', '"`x`"', "$X", "*", "~", "{a,b}", "#'\nx\n'")),
    *(f"work-task note 7 {word}" for word in ("\\'; x; '", '"\\\\"; x; ""', "$'\\''; x; '", "'open", "2>&1x")),
    "work-task ls " + "a " * 100_000 + "(",
]


def test_the_hook_approves_only_a_seats_commands_with_nothing_to_expand_and_only_in_a_seat(tmp_path):
    def approves(line, seat="a", tool="bash"):
        settings = without_board(tmp_path)._replace(seat=seat)
        reply = hook(settings, "PermissionRequest", toolName=tool, toolInput={"command": line})
        assert reply in (HookReply(), HookReply('{"behavior": "allow"}'))
        return bool(reply.stdout)

    assert [line for line in APPROVED + ASKED if approves(line)] == APPROVED
    assert not any([approves(APPROVED[0], seat=None), approves(APPROVED[0], tool="other-bash"), approves(["ls"])])
    assert not hook_log.read(tmp_path, "a").events


def test_allow_follows_the_roster_and_its_undo_keeps_the_users_own_approvals(world, tmp_path, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(folder := tmp_path / "copilot"))
    clone, settings = str(world.repo().clone.resolve()), world.session().settings
    theirs = {"locations": {clone: {"tool_approvals": [{"kind": "write"}]}}}
    write_whole(rules := folder / "permissions-config.json", json.dumps(theirs))
    set_up(settings, "copilot")
    assert "PermissionRequest" not in (folder / "settings.json").read_text()
    assert clone in json.loads((folder / "config.json").read_text())["trustedFolders"]

    set_up(settings, "copilot", allow=True)
    later = str(world.repo("web").clone.resolve())
    set_up(settings, "copilot")
    assert "PermissionRequest" in (folder / "settings.json").read_text()
    saved = json.loads(rules.read_text())
    for each in (clone, later):
        assert [approval["kind"] for approval in saved["locations"][each]["tool_approvals"]] == ["write", "mcp"]

    saved["locations"][later]["tool_approvals"].append(make := {"kind": "commands", "commandIdentifiers": ["make"]})
    rules.write_text(json.dumps(saved))
    undo(settings, "copilot")
    assert json.loads(rules.read_text())["locations"] == theirs["locations"] | {later: {"tool_approvals": [make]}}
    assert list(folder.iterdir()) == [rules]


def test_a_real_transcript_gives_the_rows_tokens_and_log_with_its_subagents(world, tmp_path, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(tmp_path))
    seat = world.session("a").settings._replace(seat="a")
    hook(seat, "SessionStart.new", session_id="one")
    world.ok("take", row := world.add(kind="research"), seat="a")
    events = re.sub(r',"timestamp":"[^"]+"', "", (SAMPLES / "copilot/transcript.jsonl").read_text())
    write_whole(
        tmp_path / "session-state/one/events.jsonl", events.replace('"cacheReadTokens":0', '"cacheReadTokens":9')
    )
    [attempt] = world.ok("log", row)["attempts"]
    used = {"input_tokens": 7 * 991, "cached_tokens": 7 * 9, "output_tokens": 7 * 20, "cost_usd": None}
    assert (attempt["usage"], attempt["models"]) == (used, ["gpt-4.1"])
    ran = {entry["text"]: entry["subagent"] for entry in attempt["entries"] if entry["kind"] == "ran"}
    assert (ran["echo side"], ran["echo main"]) == (True, False)
