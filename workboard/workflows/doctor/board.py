"""Checks of the server, the schema and the roster, which the other checks stand on."""

import os
from collections.abc import Iterator

from workboard.board import location, rosters, schema
from workboard.board.connection import ServerFullError
from workboard.board.server.facts import read_facts
from workboard.board.server.private import PrivateServer
from workboard.core.errors import UnavailableError
from workboard.core.settings import Settings
from workboard.core.text import some
from workboard.workflows.doctor.findings import (
    Diagnosis,
    edit_roster,
    failed,
    guarded,
    ok,
    warning,
)
from workboard.workflows.setup import roster_sync
from workboard.workflows.work.session import Session


def check_server(settings: Settings) -> Iterator[Diagnosis]:
    private = PrivateServer(settings.home)
    if not settings.url and location.recorded(settings.home) is None:
        yield failed(f"no board is set up in {settings.home}", "workboard init")
    elif not location.is_private(settings):
        yield from guarded(_reach(settings), "export WORKBOARD_URL=URL" if settings.url else "workboard init --url URL")
    elif not private.exists:
        fix = "workboard init && workboard db restore FILE"
        yield failed(f"the private server's data is gone from {private.cluster.data}", fix)
    elif private.pid is None:
        yield failed("the private server is stopped", "workboard db start")
    else:
        yield from guarded(_reach(settings), "workboard db stop && workboard db start")


def check_schema(session: Session) -> Iterator[Diagnosis]:
    found = schema.status(location.board_url(session.settings))
    if not found.level:
        yield failed("this database holds no board", "workboard init  # or: workboard db restore FILE")
    elif found.stale:
        yield failed(f"it is at level {found.level}, but its SQL is not this program's", "workboard db upgrade")
    elif not found.current:
        yield failed(f"it is at level {found.level}, and this program needs {found.wanted}", "workboard db upgrade")
    else:
        session.board.query("select from workboard.board limit 1")
        yield ok(f"level {found.level}" + ", newer than this program" * (found.level > found.wanted))


def check_roster(session: Session) -> Iterator[Diagnosis]:
    path = session.settings.roster_path
    if not os.path.lexists(path):
        yield failed(f"there is no roster at {path}", "workboard init")
        return
    warnings = roster_sync.check(session)
    yield ok(f"{path}; seats: {len(session.roster.seats)}, repositories: {len(session.roster.repos)}")
    yield from (warning(message, edit_roster(session)) for message in warnings)


def check_roster_synced(session: Session) -> Iterator[Diagnosis]:
    if differences := rosters.differences(session.board, session.roster):
        yield failed(f"the board's copy differs from the file in {some(differences)}", "workboard roster sync")


def _reach(settings: Settings) -> Iterator[Diagnosis]:
    try:
        facts = read_facts(location.board_url(settings))
    except ServerFullError as error:
        yield failed(error.with_hint, "workboard db status  # once some clients have closed")
        return
    except UnavailableError as error:
        raise UnavailableError(error.code, error.message) from None  # its hint is to run a check like this one
    facts.check()
    yield ok(f"Postgres {facts.major}, {'the private server' if location.is_private(settings) else facts.address}")
