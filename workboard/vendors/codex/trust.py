"""The folders and hooks that Codex trusts. A trusted clone covers its worktrees, and a folder above them does not."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import tomlkit

from workboard.core.json_objects import lookup
from workboard.core.text import newline_of
from workboard.vendors.config_files import FileEdit, FileEdits
from workboard.vendors.hook_settings import our_hooks
from workboard.vendors.program import Table
from workboard.vendors.trust import Trust, TrustEntry

_VERDICTS = {"trusted": True, "untrusted": False}
_TIMEOUT, _SHORT_TIMEOUTS = 600, {"Interrupt": 1}  # seconds, of a hook that sets none


class CodexTrust(Trust):
    @property
    def file(self) -> Path:
        return self.program.config_folder(self.env) / "config.toml"

    def verdict(self, settings: Table, folder: Path) -> bool | None:
        return _VERDICTS.get(str(lookup(settings, *self.entry(folder).keys)))

    def entry(self, folder: Path) -> TrustEntry:
        return TrustEntry(("projects", str(folder), "trust_level"), "trusted")

    def hook_entries(self, drafts: FileEdits) -> Iterator[TrustEntry]:
        """Codex keeps a digest of each hook that its user has reviewed, under the hook's place in its file."""
        path = self.program.config_files(self.env).hooks
        with drafts.editing(path) as draft:
            hooks = our_hooks(draft.parsed())
        if self.env.get(self.program.folder_variable):  # it resolves that folder, and not the usual one
            path = path.parent.resolve() / path.name
        for event, place, group, handler in (hook for hook in hooks if hook.event in self.program.events):
            whole = {"async": False, "timeout": _SHORT_TIMEOUTS.get(event, _TIMEOUT), **handler}
            matcher = {"matcher": group["matcher"]} if group.get("matcher") else {}
            identity = {"event_name": _snake_case(event), "hooks": [whole], **matcher}
            text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            keys = ("hooks", "state", hook_key(path, event, place), "trusted_hash")
            yield TrustEntry(keys, f"sha256:{hashlib.sha256(text.encode()).hexdigest()}")

    def add(self, draft: FileEdit, entry: TrustEntry) -> None:
        """Append a table, which an undo can cut out to the byte. One that is there, or is inline, is edited."""
        wanted = draft.parsed()
        entry.add_to(wanted)
        draft.text = _meaning(wanted, draft.text + _table(entry, draft.text)) or _edited(draft.text, wanted)

    def remove(self, draft: FileEdit, entry: TrustEntry) -> None:
        wanted = draft.parsed()
        entry.remove_from(wanted)
        cut = draft.text.replace(_table(entry, draft.text), "")
        draft.text = cut if _meaning(wanted, cut) is not None else _edited(draft.text, wanted)


def hook_key(file: Path, event: str, place: tuple[int, int]) -> str:
    """Name a hook as `hooks.state` does."""
    return f"{file}:{_snake_case(event)}:{place[0]}:{place[1]}"


def _snake_case(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def _table(entry: TrustEntry, beside: str) -> str:
    header = ".".join(tomlkit.key(key).as_string() for key in entry.keys[:-1])
    table = f"\n[{header}]\n{entry.keys[-1]} = {tomlkit.string(entry.value).as_string()}\n"
    return table.replace("\n", newline_of(beside))


def _meaning(wanted: Table, text: str) -> str | None:
    """Give the text back if it is TOML for these settings."""
    with suppress(tomllib.TOMLDecodeError):
        return text if tomllib.loads(text) == wanted else None
    return None


def _edited(text: str, wanted: Table) -> str:
    def update(table: Table, old: Table, new: Table) -> None:
        for key in old.keys() - new.keys():
            del table[key]
        for key, value in new.items():
            if isinstance(value, dict) and key not in old:
                table[key] = tomlkit.inline_table()
            if isinstance(value, dict):
                update(table[key], old.get(key, {}), value)
            elif value != old.get(key):
                table[key] = value

    document = tomlkit.parse(text)
    update(document, tomllib.loads(text), wanted)
    return document.as_string()
