"""Checks of what the agents on this machine need: tmux, their programs, hooks and quota meters."""

import shlex
import shutil
from collections.abc import Iterator

from workboard.adapters.terminal.tmux import Tmux
from workboard.core.budget import Account
from workboard.core.errors import InvalidError
from workboard.core.quota import DEFAULT_ACCOUNT
from workboard.core.roster.model import Seat
from workboard.core.units import to_second
from workboard.vendors import hook_settings, jsonc
from workboard.vendors.config_files import FileEdits
from workboard.vendors.hook_settings import LAYOUTS, ConfigLayout
from workboard.workflows.doctor.board import edit_roster
from workboard.workflows.doctor.findings import Finding, failed, guarded, ok, warning
from workboard.workflows.limits import meters
from workboard.workflows.work.session import Session


def check_tmux(session: Session) -> Iterator[Finding]:
    seats = _agents_here(session)
    if not seats:
        return
    if not shutil.which("tmux"):
        yield failed("tmux is not on PATH", "apt install tmux  # or: brew install tmux")
        return
    yield ok(f"seats with a pane: {len(Tmux(session.settings.tmux_socket).panes())}")
    for name in sorted({seat.vendor for seat in seats}):
        vendor = session.roster.vendor(name)
        program = shlex.split(vendor.command or "")[:1]
        if vendor.profile in LAYOUTS and program and not shutil.which(program[0], path=vendor.env.get("PATH")):
            yield warning(f"{name} seats can't be launched: {program[0]} is not on PATH", edit_roster(session))


def check_hooks(session: Session) -> Iterator[Finding]:
    vendors = [session.roster.vendor(name) for name in sorted({seat.vendor for seat in _agents_here(session)})]
    # Several vendors may be one program with one folder of settings.
    layouts = {LAYOUTS[each.profile](each.env): each.name for each in reversed(vendors) if each.profile in LAYOUTS}
    for layout, name in reversed(layouts.items()):
        mend = f"${{EDITOR:-vi}} {shlex.quote(str(layout.hooks))} && workboard setup {name}"
        yield from guarded(_hooks(name, layout), mend, name)


def check_meters(session: Session) -> Iterator[Finding]:
    seats = _agents_here(session)
    for account in meters.accounts(seats):
        meter = session.roster.vendor(account.vendor).meter
        found = meters.read(session, account, seats)
        if meter.unmetered:
            yield ok(f"{account}: unmetered")
        elif found is None:
            yield warning(f"{account} has no meter, so it needs a figure set by hand", _set_by_hand(account))
        elif found.problem and meter.usage_command:
            yield failed(f"{account}: {found.problem}", edit_roster(session))
        elif not found.samples:
            yield warning(f"{account}: {found.problem or 'no reading yet'}", _set_by_hand(account))
        else:
            yield ok(f"{account}: {found.source}, data from {to_second(found.samples[-1].data_at)}")


def _agents_here(session: Session) -> list[Seat]:
    return [seat for seat in session.roster.seats.values() if not seat.is_human and seat.host is None]


def _hooks(vendor: str, layout: ConfigLayout) -> Iterator[Finding]:
    try:
        with FileEdits().editing(layout.hooks) as draft:
            table = jsonc.load(draft.text.strip() or "{}", comments=layout.allows_comments)
            programs = hook_settings.programs(table)
    except InvalidError as error:
        raise InvalidError(error.code, error.message) from None  # its hint is for a command that writes
    mend = f"workboard setup {vendor}"
    if gone := sorted({program for program in programs.values() if not shutil.which(program)}):
        yield failed(f"{vendor}: its hooks run {gone[0]}, which is gone", mend)
    elif missing := [event for event in layout.events if event not in programs]:
        which = f" for {', '.join(missing)}" if programs else ""
        yield warning(f"{vendor}: {layout.hooks} has no workboard hooks{which}", mend)
    else:
        yield ok(f"{vendor}: {layout.hooks}")


def _set_by_hand(account: Account) -> str:
    named = [] if account.name == DEFAULT_ACCOUNT else ["--account", account.name]
    return shlex.join(["workboard", "budget", "set", account.vendor, "PERCENT", *named])
