"""The rules of `setup copilot --allow`.

Copilot CLI's own rules know `work-task` by its name alone, so one would let `watch --notify-cmd` through. The hook
approves a seat's commands instead, and if it fails the dialog opens. Edits and MCP tools get rules of its own kind.
"""

import json
import re
from pathlib import Path

from workboard.core.json_objects import lookup
from workboard.vendors import hook_settings, mcp_settings
from workboard.vendors.config_files import FileEdits
from workboard.vendors.hooks import HookReply
from workboard.vendors.jsonc import member
from workboard.vendors.permissions import SEAT_COMMANDS, Grant, GrantRequest
from workboard.vendors.program import ConfigFiles, Table

_EVENT = "PermissionRequest"
_EDITS: Table = {"kind": "write"}
_SERVER: Table = {"kind": "mcp", "serverName": mcp_settings.NAME, "toolName": None}
_NOTES = [
    "In a seat, those commands run whatever --deny-tool says, alone or joined by && or ; and with nothing to expand.",
    "Copilot CLI keeps the other rules by repository, so they hold for your own conversations there too.",
]

# Words in which a shell finds nothing to run, expand or redirect.
_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"(?:[^"$`\\!]|\\["$`\\])*+")++"""
_COMMAND = rf"(?:{'|'.join(map(re.escape, SEAT_COMMANDS))})(?: +(?:2>&1(?![^ ;&])|{_WORD}))*+"
_LINE = re.compile(rf" *{_COMMAND}(?: *(?:&&|;) *{_COMMAND})*+ *\n?")


def approve(payload: Table) -> HookReply:
    """Answer a `PermissionRequest`. An empty answer leaves it to the program's own rules and dialog."""
    match payload:
        case {"toolName": "bash", "toolInput": {"command": str(line)}} if _LINE.fullmatch(line):
            return HookReply(json.dumps({"behavior": "allow"}))
    return HookReply()


def grant(request: GrantRequest) -> Grant:
    with request.drafts.editing(request.files.hooks) as draft, draft.as_table(comments=True) as settings:
        program = Path(hook_settings.hooked_programs(settings)["Stop"])
        hook_settings.add_hooks(settings, [_EVENT], hook_settings.hook_command(program, "copilot"))
    approvals = [_EDITS, _SERVER] if request.has_server else [_EDITS]
    folders = [str(folder) for folder in (*request.worktrees, *request.clones)]
    ours, added = request.earlier.get("added", []), []
    with request.drafts.editing(_rules_file(request.files)) as draft, draft.as_table(comments=True) as saved:
        for folder in folders:
            present = member(member(member(saved, "locations", dict), folder, dict), "tool_approvals", list)
            added += [[folder, each] for each in approvals if [folder, each] in ours or each not in present]
            present += [each for each in approvals if each not in present]
        _remove(saved, [each for each in ours if each not in added])
    shown = [f"{approval['kind']} in {folder}" for folder in folders for approval in approvals]
    return Grant([*(f"{command} …" for command in SEAT_COMMANDS), *shown], _NOTES, {"added": added})


def revoke(drafts: FileEdits, files: ConfigFiles, record: Table) -> None:
    """The hook goes with the others."""
    with drafts.editing(_rules_file(files)) as draft, draft.as_table(comments=True) as saved:
        _remove(saved, record.get("added", []))


def _remove(saved: Table, added: list[tuple[str, Table]]) -> None:
    for folder, approval in added:
        match lookup(saved, "locations", folder):
            case {"tool_approvals": list(present)} if approval in present:
                present.remove(approval)
                if saved["locations"][folder] == {"tool_approvals": []}:
                    del saved["locations"][folder]
                if not saved["locations"]:
                    del saved["locations"]


def _rules_file(files: ConfigFiles) -> Path:
    return files.hooks.with_name("permissions-config.json")
