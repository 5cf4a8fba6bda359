"""What `setup --allow` lets an agent do unasked, and the part of that work which all agent programs share.

A rule matches the start of a command, and every option gets through with it. So a command is here only if none of its
options, however abbreviated, names a program to run or a file to write.
"""

from dataclasses import dataclass, field
from pathlib import Path

from workboard.vendors.config_files import FileEdits
from workboard.vendors.program import ConfigFiles, Table

# Not `watch`, whose --notify-cmd runs a command; nor `answer` and `waive`, which are a person's; nor `takeover`.
SEAT_VERBS = (
    "add", "ask", "campaign", "edit", "extend", "inbox", "log", "ls", "move", "note", "phase", "plan", "prime",
    "release", "remember", "resume", "review", "show", "take", "why",
)  # fmt: skip
# Not `push` or `fetch` (--receive-pack, --upload-pack), `rebase` (--exec), or `diff`, `log` and `show` (--output).
# `work-task release --open-pr` does the pushing.
GIT_VERBS = ("add", "commit", "status")
SEAT_COMMANDS = (*(f"work-task {verb}" for verb in SEAT_VERBS), *(f"git {verb}" for verb in GIT_VERBS))


@dataclass(frozen=True)
class GrantRequest:
    drafts: FileEdits
    files: ConfigFiles
    worktrees: list[Path]  # the folders that hold them
    has_server: bool  # the MCP server of our name is ours
    earlier: Table  # the `record` of the last grant
    clones: list[Path]


@dataclass(frozen=True)
class Grant:
    """The `rules` as the user is shown them, what they should know of them, and what an undo needs."""

    rules: list[str]
    notes: list[str] = field(default_factory=list)
    record: Table = field(default_factory=dict)
