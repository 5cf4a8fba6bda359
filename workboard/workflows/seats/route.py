"""Which way a row reaches a seat: by launch, as a new process in the row's worktree, or by keys in its terminal."""

from pathlib import Path

from workboard.core import state
from workboard.core.dispatches import NO_REPO, LaunchOptions
from workboard.core.roster.model import Roster, Seat
from workboard.core.roster.vendor import Vendor
from workboard.core.settings import Settings
from workboard.vendors.environment import vendor_environment
from workboard.vendors.program import find_program
from workboard.workflows.seats.terminal import Terminal


def launch_options(terminal: Terminal) -> LaunchOptions:
    """Read what the seat's agent can be launched for. One that was started by hand is not workboard's to replace."""
    seat, vendor = terminal.seat, terminal.vendor
    repos = () if terminal.started_by_hand else tuple(_repos(terminal.settings, terminal.roster, seat, vendor))
    models = (tuple(each.pattern for each in vendor.models) or ("",)) if vendor.model_flag else ()
    return LaunchOptions(repos, seat.model, seat.effort, models, bool(vendor.effort_flag))


def launched_repos(settings: Settings, roster: Roster, seat: Seat) -> list[str]:
    """Name the repositories whose rows the seat gets by launch, unless it was started by hand. Ask on its machine."""
    return _repos(settings, roster, seat, roster.vendor(seat.vendor))


def _repos(settings: Settings, roster: Roster, seat: Seat, vendor: Vendor) -> list[str]:
    if not vendor.prompt_flag or vendor.deliver == "keys":
        return []
    program = find_program(vendor.profile)
    trust = program.trust(vendor_environment(settings, vendor)) if program else None
    # A command of the roster's own may be older than the profile's `prompt_flag`, and `setup` is its user's consent.
    if vendor.borrows_prompt_flag and not vendor.deliver and not (trust and trust.record_file.exists()):
        return []
    if trust is None or vendor.deliver:
        return [NO_REPO, *roster.repos]
    folders = {
        name: trust.covering(repo.path, repo.worktree_root(settings.home)) for name, repo in roster.repos.items()
    }
    folders[NO_REPO] = own_folder(settings, roster, seat).resolve()
    trusted = trust.trusted(list(filter(None, folders.values())))
    return [name for name, folder in folders.items() if folder in trusted]


def own_folder(settings: Settings, roster: Roster, seat: Seat) -> Path:
    """Where the seat's agent starts when it has no worktree to start in."""
    return roster.start_dir(seat) or state.worktrees(settings.home)
