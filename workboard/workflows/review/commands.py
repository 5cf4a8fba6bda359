"""Where a repository's gate and deploy commands run, and what they are told."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from workboard.adapters.host.logged import LoggedShell
from workboard.core.roster.model import Repo
from workboard.workflows.work.session import Session


def scratch_folder(session: Session, repo: Repo, purpose: str) -> Path:
    return session.settings.home / "scratch" / repo.name / purpose


def shell_at(session: Session, repo: Repo, purpose: str, commit: str, timeout: timedelta) -> LoggedShell:
    home = session.settings.home
    log = home / "logs" / repo.name / f"{purpose}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{commit[:12]}.log"
    folder = scratch_folder(session, repo, purpose)
    told = {
        "WORKBOARD_REPO": repo.name,
        "WORKBOARD_COMMIT": commit,
        "WORKBOARD_CLONE": str(repo.path),
        "WORKBOARD_WORKTREE": str(folder),
    }
    return LoggedShell(folder, os.environ | told, log, timeout, home)
