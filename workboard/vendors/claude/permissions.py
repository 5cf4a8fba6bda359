"""The rules of `setup claude --allow`, in `permissions.allow` beside the user's own."""

import re
from pathlib import Path

from workboard.vendors import mcp_settings
from workboard.vendors.config_files import FileEdits
from workboard.vendors.jsonc import member
from workboard.vendors.permissions import SEAT_COMMANDS, Grant, GrantRequest
from workboard.vendors.program import ConfigFiles, Table


def grant(request: GrantRequest) -> Grant:
    rules = [
        *(f"Bash({command} *)" for command in SEAT_COMMANDS),
        *map(_edit_rule, request.worktrees),
        *([f"mcp__{mcp_settings.NAME}"] if request.has_server else []),
    ]
    ours = request.earlier.get("added", [])
    with request.drafts.editing(request.files.hooks) as draft, draft.as_table(comments=False) as settings:
        allowed = member(member(settings, "permissions", dict), "allow", list)
        added = [rule for rule in rules if rule in ours or rule not in allowed]
        allowed[:] = [rule for rule in allowed if rule in rules or rule not in ours]
        allowed += [rule for rule in rules if rule not in allowed]
    return Grant(rules, record={"added": added})


def revoke(drafts: FileEdits, files: ConfigFiles, record: Table) -> None:
    ours = record.get("added", [])
    with drafts.editing(files.hooks) as draft, draft.as_table(comments=False) as settings:
        match settings:
            case {"permissions": {"allow": list(allowed)} as permissions} if any(rule in ours for rule in allowed):
                permissions["allow"] = [rule for rule in allowed if rule not in ours]
                if not permissions["allow"]:
                    del permissions["allow"]
                if not permissions:
                    del settings["permissions"]


def _edit_rule(folder: Path) -> str:
    """A rule's path is a gitignore pattern, which starts at the root only after two slashes."""
    literal = re.sub(r"[*?\[\]\\]", r"\\\g<0>", str(folder))
    return f"Edit(/{literal}/**)"
