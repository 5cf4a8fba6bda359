"""The ways in which real agent terminals misbehave. Typing `/act NAME` makes the stand-in do one; `/act` ends them."""

from enum import StrEnum


class Act(StrEnum):
    DIALOG = "dialog"  # ask for permission now
    DIALOG_ON_PASTE = "dialog-on-paste"  # ask between the next paste and its Enter
    DIALOG_ON_ROW = "dialog-on-row"  # the same, but let the clear through
    SWALLOW_ENTER = "swallow-enter"
    SWALLOW_ONE_ENTER = "swallow-one-enter"
    SWALLOW_ROW = "swallow-row"  # obey the clear, and ignore Enter on anything else
    SILENT = "silent"  # accept a row and show nothing until `/act`
    SPINNER = "spinner"  # a sign of work that no profile knows
    SUGGEST = "suggest"  # dim text in the empty input box
    BACKGROUND = "background"  # report a task that would outlive a clear
    LATE_CLEAR = "late-clear"  # report a clear only with the next prompt
    NO_HOOKS = "no-hooks"
    EXIT_ON_CLEAR = "exit-on-clear"
    HOLD = "hold"  # take the row and keep it
    FAIL = "fail"  # take the row and give it back
