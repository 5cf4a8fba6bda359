"""Codex's quota, from the `token_count` events in its rollout logs."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import tomlkit

from workboard.core.errors import UnavailableError
from workboard.core.quota import CLOCK_SLACK, Sample, Window, fingerprint
from workboard.vendors import meter
from workboard.vendors.meter import newest_first

MAX_FILES = 64
_MAX_EVENTS = 500
# The latest few logs give enough of the past for a first burn rate, and to know the events that a fork copied.
_SAMPLES_A_FILE = 12
_LEAST_FILES = 3


def default_dir() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser() / "sessions"


def read(folder: Path, now: datetime) -> list[Sample]:
    """The latest samples, oldest first."""
    samples: dict[str, Sample] = {}
    for count, (modified, path) in enumerate(_candidates(folder)):
        # A file's time can't vouch for its records, but none of them is later than it.
        if count >= _LEAST_FILES and any(sample.data_at.timestamp() > modified for sample in samples.values()):
            break
        with suppress(FileNotFoundError):
            for sample in _samples(path, now, most=_SAMPLES_A_FILE if count < _LEAST_FILES else 1):
                first = samples.setdefault(sample.fingerprint, sample)
                if sample.data_at < first.data_at:
                    samples[sample.fingerprint] = sample
    if not samples:
        raise UnavailableError("meter", f"no rollout log under {folder} has rate limits in a known form")
    # Of two events with one time, the one further down its log is the later.
    latest = sorted(samples.values(), key=lambda sample: sample.data_at, reverse=True)[:_SAMPLES_A_FILE]
    return latest[::-1]


def _candidates(folder: Path) -> list[tuple[float, Path]]:
    """The logs last written to and, in case a copy or a restore touched them all, those last begun."""
    logs = list(_logs(str(folder)))
    if folder.name == "sessions":  # archiving a session moves its log, which may hold the latest figures
        with suppress(FileNotFoundError):
            logs += _logs(str(folder.with_name("archived_sessions")))
    chosen = {*sorted(logs)[-MAX_FILES:], *sorted(logs, key=lambda log: log[1])[-MAX_FILES // 4 :]}
    return [(modified, Path(path)) for modified, _, path in sorted(chosen, reverse=True)]


def _logs(folder: str, depth: int = 5) -> Iterator[tuple[float, str, str]]:
    """Every day's folder is listed, because a resumed session writes on in the folder of the day it began."""
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.name.startswith("rollout-") and entry.name.endswith(".jsonl") and entry.is_file():
                    yield entry.stat().st_mtime, entry.name, entry.path
                elif depth and entry.is_dir():
                    yield from _logs(entry.path, depth - 1)


def _samples(path: Path, now: datetime, most: int) -> Iterator[Sample]:
    """Newest first, with every repeat of those it gives, so that each can be dated by its first appearance."""
    seen = set()
    for record in islice(newest_first(path, b'"token_count"'), _MAX_EVENTS):
        sample = _sample(record)
        if sample and sample.data_at <= now + CLOCK_SLACK:
            seen.add(sample.fingerprint)
            if len(seen) > most:
                return
            yield sample


def _sample(record: dict[str, Any]) -> Sample | None:
    try:
        event = record["payload"]
        limits = event["rate_limits"]
        # Some models have a small limit of their own under another id, which says nothing of the account's.
        if event["type"] != "token_count" or limits.get("limit_id") not in (None, "codex"):
            return None
        at = meter.moment("timestamp", record["timestamp"])
        given = [limits[key] for key in ("primary", "secondary") if limits.get(key)]
        windows = tuple(_window(limit, at) for limit in given)
        # Codex writes its last figures again without a new response. A response adds to the token totals.
        tokens = (event.get("info") or {}).get("total_token_usage")
    except (KeyError, TypeError, AttributeError, ValueError):
        return None
    return Sample(at, windows, fingerprint(given, tokens)) if windows else None


def _window(limit: dict[str, Any], at: datetime) -> Window:
    resets_at = limit.get("resets_at")
    if resets_at is None and limit.get("resets_in_seconds") is not None:  # as early releases wrote it
        resets_at = at.timestamp() + meter.number("resets_in_seconds", limit["resets_in_seconds"], meter.MAX_EPOCH)
    return meter.parse_window(limit.get("window_minutes"), limit["used_percent"], resets_at)


# The openings that `work-task` needs in Codex's sandbox, made in its config.toml and closed again.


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
