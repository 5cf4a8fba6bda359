"""Checks of what the agents on this machine need: tmux, their programs, hooks, memory and quota meters."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from workboard.adapters.terminal.tmux import Tmux
from workboard.core.pressure import Level
from workboard.core.roster.model import Seat
from workboard.core.roster.vendor import Vendor
from workboard.core.units import to_second
from workboard.vendors import hook_settings
from workboard.vendors.config_files import read_settings
from workboard.vendors.environment import launch_command, locate_program, vendor_environment
from workboard.vendors.program import Program, programs
from workboard.workflows.doctor.findings import Diagnosis, edit, edit_roster, failed, guarded, ok, warning
from workboard.workflows.limits import host, meters
from workboard.workflows.seats.route import own_folder
from workboard.workflows.work.session import Session


def check_tmux(session: Session) -> Iterator[Diagnosis]:
    if all(seat.run for seat in agents_here(session)):
        return
    if not shutil.which("tmux"):
        yield failed("tmux is not on PATH", "apt install tmux  # or: brew install tmux")
        return
    yield ok(f"seats with a pane: {len(Tmux(session.settings.tmux_socket).panes())}")
    faults = (_missing_program(session, seat) for seat in agents_here(session) if not seat.run)
    yield from (warning(fault, edit_roster(session)) for fault in dict.fromkeys(faults) if fault)


def check_memory(session: Session) -> Iterator[Diagnosis]:
    """A shortage passes, but memory that can't be read stops every launch, dispatch and run until it is mended."""
    if not agents_here(session):
        return
    reading = host.read(session)
    if reading.level is Level.UNKNOWN:
        yield failed(f"no agent can start: {reading.reason}", f"{edit_roster(session)}  # see [memory]")
    elif reading.level is Level.NORMAL:
        yield ok(reading.reason)
    else:
        yield warning(f"no agent can start for now: {reading.reason}", "workboard host status")


def check_hooks(session: Session) -> Iterator[Diagnosis]:
    checked = set()  # several vendors may be one program with one config folder
    for vendor, program, env in programs_here(session):
        if (path := program.config_files(env).hooks) not in checked:
            checked.add(path)
            fix = f"{edit(path)} && workboard setup {vendor.name}"
            yield from guarded(_hooks(vendor.name, program, path), fix, vendor.name)


def check_meters(session: Session) -> Iterator[Diagnosis]:
    seats = agents_here(session)
    for account in meters.accounts(seats):
        meter = session.roster.vendor(account.vendor).meter
        found = meters.read(session, account, seats)
        if meter.unmetered:
            yield ok(f"{account}: unmetered")
        elif found is None:
            yield warning(f"{account} has no meter, so it needs a figure set by hand", account.set_command)
        elif found.problem and meter.usage_command:
            yield failed(f"{account}: {found.problem}", edit_roster(session))
        elif not found.samples:
            yield warning(f"{account}: {found.problem or 'no reading yet'}", account.set_command)
        else:
            yield ok(f"{account}: {found.source}, data from {to_second(found.samples[-1].data_at)}")


def agents_here(session: Session) -> list[Seat]:
    return [seat for seat in session.roster.seats.values() if not seat.is_human and seat.host is None]


def programs_here(session: Session) -> Iterator[tuple[Vendor, Program, dict[str, str]]]:
    """Yield each vendor with seats on this machine and hooks to set up, its program, and its agents' environment."""
    for vendor in map(session.roster.vendor, sorted({seat.vendor for seat in agents_here(session)})):
        if program := programs().get(vendor.profile):
            yield vendor, program, vendor_environment(session.settings, vendor)


def _missing_program(session: Session, seat: Seat) -> str | None:
    vendor = session.roster.vendor(seat.vendor)
    if not vendor.command:
        return None
    command = launch_command(vendor)[0]
    path = vendor_environment(session.settings, vendor).get("PATH", os.defpath)
    if locate_program(command, own_folder(session.settings, session.roster, seat), path):
        return None
    return f"{vendor.name} seats can't be launched: {command} is not on PATH"


def _hooks(vendor: str, program: Program, path: Path) -> Iterator[Diagnosis]:
    table = read_settings(path, comments=program.allows_comments)
    hooked = hook_settings.hooked_programs(table)
    fix = f"workboard setup {vendor}"
    if gone := sorted({command for command in hooked.values() if not shutil.which(command)}):
        yield failed(f"{vendor}: its hooks run {gone[0]}, which is gone", fix)
    elif missing := [event for event in program.events if event not in hooked]:
        which = f" for {', '.join(missing)}" if hooked else ""
        yield warning(f"{vendor}: {path} has no workboard hooks{which}", fix)
    elif program.permission_event and hook_settings.lacks_time_to_wait(table, program.permission_event):
        yield warning(f"{vendor}: its {program.permission_event} hook has no `timeout` to wait for `seat allow`", fix)
    else:
        yield ok(f"{vendor}: {path}")
