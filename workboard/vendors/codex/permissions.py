"""The rules of `setup codex --allow`, which are for its MCP tools alone.

A command that a rule matches runs outside the sandbox, with any git hook that a sandboxed one has written. So commands
get no rule: the sandbox's openings let them run unasked inside it.
"""

import json

from workboard.vendors import mcp_settings
from workboard.vendors.permissions import Grant, GrantRequest

_SERVER_KEYS = {
    "default_tools_approval_mode": "approve",
    "disabled_tools": ["take", "release"],  # the server is outside the sandbox too, and these start git's hooks
}
_NOTE = (
    "`work-task`, edits, `git add` and `git commit` run unasked inside Codex's sandbox. They get no rule, "
    "which would let them out of it."
)


def grant(request: GrantRequest) -> Grant:
    """There is nothing to revoke, since these keys go with the server's entry."""
    rules = []
    for key, wanted in _SERVER_KEYS.items() if request.has_server else ():
        with request.drafts.editing(request.files.mcp_servers) as draft:
            draft.text, value = mcp_settings.default_in_toml(draft.text, key, wanted)
        rules.append(f"mcp_servers.{mcp_settings.NAME}.{key} = {json.dumps(value, default=str)}")
    return Grant(rules, [_NOTE])
