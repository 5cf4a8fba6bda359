"""The openings that `work-task` needs in Codex's sandbox, as edits to its config.toml."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from workboard.vendors.program import Table

_TABLE, _NETWORK, _ROOTS, _PROJECTS = "sandbox_workspace_write", "network_access", "writable_roots", "projects"


def open_sandbox(text: str, folders: Sequence[Path], earlier: Table) -> tuple[str, Table, list[str]]:
    """See `Program.open_sandbox`."""
    text, openings = _opened(text, folders, earlier)
    notes = [
        "Codex's sandbox allows the network, which it can't tell from the board's "
        "socket, and writes to worktrees and to the git folders of clones and local origins. "
        "Run this again after adding a repository."
    ]
    settings, _ = _parse(text)
    if "default_permissions" in settings or settings.get("sandbox_mode") == "read-only":
        key = "default_permissions" if "default_permissions" in settings else "sandbox_mode"
        notes.append(f"Your `{key}` setting overrides that, so `work-task` may be unable to reach the board.")
    return text, openings, notes


def _opened(text: str, folders: Sequence[Path], earlier: Table) -> tuple[str, Table]:
    """Allow writes in these folders, and sockets: Codex has one switch for the network and Unix sockets alike.

    All that counts only in a trusted folder.
    """
    document, table = _parse(close_sandbox(text, earlier))
    parents = ((_TABLE, document), (_NETWORK, table), (_ROOTS, table))
    openings: Table = {  # what workboard changes, as against what the user had there already
        "roots": [root for root in dict.fromkeys(map(str, folders)) if root not in table.get(_ROOTS, [])],
        "new_keys": [key for key, parent in parents if key not in parent],
        "opened_network": not table.get(_NETWORK),
    }
    table = document.setdefault(_TABLE, tomlkit.table())
    table[_NETWORK] = True
    table.setdefault(_ROOTS, tomlkit.array().multiline(True)).extend(openings["roots"])
    changed = document.as_string()
    if "\r\n" in text:
        changed = changed.replace("\r\n", "\n").replace("\n", "\r\n")
    return text if tomllib.loads(changed) == tomllib.loads(text) else changed, openings


def close_sandbox(text: str, openings: Table) -> str:
    document, table = _parse(text)
    for root in openings.get("roots", ()):
        if root in table.get(_ROOTS, []):
            table[_ROOTS].remove(root)
    if openings.get("opened_network") and _NETWORK in table:
        table[_NETWORK] = False
    for key in (_NETWORK, _ROOTS, _TABLE):
        document, table = _parse(document.as_string())  # tomlkit loses track of dotted keys after one is deleted
        parent = document if key == _TABLE else table
        if key in openings.get("new_keys", ()) and key in parent and not parent[key]:
            del parent[key]
    # An earlier release recorded the trust of the seats' folder among the openings.
    if (trusted := openings.get("trusted")) and trusted in document.get(_PROJECTS, {}):
        del document[_PROJECTS][trusted]
        if not document[_PROJECTS]:
            del document[_PROJECTS]
    changed = document.as_string()
    if trusted:
        changed = re.sub(r"(?m)^\[projects\]\s*(?=^\[|\Z)", "", changed)
    # tomlkit leaves the blank lines that it put before new tables.
    return text if changed == text else re.sub(r"(\r?\n)\1+\Z", r"\1", changed)


def _parse(text: str) -> tuple[Any, Any]:
    """Parse config.toml into its document and its sandbox table."""
    settings = tomllib.loads(text)  # stricter than tomlkit, as Codex is
    for key in (_TABLE, _PROJECTS):
        if not isinstance(settings.get(key, {}), dict):
            raise ValueError(f"{key} must be a table")
    plain = settings.get(_TABLE, {})
    if not isinstance(plain.get(_ROOTS, []), list) or not isinstance(plain.get(_NETWORK, False), bool):
        raise ValueError(f"in [{_TABLE}], {_ROOTS} must be a list and {_NETWORK} true or false")
    document = tomlkit.parse(text)
    return document, document.get(_TABLE, {})
