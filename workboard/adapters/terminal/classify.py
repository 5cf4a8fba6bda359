"""Judge a captured screen by a vendor's rules. Idle needs every part of the screen to be familiar."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from workboard.adapters.terminal.layout import ScreenLayout, find_layout, matches, read_rows
from workboard.core.dispatches import SeatState
from workboard.core.roster.vendor import Pattern, Patterns, ScreenRules
from workboard.core.text import one_line

Verdict = tuple[SeatState, str]

_SHELL = re.compile(r"-?(?:a|ba|c|da|fi|k|mk|nu|tc|z|xon)?sh|nu|pwsh|login")
_SHELL_PROMPT = re.compile(r"(?:\S.*)?[$#%]")
_DIALOG_ROWS = 30

# What spinners and dialogs look like in any program, for those that no profile knows yet.
_SPINNER_GLYPH = re.compile(r"^ *[\u2801-\u28ff◐-◓◴-◷✢✳✶✽] +[A-Z]")
_SPINNER = (
    _SPINNER_GLYPH,
    re.compile(r"^ *[^\w\s]+ +\w+(?: \w+){0,4} ?(?:…|\.\.\.)(?: +[(\d].*)?$"),
    re.compile(r"^ *[^\w\s]+ +\w[^(]{0,60}\((?:\d+[hm] ?)*\d+s\b"),
    re.compile(r"(?:…|\.\.\.) \((?:\d+[hm] ?)*\d+s\b"),
)
_DIALOG = (
    re.compile(r"^[ │┃]*[❯›>●▸→] +\d\. \S"),
    re.compile(r"\benter (?:to )?(?:confirm|continue|select)|\besc (?:to cancel|(?:to )?close)$", re.IGNORECASE),
    re.compile(r"[(\[]y(?:es)?/no?[)\]]|\b\d: \w+ {2,}\d: \w+", re.IGNORECASE),
)


@dataclass(frozen=True)
class Screen:
    state: SeatState
    reason: str
    text: str = ""  # the draft in the input box, a line for each row
    background: bool = False
    model: str | None = None
    effort: str | None = None
    fresh: bool = False  # idle, at the start of a conversation


def classify(capture: str, rules: ScreenRules, *, title: str | None = None, command: str | None = None) -> Screen:
    """Judge the output of `tmux capture-pane -p -e`. The pane's `title` and `command` can only veto idle."""
    if command and _SHELL.fullmatch(command):
        return Screen(SeatState.EXITED, f"the pane runs {command}, a shell")
    if command and not is_agent(command, rules):
        return Screen(SeatState.UNKNOWN, f"the pane runs {command}, not the agent")
    rows = read_rows(capture)
    lines = [row.text for row in rows]
    layout = find_layout(rows, rules)
    if layout is None:
        return Screen(*_with_title(_without_box(lines, rules), title, rules))
    if rules.footer and not all(matches(rules.footer, row) for row in layout.footer):
        return Screen(*_with_title(_under_stale_box(layout, rules), title, rules))
    state, reason = _with_title(_with_box(layout, rules), title, rules)
    return Screen(
        state,
        reason,
        text=layout.box.draft or "",
        background=_sign(rules.background, _live_rows(layout)) is not None,
        model=_fact(rules.model, lines),
        effort=_fact(rules.effort, lines),
        fresh=state is SeatState.IDLE and _is_fresh(layout, rules),
    )


def is_agent(command: str, rules: ScreenRules) -> bool:
    """Whether a process of this name can be the vendor's agent."""
    if rules.commands:
        return any(known.fullmatch(command) for known in rules.commands)
    return not _SHELL.fullmatch(command)


def _with_title(seen: Verdict, title: str | None, rules: ScreenRules) -> Verdict:
    if title and seen[0] not in (SeatState.PROMPT, SeatState.EXITED):
        for state, signs in ((SeatState.PROMPT, rules.title_prompt), (SeatState.BUSY, rules.title_busy)):
            if matches(signs, title):
                return state, f"the title says {_quoted(title)}"
    return seen


def _without_box(lines: Sequence[str], rules: ScreenRules) -> Verdict:
    """Say why a screen has no input box that can be trusted."""
    filled = [line for line in lines if line][-_DIALOG_ROWS:]
    if not filled:
        return SeatState.UNKNOWN, "the screen is blank"
    if _SHELL_PROMPT.fullmatch(filled[-1]):
        return SeatState.EXITED, f"the last row is a shell prompt: {_quoted(filled[-1])}"
    if row := _sign(rules.prompt, filled) or _sign(_DIALOG, filled):
        return SeatState.PROMPT, f"a dialog is open: {row}"
    if not rules.has_box:
        return SeatState.UNKNOWN, "the vendor's profile has no box_top, box_bottom and input rules"
    return SeatState.UNKNOWN, "there is no input box above the last row"


def _with_box(layout: ScreenLayout, rules: ScreenRules) -> Verdict:
    if verdict := _activity(layout, rules):
        return verdict
    if layout.box.draft is not None:
        return SeatState.TYPED, "there is text in the input box"
    if not _is_settled(layout, rules):
        return SeatState.UNKNOWN, f"unfamiliar text above the input box: {_quoted(layout.entry.rows[0])}"
    if rules.footer and not layout.footer:
        return SeatState.UNKNOWN, "there is no footer under the input box"
    if rules.ready and not matches(rules.ready, "\n".join(layout.footer)):
        return SeatState.UNKNOWN, f"the footer is not that of an idle agent: {_quoted(' '.join(layout.footer))}"
    return SeatState.IDLE, "the input box is empty and nothing is running"


def _under_stale_box(layout: ScreenLayout, rules: ScreenRules) -> Verdict:
    """Judge a box with something else below it: it may be a prompt's echo, or left by an agent that has gone."""
    below = _without_box(layout.footer, rules)
    if below[0] is not SeatState.UNKNOWN:
        return below
    strange = next(row for row in layout.footer if not matches(rules.footer, row))
    return _activity(layout, rules) or (SeatState.UNKNOWN, f"unfamiliar text under the input box: {_quoted(strange)}")


def _activity(layout: ScreenLayout, rules: ScreenRules) -> Verdict | None:
    live = _live_rows(layout)
    unsettled = () if _is_settled(layout, rules) else layout.entry.rows
    signs = (
        (SeatState.PROMPT, "a dialog is open", rules.prompt, (*live, *unsettled)),
        (SeatState.BUSY, "the agent is working", rules.busy, (*live, layout.box.suggestion)),
        (SeatState.BUSY, "a background task would outlive a clear", rules.background, live),
        (SeatState.PROMPT, "a dialog is open", _DIALOG, (*live, *unsettled, *layout.entry.rows[-1:])),
        (SeatState.BUSY, "a spinner is showing", _SPINNER, live),
        (SeatState.BUSY, "a spinner is showing", (_SPINNER_GLYPH,), layout.entry.rows[-1:]),
    )
    for state, meaning, patterns, rows in signs:
        if row := _sign(patterns, rows):
            return state, f"{meaning}: {row}"
    return None


def _live_rows(layout: ScreenLayout) -> tuple[str, ...]:
    head = layout.entry.rows[:1] if layout.entry.has_head else ()
    return (*head, *layout.notices, *layout.footer)


def _is_settled(layout: ScreenLayout, rules: ScreenRules) -> bool:
    """Whether the transcript ends the way it does between turns."""
    if not (rules.transcript and layout.entry.has_head):
        return True
    return not layout.entry.is_pinned and any(known.match(layout.entry.text) for known in rules.transcript)


def _is_fresh(layout: ScreenLayout, rules: ScreenRules) -> bool:
    echo = rules.echo or rules.input
    has_banner = rules.banner is None or any(map(rules.banner.search, (*layout.transcript, *layout.notices)))
    return has_banner and not (echo and any(map(echo.search, layout.transcript)))


def _sign(patterns: Patterns, rows: Iterable[str]) -> str | None:
    return next((_quoted(row) for row in rows if matches(patterns, row)), None)


def _fact(pattern: Pattern | None, lines: Sequence[str]) -> str | None:
    found = list(pattern.finditer("\n".join(lines))) if pattern else []
    return next(filter(None, found[-1].groups()), None) if found else None


def _quoted(row: str) -> str:
    return repr(one_line(row.strip(" │┃"))[:100])
