"""The openings that `work-task` needs in Codex's sandbox, made in its config.toml and closed again."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

TABLE, NETWORK, ROOTS = "sandbox_workspace_write", "network_access", "writable_roots"


@dataclass(frozen=True)
class Openings:
    """What workboard changed, as against what the user had there already."""

    roots: Sequence[str] = ()
    new_keys: Sequence[str] = ()
    opened_network: bool = False


def opened(text: str, folders: Sequence[Path], earlier: Openings) -> tuple[str, Openings]:
    """Allow writes in these folders, and sockets: Codex has one switch for the network and Unix sockets alike."""
    document, table = _parse(closed(text, earlier))
    openings = Openings(
        roots=[root for root in dict.fromkeys(map(str, folders)) if root not in table.get(ROOTS, [])],
        new_keys=[key for key, parent in ((TABLE, document), (NETWORK, table), (ROOTS, table)) if key not in parent],
        opened_network=not table.get(NETWORK),
    )
    table = document.setdefault(TABLE, tomlkit.table())
    table[NETWORK] = True
    table.setdefault(ROOTS, tomlkit.array().multiline(True)).extend(openings.roots)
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
    for key, parent in ((NETWORK, table), (ROOTS, table), (TABLE, document)):
        if key in openings.new_keys and key in parent and not parent[key]:
            del parent[key]
    changed = document.as_string()
    newline = "\r\n" if "\r\n" in text else "\n"
    # tomlkit leaves the blank line that it put before the table.
    return changed.removesuffix(newline) if changed != text and changed.endswith(2 * newline) else changed


def overriding_key(text: str) -> str | None:
    """A setting of the user's under which Codex ignores the openings."""
    settings = tomllib.loads(text)
    if "default_permissions" in settings:
        return "default_permissions"
    return "sandbox_mode" if settings.get("sandbox_mode") == "read-only" else None


def _parse(text: str) -> tuple[tomlkit.TOMLDocument, Any]:
    plain = tomllib.loads(text).get(TABLE, {})  # stricter than tomlkit, as Codex is
    if not isinstance(plain, dict):
        raise ValueError(f"{TABLE} must be a table")
    if not isinstance(plain.get(ROOTS, []), list) or not isinstance(plain.get(NETWORK, False), bool):
        raise ValueError(f"in [{TABLE}], {ROOTS} must be a list and {NETWORK} true or false")
    document = tomlkit.parse(text)
    return document, document.get(TABLE, {})
