"""Checks of the seats on this machine: their users' settings, the clones that they trust, and their terminals."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from workboard.adapters.forge.address import token_variables
from workboard.adapters.git.changes import file_text
from workboard.adapters.git.clone import REMOTE, Clone
from workboard.board import location
from workboard.core.dispatches import VACANT, SeatState
from workboard.core.errors import InvalidError, WorkboardError
from workboard.core.roster.model import Repo, Seat
from workboard.core.roster.vendor import Vendor
from workboard.core.text import masked, some
from workboard.vendors.diagnosis import AgentStart, SettingFault
from workboard.vendors.environment import launch_command
from workboard.vendors.program import Program
from workboard.vendors.trust import Trust
from workboard.workflows.doctor.agents import agents_here, programs_here
from workboard.workflows.doctor.findings import Diagnosis, edit, edit_roster, failed, guarded, ok, warning
from workboard.workflows.seats import control
from workboard.workflows.seats.route import launched_repos
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.setup.folders import seat_folders
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

_NOT_LOADED = "its own instructions and settings won't load"


def check_settings(session: Session) -> Iterator[Diagnosis]:
    for vendor, program, env in programs_here(session):
        yield from guarded(_settings(session, vendor, program, env), edit_roster(session), vendor.name)


def check_trust(session: Session) -> Iterator[Diagnosis]:
    for vendor, program, env in programs_here(session):
        seats = [seat for seat in agents_here(session) if seat.vendor == vendor.name and not seat.run]
        if seats and (trust := program.trust(env)):
            yield from _trust(session, vendor, trust, seats[0])


def check_seats(session: Session) -> Iterator[Diagnosis]:
    names = [seat.name for seat in agents_here(session) if not seat.run]
    reports = control.status(session, names) if names else []
    vacant = [each.seat for each in reports if each.state in VACANT]
    running = [each for each in reports if each.state not in VACANT]
    if vacant:
        which = f"not running: {some(vacant)}" if running else f"no seat is running: {some(vacant)}"
        yield warning(which, "workboard seat launch")
    all_stuck = all(each.state is SeatState.PROMPT for each in running)
    for each in running:
        attach = shlex.join(["tmux", *(["-S", str(socket)] if (socket := session.settings.tmux_socket) else [])])
        attach += f" attach -t {each.pane or each.seat}"
        if each.state is SeatState.PROMPT:
            yield (failed if all_stuck else warning)(f"{each.seat} waits for an answer; {each.reason}", attach)
        elif each.state in (SeatState.TYPED, SeatState.UNKNOWN):
            yield warning(f"{each.seat} can't be sent a row: {each.reason}", attach)
        if _misses_launches(session, session.roster.seat(each.seat)):
            message = f"{each.seat} was started by hand, so it is not launched in a row's repository, and {_NOT_LOADED}"
            yield warning(message, f"workboard seat launch {each.seat}  # once you have ended that agent")
    if well := [each.seat for each in running if each.state in (SeatState.IDLE, SeatState.BUSY)]:
        yield ok(f"idle or working: {some(well)}")


def _misses_launches(session: Session, seat: Seat) -> bool:
    """Whether the seat would get some repository's rows by launch, had it not been started by hand."""
    if not (seat.takes_dispatches and Terminal(session, seat.name).started_by_hand):
        return False
    return not session.roster.repos.keys().isdisjoint(launched_repos(session.settings, session.roster, seat))


def _settings(session: Session, vendor: Vendor, program: Program, env: dict[str, str]) -> Iterator[Diagnosis]:
    """Judge each way in which the vendor's agents start: by each command, in each repository and in none."""
    settings, roster = session.settings, session.roster
    ours = {"WORKBOARD_HOME": settings.home, "WORKBOARD_ROSTER": settings.roster_path, "WORKBOARD_URL": settings.url}
    env = env | {name: str(value) for name, value in ours.items() if value}
    variables = ["WORKBOARD_SEAT", "WORKBOARD_INSTANCE", "PATH", *filter(env.get, [*ours, *_credentials(session)])]
    start = AgentStart(env, (), None, variables, seat_folders(settings.home, roster), _board_socket(session))
    starts = [(start, ""), *(each for repo in roster.repos.values() for each in _starts_in(repo, start))]
    found: dict[Diagnosis, str] = {}
    for argv, (place, remark) in product(_commands(session, vendor), starts):
        faults = (_diagnosis(session, vendor, fault) for fault in program.setting_faults(replace(place, argv=argv)))
        for each in guarded(faults, edit_roster(session), vendor.name):
            found.setdefault(each, remark)
    for each, remark in found.items():
        yield each._replace(message=each.message + remark)
    if not found:
        yield ok(f"{vendor.name}: no setting is in a seat's way")


def _starts_in(repo: Repo, start: AgentStart) -> Iterator[tuple[AgentStart, str]]:
    """Yield a start in the clone as it stands, and one in a new worktree, each with a remark for what only it finds."""
    yield replace(start, clone=repo.path), ""
    clone = Clone(repo.path)
    if repo.path.is_dir() and (base := clone.last_fetched(repo.base)):

        def committed(path: Path) -> str | None:
            return file_text(clone, base, str(path.relative_to(repo.path))) if path.is_relative_to(repo.path) else None

        remark = f" (as the file is on {REMOTE}/{repo.base}, where rows start: push the fix, and fetch)"
        yield replace(start, clone=repo.path, committed=committed), remark


def _trust(session: Session, vendor: Vendor, trust: Trust, seat: Seat) -> Iterator[Diagnosis]:
    fix = f"workboard setup {vendor.name}"
    if trust.awaits_review():
        yield warning(f"{vendor.name}: {trust.file} doesn't trust workboard's hooks as they are, so none runs", fix)
    if vendor.deliver == "keys":
        return
    launched = launched_repos(session.settings, session.roster, seat)
    for repo in session.roster.repos.values():
        folder = trust.covering(repo.path, repo.worktree_root(session.settings.home))
        if not (folder and trust.trusted([folder])):
            effect = "a dialog holds up each row" if repo.name in launched else _NOT_LOADED
            yield warning(
                f"{vendor.name}: {repo.name} ({folder or repo.path}) is not trusted in {trust.file}, so {effect}", fix
            )
        elif repo.name not in launched:
            yield warning(f"{vendor.name}: rows of {repo.name} are pasted, not launched, so {_NOT_LOADED}", fix)
        else:
            yield ok(f"{vendor.name}: {repo.name} is trusted")


def _diagnosis(session: Session, vendor: Vendor, fault: SettingFault) -> Diagnosis:
    source = fault.setting.source
    fix = edit(source) if isinstance(source, Path) else edit_roster(session)
    message = masked(f"{vendor.name}: {fault.setting} in {source} {fault.effect}")
    return (failed if fault.fatal else warning)(
        message, f"workboard setup {vendor.name}" if fault.fixed_by_setup else fix
    )


def _commands(session: Session, vendor: Vendor) -> Iterator[list[str]]:
    for run in dict.fromkeys(seat.run for seat in agents_here(session) if seat.vendor == vendor.name):
        if run or vendor.command:
            with suppress(ValueError):  # a runner's command is a shell's, which may hold what shlex can't split
                yield shlex.split(run) if run else launch_command(vendor)


def _credentials(session: Session) -> list[str]:
    names = ["PGPASSWORD"] * (not location.is_private(session.settings)) + ["SSH_AUTH_SOCK"]
    for repo in filter(forges.is_hosted, session.roster.repos.values()):
        with suppress(WorkboardError):  # the check of the forge reports that
            names += token_variables(forges.address_of(repo), repo.review.token_env)
    return list(dict.fromkeys(names))


def _board_socket(session: Session) -> Path | None:
    with suppress(InvalidError, ProgrammingError):  # the check of the server reports those
        given = conninfo_to_dict(location.board_url(session.settings)).get("host")
        host = str(given or os.environ.get("PGHOST") or "/")
        return Path(host) if host.startswith("/") else None
    return None
