"""Claude Code: its hooks and settings, and its quota, from its status line and from the output of headless runs."""

import json
import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workboard.core import state
from workboard.core.errors import UnavailableError
from workboard.core.files import locked, write_whole
from workboard.core.json_objects import parse_object
from workboard.vendors.hooks import MAX_TEXT, HookCall, HookKind
from workboard.vendors.program import ConfigFiles, Program, Table, home_of

if TYPE_CHECKING:
    from workboard.core.quota import Sample, Window
    from workboard.vendors.config_files import FileEdits
    from workboard.vendors.diagnosis import AgentStart, SettingFault
    from workboard.vendors.meter import MeterRequest
    from workboard.vendors.permissions import Grant, GrantRequest
    from workboard.vendors.transcripts import TranscriptFormat
    from workboard.vendors.trust import Trust

_WINDOWS = {"five_hour": ("5h", 300), "seven_day": ("7d", 10080)}
_NO_SEAT = ""  # a terminal that is no seat and uses the usual config folder; any other goes by its folder's path
_REMEMBERED = 300

_Limits = dict[str, list[Any]]  # a window's key: [percent used, when it resets]


class Claude(Program):
    folder_name = ".claude"
    folder_variable = "CLAUDE_CONFIG_DIR"
    session_variables = (
        "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_BRIDGE_SESSION_ID", "CLAUDE_CODE_MESSAGING_",
    )  # fmt: skip
    model_prefix = "claude"
    # The banner says "Opus Plan", and a hook whichever of the two is in use. The default depends on the account.
    model_aliases: Mapping[str, str] = {"opusplan": "opus ?plan|^claude-(?:opus|sonnet)", "default": "", "best": ""}
    # Not Notification: its notice of a prompt comes seconds late, perhaps after the answer.
    events: Mapping[str, HookKind] = {
        **Program.events,
        "PostToolUseFailure": HookKind.TOOL_END,
        "StopFailure": HookKind.TURN_END,
    }
    context_events = (*Program.context_events, "PostToolUseFailure")
    has_status_line = True
    own_prompts = ("<task-notification>",)
    permission_event = "PermissionRequest"
    asks_while_hook_waits = True

    def takes_permission_reply(self, call: HookCall, payload: Table, env: Mapping[str, str]) -> bool:
        """Not for a dialog that wants more than a yes, nor for a `claude -p` that the seat's agent has started."""
        is_question = payload.get("tool_name") in ("AskUserQuestion", "ExitPlanMode")
        is_headless = env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
        return super().takes_permission_reply(call, payload, env) and not (is_question or is_headless)

    def obstacles(self, start: "AgentStart") -> "Iterable[SettingFault]":
        from workboard.vendors.claude.diagnosis import obstacles

        return obstacles(start, self.config_files(start.env).hooks)

    def trust(self, env: Mapping[str, str]) -> "Trust":
        from workboard.vendors.claude.trust import ClaudeTrust

        return ClaudeTrust(self, env)

    def grant(self, request: "GrantRequest") -> "Grant":
        from workboard.vendors.claude import permissions

        return permissions.grant(request)

    def revoke(self, drafts: "FileEdits", files: ConfigFiles, record: Table) -> None:
        from workboard.vendors.claude import permissions

        permissions.revoke(drafts, files, record)

    def config_files(self, env: Mapping[str, str]) -> ConfigFiles:
        folder = self.config_folder(env)
        servers = (folder if env.get(self.folder_variable) else home_of(env)) / ".claude.json"
        return ConfigFiles(folder / "settings.json", folder / "CLAUDE.md", servers)

    def status_line(self, home: Path, seat: str | None, payload: Table) -> str:
        moved = os.environ.get(self.folder_variable)
        return record(home, seat or (str(Path(moved).absolute()) if moved else _NO_SEAT), payload)

    def turn_error(self, name: str, payload: Table) -> str | None:
        if name != "StopFailure":
            return None
        return str(payload.get("last_assistant_message") or f"API Error: {payload.get('error')}")[:MAX_TEXT]

    def limit_resets_at(self, event: Table) -> float | None:
        match event:
            case {"rate_limit_info": {"status": "rejected", "resetsAt": int() | float() as at}} if 0 < at < 2**33:
                return at
        return None

    def meter_source(self, request: "MeterRequest") -> str:
        return "Claude Code"

    def read_meter(self, request: "MeterRequest") -> "list[Sample]":
        """A terminal that is no seat, such as the operator's, speaks for the default account of its config folder."""
        from workboard.core.quota import DEFAULT_ACCOUNT

        reporters = set(request.seat_names)
        if request.account.name == DEFAULT_ACCOUNT:
            folder = self.config_folder(request.env)
            reporters.add(str(folder))
            if "HOME" not in request.vendor.env and folder == home_of(request.env) / self.folder_name:
                reporters.add(_NO_SEAT)
        return read(request.home, reporters)

    def running_cost(self, payload: Table) -> object:
        return _table(payload, "cost").get("total_cost_usd")

    def transcript_format(self) -> "TranscriptFormat":
        from workboard.vendors.claude.transcript import ClaudeTranscript

        return ClaudeTranscript()


PROGRAM = Claude()


def read(home: Path, reporters: Collection[str]) -> "list[Sample]":
    """Read the latest samples of these seats and terminals, oldest first."""
    from workboard.core.quota import Sample, fingerprint
    from workboard.vendors.meter import parse_time

    try:
        samples = [
            Sample(
                parse_time("at", latest["at"]),
                tuple(_window(key, *limit) for key, limit in latest["limits"].items()),
                fingerprint(latest),
            )
            for reporter, latest in _load(home)["latest"].items()
            if reporter in reporters
        ]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UnavailableError("meter", f"{_state_path(home)} is damaged ({error}); delete it") from None
    for log in (log for reporter in reporters for log in state.headless_usage(home, reporter).glob("*")):
        with suppress(FileNotFoundError, KeyError, TypeError, AttributeError, ValueError):
            if sample := _headless_sample(log):
                samples.append(sample)
    if not samples:
        raise UnavailableError("meter", "Claude Code has reported no rate limits")
    return sorted(samples, key=lambda sample: sample.data_at)


def record(home: Path, reporter: str, payload: Table, *, now: float | None = None) -> str:
    """Note the figures of one status-line call, and return the line to show.

    They carry no time, and a terminal sends its last ones again whenever it redraws, even after a clear. So a call
    counts as new data only if the figures were never seen before, or its session has had a response since its last.
    """
    limits = _limits(payload)
    with locked(_state_path(home).with_suffix(".lock"), wait=2):
        recorded = _load(home)
        before = json.dumps(recorded)
        _note(recorded, reporter, payload, limits, now or time.time())
        if (after := json.dumps(recorded)) != before:
            write_whole(_state_path(home), after)
    return " · ".join(f"{_WINDOWS[key][0]} {max(0, 100 - used):.0f}% left" for key, (used, _) in limits.items())


def _state_path(home: Path) -> Path:
    return state.status_line_usage(home, "claude")


def _load(home: Path) -> Table:
    """Read each seat's newest figures (`latest`), each session's time on responses (`api_ms`), and those `seen`."""
    try:
        recorded = parse_object(_state_path(home).read_bytes())
        return {"latest": dict(recorded["latest"]), "api_ms": dict(recorded["api_ms"]), "seen": list(recorded["seen"])}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"latest": {}, "api_ms": {}, "seen": []}


def _note(recorded: Table, seat: str, payload: Table, limits: _Limits, now: float) -> None:
    session = str(payload.get("session_id"))[:100]
    api_ms = _number(_table(payload, "cost").get("total_api_duration_ms")) or 0
    earlier_ms = recorded["api_ms"].get(session)
    if earlier_ms != api_ms:
        recorded["api_ms"].pop(session, None)
        recorded["api_ms"] = dict([*recorded["api_ms"].items(), (session, api_ms)][-_REMEMBERED:])
    if not limits:
        return
    answered = earlier_ms is not None and api_ms > earlier_ms
    # A window drops out of the figures once it resets, which makes the rest no newer.
    unseen = [[key, *limit] for key, limit in limits.items() if [key, *limit] not in recorded["seen"]]
    recorded["seen"] = (recorded["seen"] + unseen)[-_REMEMBERED:]
    if not answered and not unseen:
        return
    # Figures for a window that has reset were given before it did.
    at = now if answered else min([now, *(reset for _, reset in limits.values() if reset)])
    if earlier_ms is None:  # the session may have sat idle for hours before this first call
        if any(_is_behind(limits, known["limits"]) for known in recorded["latest"].values()):
            return
        at = min(at, _last_response(Path(str(payload.get("transcript_path")))) or at)
    if at >= recorded["latest"].get(seat, {}).get("at", 0):
        recorded["latest"][seat] = {"at": at, "limits": limits}


def _is_behind(limits: _Limits, known: _Limits) -> bool:
    """Whether these figures are older than the known ones: within one window, use only grows."""
    return any(
        key in known and known[key][1] == reset and known[key][0] > used for key, (used, reset) in limits.items()
    )


def _limits(payload: Table) -> _Limits:
    given = {key: _table(_table(payload, "rate_limits"), key) for key in _WINDOWS}
    return {
        key: [used, _number(limit.get("resets_at"))]
        for key, limit in given.items()
        if (used := _number(limit.get("used_percentage"))) is not None
    }


def _table(parent: Table, key: str) -> Table:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e10 else None


def _window(key: str, used: object, resets_at: object) -> "Window":
    from workboard.vendors.meter import parse_window

    return parse_window({"window_minutes": _WINDOWS[key][1], "used_percent": used, "resets_at": resets_at})


def _headless_sample(log: Path) -> "Sample | None":
    """Read a log of `stream-json` output, for each window as the last event to name it had it."""
    from workboard.core.quota import Sample, fingerprint
    from workboard.vendors.meter import newest_first, parse_time

    windows: dict[str, Window] = {}
    at = None
    for event in newest_first(log, b'"rate_limit_event"'):
        if event.get("type") == "rate_limit_event" and (given := _event_windows(event["rate_limit_info"])):
            windows = given | windows
            if at is None:
                # An event without a time is no older than the link, which was made as its run began.
                at = parse_time("written_at", event.get("written_at", log.lstat().st_mtime))
                if "unifiedWindows" in event["rate_limit_info"]:  # written on any change, so a response confirms them
                    at = max(at, parse_time("timestamp", _last_response(log) or 0))
        if len(windows) == len(_WINDOWS):
            break
    found = tuple(windows[key] for key in _WINDOWS if key in windows)
    return Sample(at, found, fingerprint(at, found)) if at else None


def _event_windows(info: Table) -> "dict[str, Window]":
    """Read an event's windows. The SDK documents only one, `rateLimitType`; later releases add `unifiedWindows`."""
    named = info | {"utilization": 1} if info.get("status") == "rejected" else info
    given = {info.get("rateLimitType"): named} | (info.get("unifiedWindows") or {})
    return {
        key: _window(key, round(100 * used, 2), given[key].get("resetsAt"))
        for key in _WINDOWS
        if (used := _number((given.get(key) or {}).get("utilization"))) is not None
    }


def _last_response(log: Path) -> float | None:
    """Find when the model last answered, in seconds since 1970, by a transcript or by `stream-json` output."""
    from datetime import datetime

    from workboard.vendors.meter import newest_first

    with suppress(OSError, KeyError, TypeError, ValueError):
        for line in newest_first(log, b'"assistant"') if log.is_file() else ():
            if line.get("type") == "assistant" and not line.get("error"):  # a failed request is such a line too
                return datetime.fromisoformat(line["timestamp"]).timestamp()
    return None
