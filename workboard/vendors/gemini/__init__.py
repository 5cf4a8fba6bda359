"""Gemini CLI: its hooks and settings. It reports no quota."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from workboard.vendors.hooks import HookKind
from workboard.vendors.program import ConfigFiles, Program, Table, home_of

if TYPE_CHECKING:
    from workboard.vendors.config_files import FileEdits
    from workboard.vendors.diagnosis import AgentStart, SettingFault
    from workboard.vendors.permissions import Grant, GrantRequest
    from workboard.vendors.transcripts import TranscriptFormat
    from workboard.vendors.trust import Trust


class Gemini(Program):
    folder_name = ".gemini"
    folder_variable = "GEMINI_CLI_HOME"
    events: Mapping[str, HookKind] = {
        "SessionStart": HookKind.START,
        "BeforeAgent": HookKind.RECEIPT,
        "BeforeTool": HookKind.TOOL,
        "AfterTool": HookKind.TOOL_END,
        "Notification": HookKind.PROMPT,
        "AfterAgent": HookKind.TURN_END,
    }
    context_events = ("SessionStart", "BeforeAgent", "AfterTool")
    turn_extenders: Mapping[str, str] = {"AfterAgent": "deny"}
    drops_context_on_clear = True
    allows_comments = True
    withholds_secrets = True

    def config_folder(self, env: Mapping[str, str]) -> Path:
        """Its variable stands in for the home folder, and not for the config folder itself."""
        return Path(env.get(self.folder_variable) or home_of(env)) / self.folder_name

    def setting_faults(self, start: "AgentStart") -> "Iterable[SettingFault]":
        from workboard.vendors.gemini.diagnosis import setting_faults

        return setting_faults(start, self.config_files(start.env).hooks)

    def trust(self, env: Mapping[str, str]) -> "Trust":
        from workboard.vendors.gemini.trust import GeminiTrust

        return GeminiTrust(self, env)

    def grant(self, request: "GrantRequest") -> "Grant":
        from workboard.vendors.gemini import permissions

        return permissions.grant(request)

    def revoke(self, drafts: "FileEdits", files: ConfigFiles, record: Table) -> None:
        from workboard.vendors.gemini import permissions

        permissions.revoke(drafts, files)

    def config_files(self, env: Mapping[str, str]) -> ConfigFiles:
        folder = self.config_folder(env)
        return ConfigFiles(folder / "settings.json", folder / "GEMINI.md", mcp_servers=folder / "settings.json")

    def event_kind(self, name: str, payload: Table) -> HookKind | None:
        if name == "Notification" and payload.get("notification_type") != "ToolPermission":
            return None
        return super().event_kind(name, payload)

    def transcript_format(self) -> "TranscriptFormat":
        from workboard.vendors.gemini.transcript import GeminiTranscript

        return GeminiTranscript()


PROGRAM = Gemini()
