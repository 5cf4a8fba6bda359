"""Which way a row reaches a seat: by launch, as a new process in the row's worktree, or by keys in its terminal."""

from pathlib import Path

from workboard.core import state
from workboard.core.roster.model import Roster, Seat
from workboard.core.settings import Settings
from workboard.vendors.environment import vendor_environment
from workboard.vendors.program import find_program

NO_REPO = ""  # stands for the rows that have no repository


def launched_repos(settings: Settings, roster: Roster, seat: Seat) -> list[str]:
    """Name the repositories whose rows the seat gets by launch, unless it was started by hand. Ask on its machine."""
    vendor = roster.vendor(seat.vendor)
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
