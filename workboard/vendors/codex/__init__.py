"""Codex: its hooks and settings, and its quota."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from workboard.core.errors import UnavailableError
from workboard.vendors.hooks import HookCall, HookKind
from workboard.vendors.program import ConfigFiles, Program, Table

if TYPE_CHECKING:
    from datetime import datetime

    from workboard.core.quota import Sample
    from workboard.vendors.diagnosis import AgentStart, SettingFault
    from workboard.vendors.meter import MeterRequest
    from workboard.vendors.permissions import Grant, GrantRequest
    from workboard.vendors.transcripts import TranscriptFormat
    from workboard.vendors.trust import Trust

MAX_FILES = 64
_MAX_EVENTS = 500
# The latest few logs give enough of the past for a first burn rate, and to know the events that a fork copied.
_SAMPLES_A_FILE = 12
_LEAST_FILES = 3


class Codex(Program):
    folder_name = ".codex"
    folder_variable = "CODEX_HOME"
    session_variables = ("CODEX_THREAD_ID", "CODEX_SANDBOX")
    events: Mapping[str, HookKind] = {**Program.events, "Interrupt": HookKind.TURN_END}
    permission_event = "PermissionRequest"
    is_default_meter = True

    def sandboxed_conversation(self, env: Mapping[str, str], first_process: Callable[[], str]) -> str | None:
        """On Linux each command gets a process table of its own, in which no ancestor outlives the command."""
        conversation = env.get("CODEX_THREAD_ID")
        return conversation if conversation and first_process().startswith(("bwrap", "codex")) else None

    def mcp_conversation(self, meta: Mapping[str, object]) -> str | None:
        match meta:  # seccomp is Linux's sandbox
            case {"threadId": str(conversation), "x-codex-turn-metadata": {"sandbox": "seccomp"}}:
                return conversation
        return None

    def shell_command(self, payload: Table) -> str | None:
        """The text of an edit is handed over as if it were a command."""
        return None if payload.get("tool_name") == "apply_patch" else super().shell_command(payload)

    def takes_permission_reply(self, call: HookCall, payload: Table, env: Mapping[str, str]) -> bool:
        """Not by an entry that an earlier release wrote: it would hide the dialog for ten minutes, and not say why."""
        if not super().takes_permission_reply(call, payload, env):
            return False
        from workboard.core.json_objects import object_or_empty
        from workboard.vendors.hook_settings import lacks_time_to_wait

        with suppress(OSError):
            return not lacks_time_to_wait(object_or_empty(self.config_files(env).hooks.read_bytes()), call.name)
        return True

    def obstacles(self, start: "AgentStart") -> "Iterable[SettingFault]":
        from workboard.vendors.codex.diagnosis import obstacles

        return obstacles(start, self.config_folder(start.env))

    def trust(self, env: Mapping[str, str]) -> "Trust":
        from workboard.vendors.codex.trust import CodexTrust

        return CodexTrust(self, env)

    def grant(self, request: "GrantRequest") -> "Grant":
        from workboard.vendors.codex import permissions

        return permissions.grant(request)

    def config_files(self, env: Mapping[str, str]) -> ConfigFiles:
        folder = self.config_folder(env)
        override = folder / "AGENTS.override.md"  # where there is one, Codex reads it instead
        instructions = override if override.is_file() and override.stat().st_size else folder / "AGENTS.md"
        return ConfigFiles(folder / "hooks.json", instructions, folder / "config.toml", sandbox=folder / "config.toml")

    def open_sandbox(self, text: str, folders: Sequence[Path], earlier: Table) -> tuple[str, Table, list[str]]:
        from workboard.vendors.codex.sandbox import open_sandbox

        return open_sandbox(text, folders, earlier)

    def close_sandbox(self, text: str, openings: Table) -> str:
        from workboard.vendors.codex.sandbox import close_sandbox

        return close_sandbox(text, openings)

    def meter_source(self, request: "MeterRequest") -> str:
        return str(request.log_folder(self.config_folder(request.env) / "sessions"))

    def read_meter(self, request: "MeterRequest") -> "list[Sample]":
        request.require_own_logs()
        return read(Path(self.meter_source(request)), request.now)

    def transcript_format(self) -> "TranscriptFormat":
        from workboard.vendors.codex.transcript import CodexTranscript

        return CodexTranscript()


PROGRAM = Codex()


def read(folder: Path, now: "datetime") -> "list[Sample]":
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


def _samples(path: Path, now: "datetime", most: int) -> "Iterator[Sample]":
    """Read a log's samples, newest first and with their repeats, so that each can be dated by its first appearance."""
    from workboard.core.quota import CLOCK_SLACK
    from workboard.vendors.meter import newest_first

    seen = set()
    for record in islice(newest_first(path, b'"token_count"'), _MAX_EVENTS):
        sample = _sample(record)
        if sample and sample.data_at <= now + CLOCK_SLACK:
            seen.add(sample.fingerprint)
            if len(seen) > most:
                return
            yield sample


def _sample(record: Table) -> "Sample | None":
    from workboard.core.quota import Sample, fingerprint
    from workboard.vendors.meter import parse_time, parse_window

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


def _with_reset_time(limit: Table, at: "datetime") -> Table:
    """Turn the delay that early releases wrote into the time of the reset."""
    if limit.get("resets_at") is None and (delay := limit.get("resets_in_seconds")) is not None:
        if delay < 0:
            raise ValueError("resets_in_seconds is negative")
        return limit | {"resets_at": at.timestamp() + delay}
    return limit
