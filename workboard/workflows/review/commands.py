"""Where a repository's gate and deploy commands run, and what they are told."""

import os
from datetime import UTC, datetime, timedelta

from workboard.adapters.forge.address import USUAL_VARIABLES
from workboard.adapters.host.supervisor import LoggedShell
from workboard.core import state
from workboard.core.git_environment import users_environment
from workboard.core.roster.model import Repo
from workboard.workflows.work.session import Session

MAX_COMMAND = 100_000  # a command that fails is quoted in a note


def forge_tokens(session: Session) -> dict[str, str]:
    """The variables of this process that hold a token for any forge."""
    names = {*USUAL_VARIABLES, *(repo.review.token_env for repo in session.roster.repos.values())}
    return {name: value.strip() for name, value in os.environ.items() if name in names}


def shell_at(session: Session, repo: Repo, purpose: str, commit: str, timeout: timedelta) -> LoggedShell:
    """A shell in the repository's scratch checkout for this purpose, with a log of its own."""
    home = session.settings.home
    log = state.logs(home, repo.name) / f"{purpose}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{commit[:12]}.log"
    folder = state.scratch(home, repo.name, purpose)
    told = {
        "WORKBOARD_REPO": repo.name,
        "WORKBOARD_COMMIT": commit,
        "WORKBOARD_CLONE": str(repo.path),
        "WORKBOARD_WORKTREE": str(folder),
    }
    return LoggedShell(folder, users_environment() | told, log, timeout, home, tuple(forge_tokens(session).values()))
