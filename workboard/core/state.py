"""Every path in the state folder (`WORKBOARD_HOME`), which each function takes as `home`.

Running seats and runners of earlier releases use these paths too, so none may move. The hook imports this module: keep
it to `pathlib`. Nothing here creates a file.
"""

from pathlib import Path

# The roster and the board


def roster(home: Path) -> Path:
    return home / "roster.toml"


def dispatcher_roster(home: Path) -> Path:
    """The copy of the roster that another machine sent with its last call."""
    return home / "dispatcher-roster.toml"


def board_url(home: Path) -> Path:
    return home / "board.url"


def postgres(home: Path) -> Path:
    """The private server's folder: its cluster, its log and the link to its programs."""
    return home / "postgres"


def cluster(home: Path) -> Path:
    """Holds the private server's socket and its data folder."""
    return postgres(home) / "cluster"


def setup_lock(home: Path) -> Path:
    return home / "setup.lock"


def notified(home: Path) -> Path:
    """What the notify command has already been told."""
    return home / "notified"


# Seats


def commands(home: Path) -> Path:
    """Links to this installation's commands, put first on an agent's PATH."""
    return home / "bin"


def seats(home: Path) -> Path:
    return home / "seats"


def seat_file(home: Path, seat: str, suffix: str) -> Path:
    """A seat's `launch` record, its `lock`, or the `handover` to its launcher."""
    return seats(home) / f"{seat}.{suffix}"


def hook_log(home: Path, seat: str) -> Path:
    return home / "hooks" / f"{seat}.jsonl"


def renewal_lock(home: Path, seat: str) -> Path:
    return home / "hooks" / f"{seat}.renewing"


def leases(home: Path) -> Path:
    return home / "leases"


def lease_notes(home: Path, seat: str) -> Path:
    return leases(home) / f"{seat}.json"


def status_line_usage(home: Path, program: str) -> Path:
    """The quota that an agent program's status line last reported for each seat."""
    return home / "usage" / f"{program}.json"


def headless_usage(home: Path, seat: str) -> Path:
    """Links to the logs of a seat's headless runs, which report quota too."""
    return home / "usage" / "headless" / f"seat-{seat}"


# Repositories


def worktrees(home: Path) -> Path:
    """Holds a folder for each repository that doesn't name its own."""
    return home / "worktrees"


def forge_cache(home: Path) -> Path:
    return home / "forge"


def scratch(home: Path, repo: str, purpose: str) -> Path:
    """The checkout in which a repository's merge or deploy command runs."""
    return home / "scratch" / repo / purpose


def logs(home: Path, repo: str) -> Path:
    return home / "logs" / repo


# Runners


def runs(home: Path) -> Path:
    """Holds a folder for each headless run, with its prompt and log."""
    return home / "runs"


# In a run's folder. The agent works in RUN_WORK if its row has no repository.
RUN_BRIEF, RUN_LOG, RUN_WORK = "brief.md", "log", "work"


def runner_health(home: Path) -> Path:
    return home / "runners"


def pseudonym(home: Path) -> Path:
    """The name under which this machine holds git-ref claims."""
    return home / "pseudonym"


def pseudonym_lock(home: Path) -> Path:
    return home / "locks" / "pseudonym.lock"


# The memory governor


def jobs(home: Path) -> Path:
    return home / "host" / "jobs"


def job_events(home: Path) -> Path:
    """Events that have yet to reach the board."""
    return home / "host" / "events"


def frozen(home: Path) -> Path:
    return home / "host" / "frozen"


def frozen_lock(home: Path) -> Path:
    return home / "host" / "frozen.lock"


def governor_lock(home: Path) -> Path:
    return home / "host" / "governor.lock"
