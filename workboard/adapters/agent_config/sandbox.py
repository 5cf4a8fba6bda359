"""The openings that `work-task` needs in Codex's sandbox, made in its config.toml and closed again."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

TABLE, NETWORK, ROOTS = "sandbox_workspace_write", "network_access", "writable_roots"
PROJECTS = "projects"


@dataclass(frozen=True)
class Openings:
    """What workboard changed, as against what the user had there already."""

    roots: Sequence[str] = ()
    new_keys: Sequence[str] = ()
    opened_network: bool = False
    trusted: str | None = None


def opened(text: str, start: Path, folders: Sequence[Path], earlier: Openings) -> tuple[str, Openings]:
    """Allow writes in these folders, and sockets: Codex has one switch for the network and Unix sockets alike.

    All that counts only in a trusted folder. Codex asks about repositories alone, and `start` is not one.
    """
    document, table = _parse(closed(text, earlier))
    openings = Openings(
        roots=[root for root in dict.fromkeys(map(str, folders)) if root not in table.get(ROOTS, [])],
        new_keys=[key for key, parent in ((TABLE, document), (NETWORK, table), (ROOTS, table)) if key not in parent],
        opened_network=not table.get(NETWORK),
        trusted=None if str(start) in document.get(PROJECTS, {}) else str(start),
    )
    table = document.setdefault(TABLE, tomlkit.table())
    table[NETWORK] = True
    table.setdefault(ROOTS, tomlkit.array().multiline(True)).extend(openings.roots)
    if openings.trusted:
        projects = document.setdefault(PROJECTS, tomlkit.table(is_super_table=True))
        # Inline, because tomlkit would put a header amid dotted keys, where it captures the keys that follow.
        projects[openings.trusted] = tomlkit.inline_table().append("trust_level", "trusted")
    changed = document.as_string()
    if "\r\n" in text:
        changed = changed.replace("\r\n", "\n").replace("\n", "\r\n")
    return text if tomllib.loads(changed) == tomllib.loads(text) else changed, openings


def closed(text: str, openings: Openings) -> str:
    document, table = _parse(text)
    for root in openings.roots:
        if root in table.get(ROOTS, []):
            table[ROOTS].remove(root)
    if openings.opened_network and NETWORK in table:
        table[NETWORK] = False
    for key in (NETWORK, ROOTS, TABLE):
        document, table = _parse(document.as_string())  # tomlkit loses track of dotted keys after one is deleted
        parent = document if key == TABLE else table
        if key in openings.new_keys and key in parent and not parent[key]:
            del parent[key]
    if openings.trusted and openings.trusted in document.get(PROJECTS, {}):
        del document[PROJECTS][openings.trusted]
        if not document[PROJECTS]:
            del document[PROJECTS]
    changed = document.as_string()
    # tomlkit leaves the blank lines that it put before new tables.
    return text if changed == text else re.sub(r"(\r?\n)\1+\Z", r"\1", changed)


def overriding_key(text: str) -> str | None:
    """A setting of the user's under which Codex ignores the openings."""
    settings = tomllib.loads(text)
    if "default_permissions" in settings:
        return "default_permissions"
    return "sandbox_mode" if settings.get("sandbox_mode") == "read-only" else None


def _parse(text: str) -> tuple[tomlkit.TOMLDocument, Any]:
    settings = tomllib.loads(text)  # stricter than tomlkit, as Codex is
    for key in (TABLE, PROJECTS):
        if not isinstance(settings.get(key, {}), dict):
            raise ValueError(f"{key} must be a table")
    plain = settings.get(TABLE, {})
    if not isinstance(plain.get(ROOTS, []), list) or not isinstance(plain.get(NETWORK, False), bool):
        raise ValueError(f"in [{TABLE}], {ROOTS} must be a list and {NETWORK} true or false")
    document = tomlkit.parse(text)
    return document, document.get(TABLE, {})
