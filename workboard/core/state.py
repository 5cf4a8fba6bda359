"""Every path in the state folder (`WORKBOARD_HOME`). Each is a function of that folder: `state.roster(home)`.

Running seats and runners of earlier releases use these paths too, so none may move. The hook imports this module: keep
it light. Nothing here creates a file.
"""

from collections.abc import Callable
from pathlib import Path


def _at(place: str) -> Callable[[Path], Path]:
    return lambda home: home / place


# The roster and the board
roster = _at("roster.toml")
dispatcher_roster = _at("dispatcher-roster.toml")  # the copy that another machine sent with its last call
board_url = _at("board.url")
postgres = _at("postgres")  # the private server's cluster, its log and the link to its programs
cluster = _at("postgres/cluster")  # its socket and its data folder
setup_lock = _at("setup.lock")
notified = _at("notified")  # what the notify command has already been told
shown_rows = _at("shown")  # of each row that waits to be read, what `show` last printed

# Seats
commands = _at("bin")  # links to this installation's commands, put first on an agent's PATH
seats = _at("seats")
leases = _at("leases")

# Repositories
worktrees = _at("worktrees")  # a folder for each repository that doesn't name its own
forge_cache = _at("forge")

# Runners
runs = _at("runs")  # a folder for each headless run
RUN_BRIEF, RUN_LOG, RUN_WORK = "brief.md", "log", "work"  # in it; the agent works in the last if it has no repository
runner_health = _at("runners")
pseudonym = _at("pseudonym")  # the name under which this machine holds git-ref claims
pseudonym_lock = _at("locks/pseudonym.lock")

# The autopilot
last_good_roster = _at("autopilot/last-good-roster.toml")
kept_runners = _at("autopilot/runners")  # a record, a lock and a log for each seat whose runner the autopilot starts

# The web page
pairings = _at("web/pairings.json")
pairings_lock = _at("web/pairings.lock")
web_servers = _at("web/servers")  # a file for each port, which has the address and is locked while it is served

# The memory governor
jobs = _at("host/jobs")
job_events = _at("host/events")  # those that have yet to reach the board
frozen = _at("host/frozen")
frozen_lock = _at("host/frozen.lock")
governor_lock = _at("host/governor.lock")


def seat_file(home: Path, seat: str, suffix: str) -> Path:
    """A seat's `launch` record, its `lock`, or its launcher's `handover`."""
    return seats(home) / f"{seat}.{suffix}"


def hook_log(home: Path, seat: str) -> Path:
    return home / "hooks" / f"{seat}.jsonl"


def renewal_lock(home: Path, seat: str) -> Path:
    return home / "hooks" / f"{seat}.renewing"


def unread_flag(home: Path, seat: str) -> Path:
    """Exists while a seat's hook has yet to tell it of a message."""
    return home / "hooks" / f"{seat}.unread"


def reminders(home: Path, seat: str) -> Path:
    """How often a seat's hook has reminded it of its lease."""
    return home / "hooks" / f"{seat}.reminded"


def permission_requests(home: Path, seat: str) -> Path:
    """A file for each request that one of the seat's hooks waits on."""
    return home / "hooks" / f"{seat}.requests"


def shown_request(home: Path, seat: str) -> Path:
    """The id of the seat's permission request that the operator was last shown on this machine."""
    return home / "shown" / f"{seat}.request"


def lease_notes(home: Path, seat: str) -> Path:
    return leases(home) / f"{seat}.json"


def no_command_flag(home: Path, seat: str) -> Path:
    """Exists from a launch until that agent's first command. A sandboxed command can write here."""
    return leases(home) / f"{seat}.no-command"


def take_notices(home: Path, seat: str) -> Path:
    return leases(home) / f"{seat}.notices"


def status_line_usage(home: Path, program: str) -> Path:
    """The quota that an agent program's status line last reported for each seat."""
    return home / "usage" / f"{program}.json"


def headless_usage(home: Path, seat: str) -> Path:
    """Links to the logs of a seat's headless runs, which report quota too."""
    return home / "usage" / "headless" / f"seat-{seat}"


def usage_marks(home: Path, seat: str) -> Path:
    """Where a seat's turns began and ended, until that is collected."""
    return _usage(home, seat) / "marks"


def usage_conversation(home: Path, seat: str, name: str) -> Path:
    return _usage(home, seat) / "conversations" / f"{name}.json"


def usage_followed(home: Path, seat: str) -> Path:
    return _usage(home, seat) / "followed.json"


def usage_last_cost(home: Path, seat: str) -> Path:
    return _usage(home, seat) / "last-cost"


def usage_lock(home: Path, seat: str) -> Path:
    return _usage(home, seat) / "lock"


def usage_run_totals(home: Path, name: str) -> Path:
    """What each headless run of one conversation reported."""
    return home / "usage" / "resumed" / f"{name}.json"


def usage_seats(home: Path) -> Path:
    return home / "usage" / "seats"


def _usage(home: Path, seat: str) -> Path:
    return usage_seats(home) / seat


def scratch(home: Path, repo: str, purpose: str) -> Path:
    """The checkout in which a repository's merge or deploy command runs."""
    return home / "scratch" / repo / purpose


def logs(home: Path, repo: str) -> Path:
    return home / "logs" / repo
