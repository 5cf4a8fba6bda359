import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from re import compile as pattern
from types import SimpleNamespace

import pytest

from workboard.core.reset_times import reset_time
from workboard.core.roster.vendor import shipped_vendor
from workboard.vendors import hooks
from workboard.vendors.program import find_program
from workboard.workflows.seats import detect
from workboard.workflows.seats.hook_log import Reports
from workboard.workflows.waits import readings

DATA = Path(__file__).parents[2] / "data"
SCREENS = Path(__file__).parents[2] / "adapters/terminal/screens"
AT = datetime(2026, 12, 25, 4, 3, 24, tzinfo=UTC)
RULE = "─" * 40
LIMITED = {
    "claude/error.400": "error",
    "claude/error.quota": "usage",
    "claude/error.usage-limit-subscription": "usage",
    "codex/error.400": "error",
    "codex/error.429": "usage",
    "codex/error.quota": "usage",
    "copilot/error.429": "usage",
    "gemini/error.400": "error",
    "gemini/error.quota": "usage",
    "gemini/error.quota.after-escape": "usage",
    "grok/error.400": "error",
}
SAID = {
    "Error: 429 Too Many Requests": "usage",
    "You've hit your usage limit. Try again later.": "usage",
    "Claude AI usage limit reached|1798175004": "usage",
    "5-hour limit reached ∙ resets 5am": "usage",
    "2026-12-25T04:03:24Z ERROR rate limit exceeded": "usage",
    "openai.RateLimitError: Error code: 429 - You exceeded your current quota": "usage",
    "Usage limit reached.\nIt resets in 2 hours.": "usage",
    "Credit balance is too low": "usage",
    "API Error: 529 Overloaded": "error",
    "HTTP 503 Service Unavailable": "error",
    "Usage limit reached.\nDone.": None,
    "429 Too Many Requests, retrying": None,
    "FAILED tests/test_api.py::test_limit - 429 Too Many Requests": None,
    "The client now waits and tries once more whenever the rate limit is exceeded.": None,
    "RecursionError: the limit of 429 frames was reached": None,
    "Segmentation fault": None,
}


def kind(limit):
    return limit and limit.kind


def test_a_limit_is_found_on_exactly_those_captures_of_real_agents_that_end_in_one():
    found = {}
    for path in SCREENS.glob("*/*.ansi"):
        if limit := detect.on_screen(path.read_text(), shipped_vendor(path.parent.name), AT):
            found[f"{path.parent.name}/{path.stem.removesuffix('.80x24')}"] = limit
    assert {name: limit.kind for name, limit in found.items()} == LIMITED
    assert found["claude/error.usage-limit-subscription"].resets_at is not None
    assert found["codex/error.quota"].resets_at.astimezone().minute == 8


@pytest.mark.parametrize("words", SAID)
def test_common_wordings_count_for_any_vendor_on_a_screen_and_in_a_log(words, tmp_path):
    vendor, log = shipped_vendor("scripted"), tmp_path / "log"
    log.write_text(f"working\n{words}\n")
    screen = f"working\n{words}\n{RULE}\n❯ \n{RULE}\n  stand-in · model: x\n"
    assert kind(detect.on_screen(screen, vendor, AT)) == kind(detect.in_log(log, vendor)) == SAID[words]


def test_a_model_that_quotes_a_limit_has_not_run_into_one():
    screen = (SCREENS / "claude/error.quota.ansi").read_text()
    quoting = f"● Usage limit reached\n{RULE}\n❯ \n{RULE}\n  ⏸ manual mode on · ? for shortcuts\n"
    assert detect.on_screen(screen, shipped_vendor("claude"), AT)
    assert detect.on_screen(quoting, shipped_vendor("claude"), AT) is None


@pytest.mark.parametrize("vendor", ["claude", "codex", "gemini"])
def test_the_output_of_a_real_headless_run_shows_its_limit(vendor):
    limit = detect.in_log(DATA / "limits" / f"{vendor}.jsonl", shipped_vendor(vendor))
    assert limit.kind == "usage"
    assert vendor != "claude" or limit.resets_at.timestamp() == 1798214302


def test_a_tools_output_the_brief_and_a_refused_request_are_no_limit_but_a_profiles_wording_is(tmp_path):
    vendor, log = shipped_vendor("scripted"), tmp_path / "log"
    for line in (json.dumps({"type": "tool", "message": "rate limit exceeded"}), "Quota exceeded", "API Error: 400 x"):
        log.write_text(line)
        assert detect.in_log(log, vendor, brief="# row 1\nQuota exceeded\n") is None
    log.write_text("kein Guthaben")
    own = replace(vendor, meter=replace(vendor.meter, limit_patterns=(pattern("Guthaben"),)))
    assert (detect.in_log(log, vendor), kind(detect.in_log(log, own))) == (None, "usage")


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("resets 5:03am (UTC)", 3576),
        ("resets 4:03am (UTC)", -24),
        ("resets 3am (UTC)", 82596),
        ("resets 6am (Europe/Berlin)", 3396),
        ("resets Jan 1, 4:03am (UTC)", 7 * 86400 - 24),
        ("try again at Dec 26th, 2026 4:03 AM UTC", 86400 - 24),
        ("try again in 2 days 3 hours 1 minute", 183660),
        ("Please retry in 1m30.5s", 90.5),
        ("Retry-After: 30", 30),
        ("resets at 2026-12-25T05:03:24Z", 3600),
        ("limit reached|1798175004", 3600),
        ("resets 99:99", None),
        ("try again in 9999999 days", None),
        ("try again later", None),
    ],
)
def test_a_reset_is_read_in_the_forms_that_vendors_write(words, seconds):
    assert reset_time(words, AT) == (None if seconds is None else AT + timedelta(seconds=seconds))


def test_a_reading_of_a_holder_that_shows_a_limit_rests_its_account_once_until_the_reset(world, floor):
    screen = world.folder / "screen"
    screen.write_text(f"Usage limit reached. Try again in 1 hour.\n{RULE}\n❯ \n{RULE}\n  stand-in · model: x\n")
    world.configure(f'[vendors.scripted]\ncommand = "tail -f {screen}"')
    floor.launch("a")
    row = world.add()
    world.ok("take", row, seat="a")

    def wait():
        readings.refresh(world.session())
        return world.sql("select reason, actor from workboard.waits where row_id = %s", row)

    assert wait() == [{"reason": "limited", "actor": "time"}]
    world.pass_time(3700)
    assert wait() == [{"reason": "limited", "actor": "operator"}]


def test_claudes_hook_reports_a_limit_that_the_screen_does_not_show():
    payload = {"hook_event_name": "StopFailure", "error": "rate_limit", "last_assistant_message": "API Error: 429"}
    event = hooks.parse(find_program("claude"), payload, at=1, instance=None).event
    terminal = SimpleNamespace(
        pane=SimpleNamespace(pid=1), vendor=shipped_vendor("claude"), reports=lambda: Reports((event,))
    )
    assert detect.at_terminal(terminal).kind == "usage"
