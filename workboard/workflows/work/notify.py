"""Running the user's notify command: for a watcher's event, and once for each thing that needs the operator."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from workboard.board.dashboards import Need, NeedKind
from workboard.core import process, state
from workboard.core.answers import plain
from workboard.core.errors import UnavailableError
from workboard.core.files import LockBusyError, locked, write_whole
from workboard.core.roster.model import Roster
from workboard.core.text import inert, one_line

TIMEOUT = 60


def run(command: str, line: str, data: object, *, variables: Mapping[str, str] = {}, cwd: Path | None = None) -> None:
    """Run the command with `line` in WORKBOARD_LINE and `data` as JSON on its input. Raises UnavailableError.

    Titles and comments are anyone's text, so they never go into the shell's text.
    """
    variables, stdin = {**variables, "WORKBOARD_LINE": line}, json.dumps(plain(data)) + "\n"
    try:
        done = process.shell(command, timeout=TIMEOUT, cwd=cwd, variables=variables, stdin=stdin)
    except UnavailableError as error:
        if error.code != "timeout":
            raise
        raise UnavailableError("notify_failed", f"it did not finish in {TIMEOUT}s") from None
    if not done.ok:
        raise UnavailableError("notify_failed", done.complaint)


def tell_needs(home: Path, roster: Roster, needs: Iterable[Need], unread_seats: Iterable[str]) -> None:
    """Run the roster's command for the needs that are new. A prompt in one of `unread_seats` may still be showing.

    What has been told is kept in the state folder, so that two screens, or one that restarts, tell it once.
    """
    if not roster.notify.command:
        return
    record = state.notified(home)
    with suppress(LockBusyError), locked(record.with_suffix(".lock"), wait=0):  # busy: another screen is telling it
        told = set(record.read_text(errors="replace").splitlines()) if record.exists() else set()
        current = {_key(need): need for need in needs}
        if new := [need for key, need in current.items() if key not in told]:
            line = f"{new[0].kind.upper()} {new[0].subject}: {inert(one_line(new[0].title))}"
            more = f" (and {len(new) - 1} more)" if new[1:] else ""
            run(roster.notify.command, line + more, {"needs": new}, cwd=roster.path.parent)
        still_told = current.keys() | told & {_key(Need(NeedKind.PROMPT, "", seat=seat)) for seat in unread_seats}
        if still_told != told:
            write_whole(record, "".join(f"{key}\n" for key in sorted(still_told)))


def _key(need: Need) -> str:
    return f"{need.kind} {need.subject}"
