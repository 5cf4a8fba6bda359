"""Cutting the output of `tmux capture-pane -p -e` into a screen's parts, with the styling that tells a state."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from workboard.core.roster.vendor import Pattern, Patterns, ScreenRules

# Only the end of a capture is read, and these are far beyond any real pane.
MAX_ROWS = 500
MAX_COLUMNS = 1_000

_ESCAPE = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[()].|[\x00-\x08\x0b-\x1f])")
_SGR = re.compile(r"\x1b\[([0-9;:]*)m")
_ATTRIBUTE = re.compile(r"[345]8;5;\d+|[345]8;2;\d+;\d+;\d+|[\d:]+")
_FOREGROUND = re.compile(r"[39][0-7]|38[;:].*")
_WHITE = re.compile(r"[39]7|38[;:]5[;:](?:7|15|231|25[3-5])|38[;:]2:?(?:[;:]2[3-5]\d){3}")

_ENTRY_GAP = 2  # blank rows that end an entry, however the next row is indented
_PINNED_GAP = 5  # blank rows after which a row belongs to the box below it, not to the transcript above


class Ink(Enum):
    BRIGHT = auto()  # the default colour, or white: how typed text is drawn
    COLOURED = auto()
    DIM = auto()
    CURSOR = auto()  # reverse video, with which programs draw their own cursor


@dataclass(frozen=True)
class ScreenRow:
    text: str  # without trailing spaces
    inks: tuple[Ink, ...]  # one a character, trailing spaces included


class _Pen:
    """The attributes in force. tmux carries them from one row to the next."""

    def __init__(self) -> None:
        self.dim = self.reverse = self.coloured = False

    @property
    def ink(self) -> Ink:
        if self.reverse:
            return Ink.CURSOR
        if self.dim:
            return Ink.DIM
        return Ink.COLOURED if self.coloured else Ink.BRIGHT

    def apply(self, parameters: str) -> None:
        for attribute in _ATTRIBUTE.findall(parameters) or ["0"]:
            code = attribute.lstrip("0")
            if not code:
                self.dim = self.reverse = self.coloured = False
            elif code in ("2", "22"):
                self.dim = code == "2"
            elif code in ("7", "27"):
                self.reverse = code == "7"
            elif code == "39":
                self.coloured = False
            elif _FOREGROUND.fullmatch(code):
                self.coloured = not _WHITE.fullmatch(code)


def read_rows(capture: str) -> list[ScreenRow]:
    """Read the rows, down to the last that has any text."""
    pen = _Pen()
    rows = [_read_row(line, pen) for line in capture.rstrip("\n").split("\n")[-MAX_ROWS:]]
    while rows and not rows[-1].text:
        rows.pop()
    return rows


def _read_row(line: str, pen: _Pen) -> ScreenRow:
    text = ""
    inks: list[Ink] = []
    for at, piece in enumerate(_ESCAPE.split(line)):
        if at % 2 == 0:
            # From 3.6 on, tmux keeps the tabs that a program wrote.
            visible = (text + piece[:MAX_COLUMNS]).expandtabs()[len(text) : MAX_COLUMNS]
            text += visible
            inks += [pen.ink] * len(visible)
        elif style := _SGR.fullmatch(piece):
            pen.apply(style[1])
    if pen.reverse:
        inks.append(Ink.CURSOR)  # tmux trims the space under a cursor at the end of a row, and keeps its style
    return ScreenRow(text.replace("\u00a0", " ").rstrip(), tuple(inks))


@dataclass(frozen=True)
class Box:
    draft: str | None  # None when nothing is typed; a draft of spaces or blank lines is ""
    suggestion: str = ""


@dataclass(frozen=True)
class TranscriptEntry:
    """The last thing in the transcript."""

    rows: tuple[str, ...]
    has_head: bool  # false when its first row has scrolled away
    is_pinned: bool

    @property
    def text(self) -> str:
        return "\n".join(self.rows)


@dataclass(frozen=True)
class ScreenLayout:
    transcript: tuple[str, ...]
    entry: TranscriptEntry
    notices: tuple[str, ...]
    box: Box
    footer: tuple[str, ...]


def find_layout(rows: Sequence[ScreenRow], rules: ScreenRules) -> ScreenLayout | None:
    """Cut a screen into its parts, anchored on the last input box."""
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
    return ScreenLayout(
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


def _last_entry(transcript: list[str], head: Pattern | None) -> TranscriptEntry:
    filled = [at for at, line in enumerate(transcript) if line]
    for at, previous in reversed(list(zip(filled, [None, *filled], strict=False))):
        gap = 0 if previous is None else at - previous - 1
        if head is None or head.match(transcript[at]) or gap >= _ENTRY_GAP:
            return TranscriptEntry(tuple(transcript[at:]), has_head=True, is_pinned=gap >= _PINNED_GAP)
    return TranscriptEntry(tuple(transcript[filled[0] :] if filled else ()), has_head=False, is_pinned=False)


def _read_box(body: Sequence[ScreenRow], indent: int, rules: ScreenRules, is_styled: bool) -> Box:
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
    # With sixteen colours a grey placeholder is white. Then only the cursor, which stands before it, tells it apart.
    follows_cursor = cells[0][:1] == [(" ", Ink.CURSOR)]
    looks_typed = is_styled and Ink.BRIGHT in inks and not follows_cursor
    is_placeholder = len(body) == 1 and matches(rules.placeholder, lines[0]) and not looks_typed
    return Box(None, suggestion=text) if is_dim or is_placeholder else Box(text)


def _cells(row: ScreenRow, start: int, margin: Pattern | None) -> list[tuple[str, Ink]]:
    outside = {at for found in margin.finditer(row.text) for at in range(*found.span())} if margin else set()
    return [(row.text[at], row.inks[at]) for at in range(start, len(row.text)) if at not in outside]
