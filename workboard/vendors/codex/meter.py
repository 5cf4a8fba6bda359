"""Codex's quota, from its rollout logs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

from workboard.core.errors import UnavailableError
from workboard.core.quota import CLOCK_SLACK, Sample, fingerprint
from workboard.vendors.meter import newest_first, parse_time, parse_window
from workboard.vendors.program import Table

MAX_FILES = 64
_MAX_EVENTS = 500
# The latest few logs give enough of the past for a first burn rate, and to know the events that a fork copied.
_SAMPLES_A_FILE = 12
_LEAST_FILES = 3


def read(folder: Path, now: datetime) -> list[Sample]:
    """Read the latest samples from the `token_count` events of the rollout logs in a folder, oldest first."""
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
    """Pick the logs last written to and, in case a copy or a restore touched them all, those last begun."""
    logs = list(_logs(str(folder)))
    if folder.name == "sessions":  # archiving a session moves its log, which may hold the latest figures
        with suppress(FileNotFoundError):
            logs += _logs(str(folder.with_name("archived_sessions")))
    chosen = {*sorted(logs)[-MAX_FILES:], *sorted(logs, key=lambda log: log[1])[-MAX_FILES // 4 :]}
    return [(modified, Path(path)) for modified, _, path in sorted(chosen, reverse=True)]


def _logs(folder: str, depth: int = 5) -> Iterator[tuple[float, str, str]]:
    """List every day's logs, because a resumed session writes on in the folder of the day it began."""
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.name.startswith("rollout-") and entry.name.endswith(".jsonl") and entry.is_file():
                    yield entry.stat().st_mtime, entry.name, entry.path
                elif depth and entry.is_dir():
                    yield from _logs(entry.path, depth - 1)


def _samples(path: Path, now: datetime, most: int) -> Iterator[Sample]:
    """Read a log's samples, newest first and with their repeats, so that each can be dated by its first appearance."""
    seen = set()
    for record in islice(newest_first(path, b'"token_count"'), _MAX_EVENTS):
        sample = _sample(record)
        if sample and sample.data_at <= now + CLOCK_SLACK:
            seen.add(sample.fingerprint)
            if len(seen) > most:
                return
            yield sample


def _sample(record: Table) -> Sample | None:
    try:
        event = record["payload"]
        limits = event["rate_limits"]
        # Some models have a small limit of their own under another id, which says nothing of the account's.
        if event["type"] != "token_count" or limits.get("limit_id") not in (None, "codex"):
            return None
        at = parse_time("timestamp", record["timestamp"])
        given = [limits[key] for key in ("primary", "secondary") if limits.get(key)]
        windows = tuple(parse_window(_with_reset_time(limit, at)) for limit in given)
        # Codex writes its last figures again without a new response. A response adds to the token totals.
        tokens = (event.get("info") or {}).get("total_token_usage")
    except (KeyError, TypeError, AttributeError, ValueError):
        return None
    return Sample(at, windows, fingerprint(given, tokens)) if windows else None


def _with_reset_time(limit: Table, at: datetime) -> Table:
    """Turn the delay that early releases wrote into the time of the reset."""
    if limit.get("resets_at") is None and (delay := limit.get("resets_in_seconds")) is not None:
        if delay < 0:
            raise ValueError("resets_in_seconds is negative")
        return limit | {"resets_at": at.timestamp() + delay}
    return limit
