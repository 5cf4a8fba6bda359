"""GitHub Copilot CLI: its hooks and settings. It reports no quota."""

import json
from collections.abc import Mapping

from workboard.vendors.hooks import HookCall, HookKind, HookReply
from workboard.vendors.program import ConfigFiles, Program, Table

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
    first_run = "Copilot CLI asks whether you trust the seats' folder"
    allows_comments = True
    withholds_secrets = True  # GITHUB_TOKEN

    def config_files(self, env: Mapping[str, str]) -> ConfigFiles:
        folder = self.config_folder(env)
        return ConfigFiles(folder / "settings.json", folder / "copilot-instructions.md", folder / "mcp-config.json")

    def event_kind(self, name: str, payload: Table) -> HookKind | None:
        if name == "Notification" and payload.get("notification_type") != "permission_prompt":
            return None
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


PROGRAM = Copilot()
