"""`workboard db backup` and `db restore`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workboard.board import backups, rosters, schema
from workboard.board.server.facts import read_facts
from workboard.board.server.private import PrivateServer
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.workflows.setup import database
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class BackedUp:
    file: Path
    bytes: int


@dataclass(frozen=True)
class Restored:
    file: Path
    rows: int
    warnings: tuple[str, ...]


def backup(session: Session, file: Path, *, force: bool = False) -> BackedUp:
    """Write one consistent moment of the board to a file that only its owner can read."""
    file = file.absolute()
    if file.exists() and not file.is_file():
        raise InvalidError("bad_file", f"{file} is not a regular file", "Name the file to write.")
    if os.path.lexists(file) and not force:
        raise _exists(file)
    url = database.url(session)
    facts = read_facts(url)
    if schema.is_guest(url):
        raise InvalidError("not_allowed", "this login can't read the board's tables", "Use the login that owns it.")
    if not schema.status(url).level:
        raise InvalidError("no_board", "this database holds no board", "Create it: workboard init")
    with _whole(file.resolve(), replace=force) as draft:
        backups.write(url, facts.major, draft, first=_own_programs(session))
    return BackedUp(file, file.stat().st_size)


def restore(session: Session, file: Path, *, force: bool = False) -> Restored:
    """Make the board what it was in a backup, upgraded to this release."""
    url = database.url(session)
    read_facts(url).check()
    with backups.unpacked(file, first=_own_programs(session)) as contents:
        loaded = backups.restore(url, contents, overwrite=force)
    warnings = [f"The backup's table {table} is no part of a board, and was left out." for table in loaded.left_out]
    if not _roster_agrees(session):
        path = session.settings.roster_path
        warnings.append(
            f"The backup has other seats, repositories or rules than {path}. Edit it, then: workboard roster sync"
        )
    return Restored(file.absolute(), loaded.rows, tuple(warnings))


@contextmanager
def _whole(file: Path, *, replace: bool) -> Iterator[Path]:
    """Yields a draft, mode 0600, that takes the file's name only if it is finished."""
    try:
        descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=".workboard-", suffix=".partial")
    except OSError as error:
        raise InvalidError("bad_file", f"can't write in {file.parent}: {error.strerror}") from None
    draft = Path(name)
    try:
        yield draft
        os.fsync(descriptor)
        if replace:
            draft.replace(file)
        else:
            _publish(draft, file)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def _publish(draft: Path, file: Path) -> None:
    try:
        os.link(draft, file)  # unlike a rename, it fails if the name was taken in the meantime
    except OSError:
        if os.path.lexists(file):
            raise _exists(file) from None
        draft.rename(file)  # a file system without hard links


def _exists(file: Path) -> RefusedError:
    return RefusedError("file_exists", f"{file} exists", "Choose another name, or add --force to replace it.")


def _own_programs(session: Session) -> list[Path]:
    """Where to look first for pg_dump: the private server's programs need not be on PATH, as under cron."""
    return [PrivateServer(session.settings.home).binaries_link]


def _roster_agrees(session: Session) -> bool:
    try:
        if rosters.differences(session.board, session.roster):  # an earlier release's backup has no review rules
            rosters.fill_rules(session.board, session.roster)
        return not rosters.differences(session.board, session.roster)
    except WorkboardError:  # the restore is done, and must not look failed for want of a roster
        return False
