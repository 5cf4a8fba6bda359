"""The part of `setup VENDOR` that has the program trust the roster's clones, for delivery by launch."""

from collections.abc import Iterator
from pathlib import Path

from workboard.core import state
from workboard.core.roster.model import Roster
from workboard.vendors.config_files import FileEdits
from workboard.vendors.trust import Trust


def record_trust(drafts: FileEdits, trust: Trust, roster: Roster, home: Path) -> list[str]:
    """Trust the seats' folder and every clone on this machine. Returns what to tell the user."""
    covering = {repo.name: trust.covering(repo.path, repo.worktree_root(home)) for repo in roster.repos.values()}
    folders = list(dict.fromkeys([state.worktrees(home).resolve(), *filter(None, covering.values())]))
    refused = trust.record(drafts, folders)
    return list(_notes(trust, [folder for folder in folders if folder not in refused], refused, covering))


def _notes(trust: Trust, trusted: list[Path], refused: list[Path], covering: dict[str, Path | None]) -> Iterator[str]:
    if trusted:
        yield (
            f"Recorded trust in {trust.file} for {', '.join(map(str, trusted))}. A seat starts in each row's worktree "
            "with no dialog, and loads that repository's own instructions, settings and hooks. "
            "Run this again after adding a repository; --undo takes it back."
        )
    for folder in refused:
        yield f"You have told it not to trust {folder}, and that stays. Rows there are pasted into its terminal."
    if absent := [name for name, folder in covering.items() if folder is None]:
        yield f"No trust was recorded for {', '.join(absent)}: `path` is not a clone's main folder on this machine."
