"""Codex: its hooks and settings, and where the rest of its code is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from workboard.vendors.hooks import HookCall, HookKind
from workboard.vendors.program import ConfigFiles, Program, Table

if TYPE_CHECKING:
    from workboard.core.quota import Sample
    from workboard.vendors.diagnosis import AgentStart, SettingFault
    from workboard.vendors.meter import MeterRequest
    from workboard.vendors.permissions import Grant, GrantRequest
    from workboard.vendors.transcripts import TranscriptFormat
    from workboard.vendors.trust import Trust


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

    def setting_faults(self, start: "AgentStart") -> "Iterable[SettingFault]":
        from workboard.vendors.codex.diagnosis import setting_faults

        return setting_faults(start, self.config_folder(start.env))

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
        from workboard.vendors.codex.meter import read

        request.require_own_logs()
        return read(Path(self.meter_source(request)), request.now)

    def transcript_format(self) -> "TranscriptFormat":
        from workboard.vendors.codex.transcript import CodexTranscript

        return CodexTranscript()


PROGRAM = Codex()
