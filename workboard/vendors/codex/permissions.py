"""The rules of `setup codex --allow`. What a rule matches runs outside the sandbox, so git and its hooks get none."""

import json
from pathlib import Path

from workboard.vendors import mcp_settings
from workboard.vendors.config_files import FileEdits
from workboard.vendors.permissions import SEAT_VERBS, Grant, GrantRequest, empty_own_file, write_own_file
from workboard.vendors.program import ConfigFiles

_RULES = [
    f'prefix_rule(pattern=["work-task", {json.dumps(SEAT_VERBS)}], decision="allow")',
    # Or the rule would match any program of that name that is called by its path, such as one that the agent wrote.
    'host_executable(name="work-task", paths=[])',
]
_APPROVAL = "default_tools_approval_mode"
_NOTE = (
    "Codex runs these outside its sandbox, with the repository's checkout and push hooks that `take` and `release` "
    "start. Edits, `git add` and `git commit` need no rule, and stay inside."
)


def grant(request: GrantRequest) -> Grant:
    write_own_file(request.drafts, _rules_file(request.files), _RULES)
    if not request.has_server:
        return Grant(_RULES, [_NOTE])
    with request.drafts.editing(request.files.mcp_servers) as draft:
        draft.text, mode = mcp_settings.default_in_toml(draft.text, _APPROVAL, "approve")
    return Grant([*_RULES, f'mcp_servers.{mcp_settings.NAME}.{_APPROVAL} = "{mode}"'], [_NOTE])


def revoke(drafts: FileEdits, files: ConfigFiles) -> None:
    """Empty the file of rules. The server's approval goes with its entry."""
    empty_own_file(drafts, _rules_file(files))


def _rules_file(files: ConfigFiles) -> Path:
    return files.hooks.parent / "rules/workboard.rules"
