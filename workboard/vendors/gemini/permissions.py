"""The rules of `setup gemini --allow`, in a policy file of their own."""

import json
from pathlib import Path

from workboard.vendors import mcp_settings
from workboard.vendors.config_files import FileEdits
from workboard.vendors.permissions import SEAT_COMMANDS, Grant, GrantRequest
from workboard.vendors.program import ConfigFiles

_HEADER = "# Written by `workboard setup --allow`, which replaces this file. Put your own rules in another."
# Any rule of a user's outranks the built-in ones, so without `modes` these would hold in plan mode too. The low
# priority lets the user's other rules win.
_WHEN = ("priority = 1", 'modes = ["default", "autoEdit"]')
_ALLOW = ('decision = "allow"', *_WHEN)
_EDITS = 'toolName = ["write_file", "replace"]'
_RULES = [
    *("[[rule]]", 'toolName = "run_shell_command"', f"commandPrefix = {json.dumps(SEAT_COMMANDS)}", *_ALLOW),
    *("[[rule]]", _EDITS, *_ALLOW),
    # As in its own mode for accepting edits: within the workspace, and not in .git or .gemini.
    *("[[safety_checker]]", _EDITS, *_WHEN),
    'checker = { type = "in-process", name = "allowed-path", required_context = ["environment"] }',
]
_SERVER_RULE = ["[[rule]]", f'mcpName = "{mcp_settings.NAME}"', 'toolName = "*"', *_ALLOW]
_NOTE = "Gemini CLI can't tie a rule to a folder, so each of your conversations may edit its own workspace unasked."


def grant(request: GrantRequest) -> Grant:
    rules = _RULES + _SERVER_RULE if request.has_server else _RULES
    with request.drafts.editing(_policy_file(request.files)) as draft:
        if draft.text.strip() and not draft.text.startswith(_HEADER):
            raise ValueError("workboard did not write it, and needs its name")
        draft.text = "\n".join([_HEADER, *rules, ""])
    return Grant(rules, [_NOTE])


def revoke(drafts: FileEdits, files: ConfigFiles) -> None:
    with drafts.editing(_policy_file(files)) as draft:
        if draft.text.startswith(_HEADER):
            draft.text = ""


def _policy_file(files: ConfigFiles) -> Path:
    return files.hooks.parent / "policies/workboard.toml"
