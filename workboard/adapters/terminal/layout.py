"""Cut a screen into its parts, anchored on the last input box."""

from collections.abc import Sequence
from dataclasses import dataclass

from workboard.adapters.terminal.styled import Ink, Row
from workboard.core.vendors.screen import Pattern, Patterns, ScreenRules

_ENTRY_GAP = 2  # blank rows that end an entry, however the next row is indented
_PINNED_GAP = 5  # blank rows after which a row belongs to the box below it, not to the transcript above


@dataclass(frozen=True)
class Box:
    draft: str | None  # None when nothing is typed; a draft of spaces or blank lines is ""
    suggestion: str = ""


@dataclass(frozen=True)
class Entry:
    """The last thing in the transcript."""

    rows: tuple[str, ...]
    has_head: bool  # false when its first row has scrolled away
    is_pinned: bool

    @property
    def text(self) -> str:
        return "\n".join(self.rows)


@dataclass(frozen=True)
class Layout:
    transcript: tuple[str, ...]
    entry: Entry
    notices: tuple[str, ...]
    box: Box
    footer: tuple[str, ...]


def find_layout(rows: Sequence[Row], rules: ScreenRules) -> Layout | None:
    if not (rules.box_top and rules.box_bottom and rules.input):
        return None
    lines = [row.text for row in rows]
    bottom = _last_border(rules.box_bottom, lines)
    top = _last_border(rules.box_top, lines[: bottom.start]) if bottom else None
    if not (top and bottom):
        return None
    body = rows[top.stop : bottom.start]
    marker = rules.input.match(body[0].text) if body else None
    if not marker:
        return None
    is_styled = any(Ink.COLOURED in row.inks or Ink.DIM in row.inks for row in rows)
    transcript, notices = _split_notices(lines[: top.start], rules.notice)
    return Layout(
        transcript=tuple(transcript),
        entry=_last_entry(transcript, rules.entry),
        notices=tuple(notices),
        box=_read_box(body, marker.end(), rules, is_styled),
        footer=tuple(line for line in lines[bottom.stop :] if line),
    )


def matches(patterns: Patterns, text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)


def _last_border(border: Pattern, lines: Sequence[str]) -> range | None:
    text = "\n".join(lines)
    found = list(border.finditer(text))
    if not found:
        return None
    return range(text.count("\n", 0, found[-1].start()), text.count("\n", 0, found[-1].end()) + 1)


def _split_notices(above: list[str], notice: Patterns) -> tuple[list[str], list[str]]:
    end = len(above)
    while end and (not above[end - 1] or matches(notice, above[end - 1])):
        end -= 1
    return above[:end], [line for line in above[end:] if line]


def _last_entry(transcript: list[str], head: Pattern | None) -> Entry:
    filled = [at for at, line in enumerate(transcript) if line]
    for at, previous in reversed(list(zip(filled, [None, *filled], strict=False))):
        gap = 0 if previous is None else at - previous - 1
        if head is None or head.match(transcript[at]) or gap >= _ENTRY_GAP:
            return Entry(tuple(transcript[at:]), has_head=True, is_pinned=gap >= _PINNED_GAP)
    return Entry(tuple(transcript[filled[0] :] if filled else ()), has_head=False, is_pinned=False)


def _read_box(body: Sequence[Row], indent: int, rules: ScreenRules, is_styled: bool) -> Box:
    cells = [_cells(body[0], indent, rules.margin), *(_cells(row, 0, rules.margin) for row in body[1:])]
    lines = ["".join(char for char, _ in row).rstrip() for row in cells]
    text = "\n".join(line.strip() for line in lines).strip()
    if not text:
        has_spaces = Ink.CURSOR in body[0].inks[indent + 2 :]
        return Box("" if has_spaces or len(body) > 1 else None)
    inks = [ink for row in cells for char, ink in row if not char.isspace()]
    if inks[0] is Ink.CURSOR:
        del inks[0]  # the cursor rests on a suggestion's first letter
    is_dim = set(inks) == {Ink.DIM}
    looks_typed = is_styled and Ink.BRIGHT in inks
    is_placeholder = len(body) == 1 and matches(rules.placeholder, lines[0]) and not looks_typed
    return Box(None, suggestion=text) if is_dim or is_placeholder else Box(text)


def _cells(row: Row, start: int, margin: Pattern | None) -> list[tuple[str, Ink]]:
    outside = {at for found in margin.finditer(row.text) for at in range(*found.span())} if margin else set()
    return [(row.text[at], row.inks[at]) for at in range(start, len(row.text)) if at not in outside]
