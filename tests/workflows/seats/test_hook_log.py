from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from tests.support.hook_payloads import payload
from workboard.core.json_objects import object_or_empty
from workboard.vendors import hooks
from workboard.vendors.hooks import HookEvent, HookKind
from workboard.vendors.program import Program, find_program
from workboard.workflows.seats import hook_log


def report(home, vendor, name, at=1.0, instance="a", **changes):
    hook_log.record(
        home,
        "s",
        hooks.parse(
            find_program(vendor), object_or_empty(payload(vendor, name, **changes)), at=at, instance=instance
        ).event,
    )


@pytest.mark.parametrize(
    ("vendor", "name", "kind"),
    [
        *[(vendor, "SessionStart.clear", HookKind.CLEAR) for vendor in ("claude", "codex", "gemini")],
        *[(vendor, "SessionStart.startup", HookKind.START) for vendor in ("claude", "codex", "gemini")],
        ("claude", "UserPromptSubmit", HookKind.RECEIPT),
        ("codex", "UserPromptSubmit", HookKind.RECEIPT),
        ("gemini", "BeforeAgent", HookKind.RECEIPT),
        ("claude", "PermissionRequest", HookKind.PROMPT),
        ("codex", "PermissionRequest", HookKind.PROMPT),
        ("gemini", "Notification.ToolPermission", HookKind.PROMPT),
        ("claude", "Stop", HookKind.TURN_END),
        ("claude", "StopFailure.rate_limit", HookKind.TURN_END),
        ("codex", "Interrupt", HookKind.TURN_END),
        ("gemini", "AfterAgent", HookKind.TURN_END),
    ],
)
def test_each_vendors_event_is_read_as_its_kind(vendor, name, kind):
    assert (
        hooks.parse(find_program(vendor), object_or_empty(payload(vendor, name)), at=1, instance=None).event.kind
        is kind
    )


@pytest.mark.parametrize("junk", [b"", b"\xff\0", b"[]", b"{", b'{"hook_event_name": 3}', b"[" * 100_000])
def test_junk_is_no_event(junk):
    assert hooks.parse(Program(), object_or_empty(junk), at=1, instance=None) is None


def test_a_seat_without_hooks_is_unknown(tmp_path):
    reports = hook_log.read(tmp_path, "s")
    assert (reports.turn, reports.background, reports.model, reports.cleared) == (None, None, None, False)


def test_only_events_after_the_send_confirm_it(tmp_path):
    report(tmp_path, "claude", "SessionStart.clear", at=1)
    report(tmp_path, "claude", "UserPromptSubmit", at=3, prompt="take row 71")
    reports = hook_log.read(tmp_path, "s").since(2)
    assert not reports.cleared
    assert reports.received("take row 71")
    assert not reports.received("take row 7")


@pytest.mark.parametrize("names", list(permutations(["SessionStart.new", "UserPromptSubmit"])))
def test_a_conversation_opens_with_its_clear_whichever_hook_wrote_first(tmp_path, names):
    report(tmp_path, "copilot", "Stop", session_id="old")
    for at, name in enumerate(names, 2):
        report(tmp_path, "copilot", name, at=at, session_id="new")
    reports = hook_log.read(tmp_path, "s")
    assert [event.kind for event in reports.events] == [HookKind.TURN_END, HookKind.CLEAR, HookKind.RECEIPT]
    assert reports.turn.kind is HookKind.RECEIPT


@pytest.mark.parametrize("sessions", [("old", "old", "new"), ("one", "one", "one"), ("old", None, None)])
def test_a_clear_that_ends_a_prompts_conversation_stays_after_it(tmp_path, sessions):
    kinds = [HookKind.START, HookKind.RECEIPT, HookKind.CLEAR]
    for at, (kind, session) in enumerate(zip(kinds, sessions, strict=True)):
        hook_log.record(tmp_path, "s", HookEvent(kind, at, session=session))
    assert [event.kind for event in hook_log.read(tmp_path, "s").events] == kinds


def test_background_tasks_outlive_a_clear_but_not_the_process(tmp_path):
    report(tmp_path, "claude", "Stop.crons")
    report(tmp_path, "claude", "SessionStart.clear")
    report(tmp_path, "claude", "SessionStart.startup", instance="b")
    old = hook_log.read(tmp_path, "s", "a")
    assert (old.background, old.model, old.effort) == (1, "claude-opus-5-6", "medium")
    assert hook_log.read(tmp_path, "s", "b").background is None


def test_a_torn_line_loses_nothing_else(tmp_path):
    report(tmp_path, "codex", "UserPromptSubmit")
    with (tmp_path / "hooks/s.jsonl").open("a") as file:
        file.write('\n{"kind": "to')
    report(tmp_path, "codex", "Stop")
    assert [event.kind for event in hook_log.read(tmp_path, "s").events] == [HookKind.RECEIPT, HookKind.TURN_END]


def test_the_record_stays_small_and_keeps_the_receipt(tmp_path):
    report(tmp_path, "codex", "UserPromptSubmit", prompt="row 7")
    for step in range(400):
        hook_log.record(tmp_path, "s", HookEvent(HookKind.TOOL, 2 + step, session="x" * 1000))
    assert (tmp_path / "hooks/s.jsonl").stat().st_size <= hook_log.MAX_BYTES
    assert hook_log.read(tmp_path, "s").received("row 7")


def test_hooks_that_run_at_once_all_count(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: hook_log.record(tmp_path, "s", HookEvent(HookKind.TOOL, at)), range(20)))
    assert sorted(event.at for event in hook_log.read(tmp_path, "s").events) == list(range(20))
