"""The optional commit hook, which keeps a unit out of other rows' reserved paths."""

import os
import shlex
from pathlib import Path

from workboard.adapters.git import hooks
from workboard.adapters.git.clone import Clone
from workboard.board import fleet
from workboard.core.errors import RefusedError
from workboard.core.files import write_whole
from workboard.core.path_patterns import covers
from workboard.vendors.environment import own_command
from workboard.workflows.work.session import Session

_SIGNATURE = "# Written by `workboard fleet guard --install`. Delete this file to turn it off."
_MOST_NAMED = 5


def check_commit(session: Session, folder: Path) -> None:
    """Refuse staged changes to what another row in flight has reserved. Outside a unit's worktree, anything goes."""
    top = hooks.top_level(folder).resolve()
    if not (top / ".git").is_file():
        return
    ledger = fleet.ledger(session.board)
    own = [entry for entry in ledger if entry.worktree and entry.worktree.resolve() == top]
    if not own:
        return
    others = [entry for entry in ledger if entry.repo == own[0].repo and entry not in own]
    declared = [path for entry in own for path in entry.paths]
    reserved = {
        file: other.row
        for file in hooks.staged_files(top, os.environ.get("GIT_INDEX_FILE"))
        for other in others
        if covers(other.paths, file) and not covers(declared, file)
    }
    if reserved:
        named = ", ".join(f"{file} (row {row})" for file, row in list(reserved.items())[:_MOST_NAMED])
        message = f"this commit changes files that other rows have reserved: {named}"
        raise RefusedError("reserved", message, "Unstage them, or wait for those rows to land.", files=reserved)


def install(session: Session, repo: str) -> Path:
    """Write the pre-commit hook that all the clone's worktrees share, over nothing of anyone else's."""
    clone = Clone(session.roster.repo(repo).path)
    hook = hooks.hooks_folder(clone.path) / "pre-commit"
    by_hand = "Add this line to your pre-commit hook: workboard fleet guard || [ $? -ne 1 ] || exit 1"
    if not hook.parent.resolve().is_relative_to(clone.git_dir):
        raise RefusedError("hook_exists", f"core.hooksPath has the hooks of {repo} in {hook.parent}", by_hand)
    if os.path.lexists(hook) and not (hook.is_file() and _SIGNATURE in hook.read_text(errors="replace")):
        raise RefusedError("hook_exists", f"{hook} is there already", by_hand)
    home = shlex.quote(str(session.settings.home))
    command = shlex.quote(str(own_command("workboard")))
    lines = (
        "#!/bin/sh",
        _SIGNATURE,
        f'[ -n "$WORKBOARD_HOME" ] || export WORKBOARD_HOME={home}',
        f'"$(command -v workboard || echo {command})" fleet guard',
        "# Only a refusal stops the commit. With the board out of reach, saving the work comes first.",
        "[ $? -ne 1 ]",
    )
    write_whole(hook, "\n".join(lines) + "\n")
    hook.chmod(0o755)
    return hook
