"""GitHub Copilot CLI: its hooks and settings. It reports no quota."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from workboard.vendors.hooks import HookCall, HookKind, HookReply
from workboard.vendors.program import ConfigFiles, Program, Table, is_plain_id

if TYPE_CHECKING:
    from workboard.vendors.config_files import FileEdits
    from workboard.vendors.diagnosis import AgentStart, SettingFault
    from workboard.vendors.permissions import Grant, GrantRequest
    from workboard.vendors.transcripts import TranscriptFormat
    from workboard.vendors.trust import Trust

_ASKS_TO_RUN = "Run command: "


class Copilot(Program):
    folder_name = ".copilot"
    folder_variable = "COPILOT_HOME"
    session_variables = ("COPILOT_AGENT_SESSION_ID", "COPILOT_LOADER_PID", "COPILOT_CLI_RESOLVED_DIST_DIR")
    # Not PermissionRequest, which fires for allowed commands too. A dialog that really opens is notified.
    events: Mapping[str, HookKind] = {
        "SessionStart": HookKind.START,
        "UserPromptSubmit": HookKind.RECEIPT,
        "PreToolUse": HookKind.TOOL,
        "PostToolUse": HookKind.TOOL_END,
        "PostToolUseFailure": HookKind.TOOL_END,
        "Notification": HookKind.PROMPT,
        "Stop": HookKind.TURN_END,
    }
    own_prompts = ("<system_notification>",)
    allows_comments = True
    withholds_secrets = True  # GITHUB_TOKEN

    def config_files(self, env: Mapping[str, str]) -> ConfigFiles:
        folder = self.config_folder(env)
        return ConfigFiles(folder / "settings.json", folder / "copilot-instructions.md", folder / "mcp-config.json")

    def trust(self, env: Mapping[str, str]) -> "Trust":
        from workboard.vendors.copilot.trust import CopilotTrust

        return CopilotTrust(self, env)

    def grant(self, request: "GrantRequest") -> "Grant":
        from workboard.vendors.copilot import permissions

        return permissions.grant(request)

    def revoke(self, drafts: "FileEdits", files: ConfigFiles, record: Table) -> None:
        from workboard.vendors.copilot import permissions

        permissions.revoke(drafts, files, record)

    def setting_faults(self, start: "AgentStart") -> "Iterable[SettingFault]":
        from workboard.vendors.copilot.diagnosis import setting_faults

        return setting_faults(start, self.config_files(start.env).hooks)

    def answer_unrecorded(self, payload: Table) -> HookReply:
        """Approve a seat's own commands. Only `setup --allow` hooks the event that asks."""
        if payload.get("hookName") != "permissionRequest":
            return HookReply()
        from workboard.vendors.copilot import permissions

        return permissions.approve(payload)

    def event_kind(self, name: str, payload: Table) -> HookKind | None:
        if name == "Notification" and payload.get("notification_type") != "permission_prompt":
            return None
        if name in ("UserPromptSubmit", "Stop") and payload.get("agent_id"):
            return None  # a subagent's turn, which begins and ends inside the main one
        if name == "SessionStart" and payload.get("source") == "new":
            return HookKind.CLEAR  # a launch says the same, and its conversation is as empty
        return super().event_kind(name, payload)

    def shell_command(self, payload: Table) -> str | None:
        message = payload.get("message")
        if isinstance(message, str):  # all that a notification says of the request
            return message.removeprefix(_ASKS_TO_RUN)
        return super().shell_command(payload)

    def refuse(self, reason: str) -> HookReply:
        """Deny the tool call. Exit code 2 would too, but the model would not be told why."""
        return HookReply(json.dumps({"permissionDecision": "deny", "permissionDecisionReason": reason}))

    def tell(self, call: HookCall, news: str) -> HookReply:
        if call.name in self.turn_extenders:
            return super().tell(call, news)
        return HookReply(json.dumps({"additionalContext": news}))  # it ignores the key inside `hookSpecificOutput`

    def transcript_path(self, payload: Table) -> str | None:
        """Only the end of a turn names the file. The other events give the id that it is named for."""
        if payload.get("transcript_path") or payload.get("agent_id"):
            return super().transcript_path(payload)
        path = events_file(self.config_folder(os.environ), str(payload.get("session_id", "")))
        return str(path) if path else None

    def transcript_format(self) -> "TranscriptFormat":
        from workboard.vendors.copilot.transcript import CopilotTranscript

        return CopilotTranscript()


def events_file(config_folder: Path, conversation: str) -> Path | None:
    """Name a conversation's transcript. None for an id that is no folder's name."""
    return config_folder / "session-state" / conversation / "events.jsonl" if is_plain_id(conversation) else None


PROGRAM = Copilot()
