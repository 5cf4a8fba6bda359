"""A profile's `[screen]` table: the shape of a vendor's terminal, as regular expressions.

From the top, a screen is a transcript, notices, the input box and a footer. The transcript can quote anything, so
the signs of a state are looked for only in the live rows: the notices, the footer and the head of the last entry.
"""

import re
from dataclasses import dataclass

Pattern = re.Pattern[str]
Patterns = tuple[Pattern, ...]


@dataclass(frozen=True)
class ScreenRules:
    # The input box. A border may span several rows.
    box_top: Pattern | None = None
    box_bottom: Pattern | None = None
    input: Pattern | None = None  # what stands before the text, on the box's first row
    margin: Pattern | None = None  # what stands around the text, on any row
    placeholder: Patterns = ()  # dim text needs no rule

    # What an idle screen looks like. An empty list asks for nothing.
    notice: Patterns = ()  # rows between the transcript and the box
    entry: Pattern | None = None  # a row that begins an entry of the transcript; unset, every row does
    transcript: Patterns = ()  # the last entry begins with one of these
    footer: Patterns = ()  # every row under the box matches one of these
    ready: Patterns = ()  # one of these is found under the box

    # Signs of other states.
    busy: Patterns = ()
    prompt: Patterns = ()
    background: Patterns = ()
    title_busy: Patterns = ()
    title_prompt: Patterns = ()
    commands: Patterns = ()  # what tmux calls the agent's process

    # Facts. The last match on the screen counts.
    model: Pattern | None = None
    effort: Pattern | None = None
    banner: Pattern | None = None  # shown at the top of a new conversation
    echo: Pattern | None = None  # a prompt in the transcript; unset, the same as `input`

    def __post_init__(self) -> None:
        for key, pattern in (("model", self.model), ("effort", self.effort)):
            if pattern and not pattern.groups:
                raise ValueError(f"{key} needs a (group) around the value")
