import csv
import random
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from workboard.adapters.terminal.classify import classify
from workboard.core.roster.vendor import ScreenRules, shipped_vendor

SCREENS = Path(__file__).with_name("screens")
VENDORS = ["claude", "codex", "copilot", "gemini", "opencode", "grok"]


class Capture(NamedTuple):
    capture: str
    state: str
    command: str
    title: str


CAPTURES = [
    Capture(**row) for row in csv.DictReader((SCREENS / "verdicts.tsv").read_text().splitlines(), delimiter="\t")
]
IDLE = [each.capture for each in CAPTURES if each.state == "idle"]
UNSAFE = [each.capture for each in CAPTURES if each.state != "idle"]


@cache
def rules(vendor):
    return shipped_vendor(vendor).screen


def styled(name):
    return (SCREENS / f"{name}.ansi").read_text()


def plain(name):
    return "\n".join(row.rstrip(" ") for row in re.sub(r"\x1b\[[\d;]*m", "", styled(name)).split("\n"))


def read(name, capture=None, **pane):
    return classify(styled(name) if capture is None else capture, rules(name.split("/")[0]), **pane)


def edited(capture, old, new):
    assert old in capture
    return new.join(capture.rsplit(old, 1))


def above_box(name, *added):
    """The capture with rows put where its vendor draws a spinner."""
    rows = plain(name).split("\n")
    borders = [at for at, row in enumerate(rows) if re.match(r"─{10}| *╭─{10}| *╹", row)]
    vendor = name.split("/")[0]
    if vendor == "gemini" and rows[borders[-1] - 1].startswith(" > "):  # its box is in rules too
        del borders[-2:]
    at = {"gemini": borders[-1], "grok": borders[-1], "opencode": borders[-1] - 5}.get(vendor, borders[-2:][0])
    return "\n".join([*rows[:at], "", *added, *rows[at:]])


@pytest.mark.parametrize("each", CAPTURES, ids=lambda each: each.capture)
def test_capture_reads_as_labelled_styled_or_plain_with_or_without_the_pane(each):
    for capture in (styled(each.capture), plain(each.capture)):
        for pane in ({}, {"title": each.title, "command": each.command}):
            screen = read(each.capture, capture, **pane)
            assert screen.state == each.state, screen.reason


def test_every_capture_has_a_verdict():
    assert {f"{path.parent.name}/{path.stem}" for path in SCREENS.glob("*/*.ansi")} == {*IDLE, *UNSAFE}


@pytest.mark.parametrize(
    "spinner",
    ["⠧ Reticulating", "◐ Pondering…", " ◒ Pondering", "  ⣾ Warming up", "✻ Waiting for 2 agents", "● Musing… (3s)",
     "• Compacting (1m 12s)", "~ Churning...", "Deliberating… (4s)", "▰▰▱▱ 40%"],
)  # fmt: skip
def test_unfamiliar_spinner_beside_an_empty_box_is_not_idle(spinner):
    assert [name for name in IDLE if read(name, above_box(name, spinner)).state == "idle"] == []


@pytest.mark.parametrize(
    "dialog",
    [
        ["  Update now?", "  ❯ 1. Install", "    2. Later", "  Enter to confirm"],
        ["  Share this transcript? (y/n)"],
        ["● How is it going? (optional)", "  1: Bad    2: Fine   3: Good   0: Dismiss"],
        ["╭────────────────╮", "│ Sign in again? │", "│ ● 1. Yes       │", "╰────────────────╯"],
    ],
)
def test_unfamiliar_dialog_beside_an_empty_box_is_not_idle(dialog):
    assert [name for name in IDLE if read(name, above_box(name, *dialog)).state == "idle"] == []


def test_blank_rows_above_the_box_change_nothing():
    assert [name for name in IDLE if read(name, above_box(name, "")).state != "idle"] == []


@pytest.mark.parametrize("name", [name for name in UNSAFE if re.search("busy|retrying", name)])
def test_busy_screen_with_its_hint_reworded_is_not_idle(name):
    reworded = re.sub(r"esc (to )?(interrupt|cancel)", "ctrl+x halts", plain(name))
    assert read(name, reworded).state != "idle"


def test_unfamiliar_task_in_the_mode_row_is_not_idle():
    name = "claude/after-clear.background-task"
    assert read(name, edited(plain(name), "1 shell · ↓ to manage", "2 teammates")).state == "unknown"


@pytest.mark.parametrize("suggestion", ["\x1b[2mrun the tests", "\x1b[7mr\x1b[0;2mun the tests"])
def test_dim_suggestion_is_idle(suggestion):
    screen = read("claude/typed", edited(styled("claude/typed"), "Work on row 42", f"{suggestion}\x1b[0m"))
    assert (screen.state, screen.text) == ("idle", "")


@pytest.mark.parametrize(
    "draft",
    [
        "run the tests",
        "\x1b[7mr\x1b[0m",
        "run \x1b[2mthe tests\x1b[0m",
        "\x1b[38;5;2mrun\x1b[0m",
        "\x1b[38;2;2;2;2mrun\x1b[0m",
        "\x1b[2m\x1b[22mrun",
        "    ",
        "\n",
        "\n  on the second row",
    ],
)
def test_real_draft_is_typed(draft):
    assert read("claude/typed", edited(styled("claude/typed"), "Work on row 42", draft)).state == "typed"


@pytest.mark.parametrize(("vendor", "words"), [("codex", "Ask Codex to do anything"), ("grok", "Ask me anything...")])
def test_placeholder_words_typed_by_a_person_are_a_draft(vendor, words):
    name = f"{vendor}/typed"
    screen = read(name, edited(styled(name), "Work on row 42", words))
    assert (screen.state, screen.text) == ("typed", words)


def test_draft_that_ends_in_blank_lines_is_seen_in_a_box_with_no_top():
    capture = edited(plain("opencode/pasted"), "[Pasted ~12 lines]", "half typed\n  ┃\n  ┃")
    assert read("opencode/pasted", capture).text == "half typed"


@pytest.mark.parametrize("vendor", VENDORS)
def test_draft_is_read_without_the_box_around_it(vendor):
    assert read(f"{vendor}/typed").text == "Work on row 42"


def test_hint_that_a_program_adds_to_the_clear_command_is_no_part_of_the_draft():
    assert read("copilot/typed.clear").text == "/clear"


@pytest.mark.parametrize("name", UNSAFE)
def test_unsafe_screen_cut_short_or_narrow_is_never_idle(name):
    rows = plain(name).rstrip().split("\n")
    cut = ["\n".join(rows[:end]) for end in range(len(rows))]
    narrow = ["\n".join(row[:width] for row in rows) for width in (60, 80, 100)]
    assert [capture for capture in cut + narrow if read(name, capture).state == "idle"] == []


@pytest.mark.parametrize("name", IDLE)
def test_idle_screen_stays_idle_in_a_wider_or_shorter_pane(name):
    wide = re.sub(r"([─▄▀])\1{39}", lambda found: found[1] * 100, plain(name))
    short = "\n".join(plain(name).rstrip().split("\n")[-22:])
    assert [read(name, capture).state for capture in (wide, short, plain(name).replace("\n", "\r\n"))] == ["idle"] * 3


@pytest.mark.parametrize("shell", ["demo$ ", "me@host ~ % ", "➜  demo git:(main)"])
def test_idle_screen_left_behind_by_an_exited_agent_is_not_idle(shell):
    assert [name for name in IDLE if read(name, f"{plain(name).rstrip()}\n{shell}\n").state == "idle"] == []


@pytest.mark.parametrize(
    ("name", "pane", "state"),
    [
        ("codex/idle", {"title": "⠹ Mock task title | demo"}, "busy"),
        ("codex/idle", {"title": "[ . ] Action Required | demo"}, "prompt"),
        ("gemini/idle", {"title": "✦  Working… (demo)"}, "busy"),
        ("gemini/trust", {"title": "◇  Ready (demo)"}, "prompt"),
        ("claude/idle", {"command": "-zsh"}, "exited"),
        ("claude/idle", {"command": "vim"}, "unknown"),
    ],
)
def test_pane_can_veto_idle_but_never_grant_it(name, pane, state):
    assert read(name, **pane).state == state


@pytest.mark.parametrize(
    ("name", "model", "effort"),
    [
        ("claude/idle.manual-mode", "Sonnet 5.6", "high"),
        ("claude/idle.fresh.inline", "Opus 5.6", "medium"),
        ("claude/idle.80x24", None, None),
        ("codex/idle.no-daemon", "GPT-6.3-Astra", "high"),
        ("copilot/idle.80x24", "gpt-4.1", None),
        ("copilot/idle.statusline", "gpt-5.4", None),
        ("gemini/idle.background-task", "gemini-3.8-flash", None),
        ("grok/idle", "grok-code-fast-1", None),
    ],
)
def test_model_and_effort_are_read_where_they_show(name, model, effort):
    assert (read(name).model, read(name).effort) == (model, effort)


def test_background_tasks_are_reported_only_where_they_run():
    assert [name for name in (*IDLE, *UNSAFE) if read(name).background] == [
        name for name in UNSAFE if "background-task" in name
    ]


@pytest.mark.parametrize("vendor", VENDORS)
def test_only_a_new_conversation_is_fresh(vendor):
    assert [read(f"{vendor}/{name}").fresh for name in ("after-clear", "idle", "idle.quoting")] == [True, False, False]


def test_no_screen_is_idle_by_another_vendors_rules_or_by_none():
    for name in IDLE:
        others = set(VENDORS) - {name.split("/")[0]}
        for foreign in (ScreenRules(), *map(rules, others)):
            assert classify(styled(name), foreign).state != "idle", name


def test_whatever_a_reply_quotes_an_ended_turn_is_idle():
    chance = random.Random(7)
    quotable = [row.strip() for name in UNSAFE for row in plain(name).split("\n") if row.strip()]
    for vendor, indent in (("claude", 2), ("codex", 2), ("copilot", 3), ("gemini", 2), ("grok", 4), ("opencode", 5)):
        name = f"{vendor}/idle.quoting"
        for _ in range(40):
            quoted = f"\n{' ' * indent}".join(chance.sample(quotable, 6))
            screen = read(name, edited(plain(name), "Allow execution of: ls?", quoted))
            assert screen.state == "idle", (name, screen.reason)


def test_damage_never_crashes_the_classifier_or_hides_a_draft():
    chance = random.Random(11)
    noise = ["\x1b[", "\x1b[38;5m", "\x1b]8;;x\x07", "\x1b", "\0", "\ufffd", "漢", "\t", "\r", "x" * 3000, "─" * 50]
    for _ in range(400):
        name = chance.choice([name for name in UNSAFE if "typed" in name])
        rows = styled(name).split("\n")
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(rows))
            split = chance.randint(0, len(rows[at]))
            rows[at] = rows[at][:split] + chance.choice(noise) + rows[at][split:]
        assert read(name, "\n".join(rows)).state != "idle"


def test_codexs_status_row_may_wrap_on_a_long_topic():
    topic = ' · Row 1: run "work-task take 1". If it is yours,\n  do what "wor…\n  ← for agents'
    assert (
        read("codex/idle.first-run", edited(plain("codex/idle.first-run"), "\n  ← for agents", topic)).state == "idle"
    )


def test_a_tab_counts_as_the_columns_that_it_crosses():
    assert read("claude/idle", above_box("claude/idle", "\t\tCopied to the clipboard")).state == "idle"
