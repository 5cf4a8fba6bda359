"""Which folders an agent program trusts, and recording trust in its settings so that it starts with no dialog.

What was added is listed in a file of workboard's own beside those settings, and an undo takes back only that.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from workboard.core.errors import InvalidError
from workboard.core.json_objects import lookup
from workboard.vendors.config_files import MAX_STATE_BYTES, FileEdit, FileEdits, read_settings
from workboard.vendors.program import Program, Table

TRUST_RECORD = "workboard-trust.json"


@dataclass(frozen=True)
class TrustEntry:
    """One value in the settings, under nested `keys`. If it is `listed`, it is one item of the list there."""

    keys: tuple[str, ...]
    value: Any
    listed: bool = False
    before: Any = None  # the value that it replaced
    existing: int = 0  # how many of the keys were there already

    def is_in(self, settings: Table) -> bool:
        found = lookup(settings, *self.keys)
        return isinstance(found, list) and self.value in found if self.listed else bool(found == self.value)

    def add_to(self, settings: Table) -> None:
        for key in self.keys[:-1]:
            settings = settings.setdefault(key, {})
        if self.listed:
            settings.setdefault(self.keys[-1], []).append(self.value)
        else:
            settings[self.keys[-1]] = self.value

    def remove_from(self, settings: Table) -> None:
        """Put back what was there, and drop the tables that were made for it and hold nothing else."""
        parent, last = lookup(settings, *self.keys[:-1]), self.keys[-1]
        if self.listed:
            parent[last].remove(self.value)
        elif self.before is None:
            del parent[last]
        else:
            parent[last] = self.before
        for depth in range(len(self.keys), self.existing, -1):
            if lookup(settings, *self.keys[:depth]) in ({}, []):
                del lookup(settings, *self.keys[: depth - 1])[self.keys[depth - 1]]


class Trust:
    """How a program that asks "do you trust this folder?" keeps the answers. `add` and `remove` are for JSON."""

    by_clone = True  # a worktree is trusted with its clone; if false, with any folder above it

    def __init__(self, program: Program, env: Mapping[str, str]) -> None:
        self.program = program
        self.env = env

    @property
    def file(self) -> Path:
        raise NotImplementedError

    def verdict(self, settings: Table, folder: Path) -> bool | None:
        """Whether the user has trusted the folder, or has refused to. None if it would ask."""
        raise NotImplementedError

    def entry(self, folder: Path) -> TrustEntry:
        """The entry that trusts a folder."""
        raise NotImplementedError

    def hook_entries(self, drafts: FileEdits) -> Iterator[TrustEntry]:
        """The entries that trust workboard's own hooks as drafted, for a program that asks about those too."""
        return iter(())

    def add(self, draft: FileEdit, entry: TrustEntry) -> None:
        with draft.as_table(comments=self.program.allows_comments) as settings:
            entry.add_to(settings)

    def remove(self, draft: FileEdit, entry: TrustEntry) -> None:
        with draft.as_table(comments=self.program.allows_comments) as settings:
            entry.remove_from(settings)

    # The rest is the same for every program.

    @property
    def record_file(self) -> Path:
        return self.program.config_folder(self.env) / TRUST_RECORD

    def covering(self, clone: Path, worktrees: Path) -> Path | None:
        """Name the folder whose trust covers a repository's worktrees. None for a clone that is absent or linked."""
        if self.by_clone:
            return clone.resolve() if (clone / ".git").is_dir() else None
        return worktrees.resolve()

    def trusted(self, folders: Sequence[Path]) -> list[Path]:
        """Pick the folders that it starts in without asking. If its settings can't be read, there are none."""
        try:
            settings = self._saved()
        except InvalidError:
            return []
        return [folder for folder in folders if self.verdict(settings, folder)]

    def awaits_review(self) -> bool:
        """Whether it would ask about workboard's hooks before it runs them. Missing hooks await nothing."""
        try:
            settings = self._saved()
            return not all(entry.is_in(settings) for entry in self.hook_entries(FileEdits()))
        except InvalidError:
            return False

    def record(self, drafts: FileEdits, folders: Sequence[Path]) -> list[Path]:
        """Trust the folders and workboard's hooks. Returns the folders that the user has refused, which stay so."""
        added, hooks = self._recorded(drafts), list(self.hook_entries(drafts))
        with drafts.editing(self.file, MAX_STATE_BYTES) as draft:
            for folder in folders:
                if self.verdict(self._drafted(draft), folder) is None:
                    self._add_once(draft, self.entry(folder), added)
            for entry in hooks:
                self._add_once(draft, entry, added)
            settings = self._drafted(draft)
        with drafts.editing(self.record_file) as draft:
            draft.text = json.dumps([asdict(entry) for entry in added], indent=2) + "\n"
        return [folder for folder in folders if not self.verdict(settings, folder)]

    def undo(self, drafts: FileEdits) -> None:
        """Take back what `record` added, unless the user has changed it since."""
        added = self._recorded(drafts)
        with drafts.editing(self.record_file) as draft:
            draft.discard = True
        with drafts.editing(self.file, MAX_STATE_BYTES) as draft:
            for entry in reversed(added):
                if entry.is_in(self._drafted(draft)):
                    self.remove(draft, entry)

    def _saved(self) -> Table:
        return read_settings(self.file, comments=self.program.allows_comments)

    def _drafted(self, draft: FileEdit) -> Table:
        return draft.parsed(comments=self.program.allows_comments)

    def _add_once(self, draft: FileEdit, entry: TrustEntry, added: list[TrustEntry]) -> None:
        settings = self._drafted(draft)
        if entry.is_in(settings):
            return
        found = [lookup(settings, *entry.keys[: depth + 1]) for depth in range(len(entry.keys))]
        kinds = [*[dict] * (len(found) - 1), list if entry.listed else object]
        for key, value, kind in zip(entry.keys, found, kinds, strict=True):
            if value is not None and not isinstance(value, kind):
                raise ValueError(f"{key!r} must be {'a list' if kind is list else 'a table'}")
        entry = replace(entry, before=None if entry.listed else found[-1], existing=len(found) - found.count(None))
        self.add(draft, entry)
        added.append(entry)

    def _recorded(self, drafts: FileEdits) -> list[TrustEntry]:
        with drafts.editing(self.record_file) as draft:
            return draft.decoded(list[TrustEntry]) if draft.text else []
