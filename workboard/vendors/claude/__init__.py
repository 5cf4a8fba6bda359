"""Claude Code: its hooks and settings, and where the rest of its code is."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from workboard.core.json_objects import lookup
from workboard.vendors.hooks import MAX_TEXT, HookCall, HookKind
from workboard.vendors.program import ConfigFiles, Program, Table, home_of

if TYPE_CHECKING:
    from workboard.core.quota import Sample
    from workboard.vendors.config_files import FileEdits
    from workboard.vendors.diagnosis import AgentStart, SettingFault
    from workboard.vendors.meter import MeterRequest
    from workboard.vendors.permissions import Grant, GrantRequest
    from workboard.vendors.transcripts import TranscriptFormat
    from workboard.vendors.trust import Trust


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

    def setting_faults(self, start: "AgentStart") -> "Iterable[SettingFault]":
        from workboard.vendors.claude.diagnosis import setting_faults

        return setting_faults(start, self.config_files(start.env).hooks)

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
        from workboard.vendors.claude.status_line import NO_SEAT, record

        moved = os.environ.get(self.folder_variable)
        return record(home, seat or (str(Path(moved).absolute()) if moved else NO_SEAT), payload)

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
        from workboard.vendors.claude import meter

        return meter.read(request.home, meter.reporters_of(self, request))

    def running_cost(self, payload: Table) -> object:
        return lookup(payload, "cost", "total_cost_usd")

    def transcript_format(self) -> "TranscriptFormat":
        from workboard.vendors.claude.transcript import ClaudeTranscript

        return ClaudeTranscript()


PROGRAM = Claude()
