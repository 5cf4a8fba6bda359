"""Following the roster's file: an edit is checked, synced and put in force, and a bad one is a need."""

import time
from collections.abc import Iterator

from workboard.board import rosters
from workboard.board.autopilot import Alert
from workboard.board.connection import Board
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.roster.load import keep_roster, last_good_roster, parse_roster
from workboard.core.roster.model import Roster
from workboard.core.roster.source import read_text
from workboard.core.settings import Settings
from workboard.core.text import storable
from workboard.workflows.autopilot.actions import WOULD, Action, ActionKind

_SAVE_TAKES = 0.1  # seconds in which an editor may have emptied the file and not yet filled it
_KIND = "roster"


class RosterKeeper:
    """Holds the `roster` in force, and the `alert` if that is not the file's. Raises if there is no good one at all."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._synced = False
        self._text: str | None = None
        self._file: Roster | InvalidError
        self.alert: Alert | None = None
        self._read_file()
        self._kept = last_good_roster(settings)
        if isinstance(self._file, Roster):
            self.roster = self._file
        elif self._kept:
            self.roster = self._kept
        else:
            raise self._file

    def take_over(self) -> None:
        """Start from the last good roster, which another autopilot may have kept meanwhile, and sync anew."""
        self._kept = last_good_roster(self._settings)
        self.roster, self._synced = self._kept or self.roster, False

    def follow(self, board: Board, *, polled: bool, dry_run: bool = False) -> Iterator[Action]:
        """Put the file in force if it has changed, and yield that action. At a poll, compare with the board too."""
        if not (self._read_file() or polled or self.alert or not self._synced):
            return
        file = self._file
        if isinstance(file, InvalidError):
            self._refuse(f"the roster is broken, and the last good one stays in force: {file.message}", "check")
        elif dry_run:
            if not self._synced and (differences := rosters.differences(board, file)):
                yield Action(ActionKind.SYNC_ROSTER, outcome=WOULD, reason=f"it differs in {', '.join(differences)}")
            self.roster, self._synced = file, True
        elif not self._synced or file.text != self.roster.text:
            yield from self._adopt(board, file)
        elif (differences := rosters.differences(board, file)) and not self._read_file():
            # Syncing back would undo what a person has just done from another machine.
            self._refuse(f"another roster was synced, which differs in {', '.join(differences)}", "sync")
        else:
            self.alert = None

    def _adopt(self, board: Board, file: Roster) -> Iterator[Action]:
        changed = bool(rosters.differences(board, file))
        try:
            if changed:  # any agent can edit the file, so only a person's own `roster sync` lowers the bar for a merge
                rosters.sync_roster(board, file, may_loosen=False)
        except RefusedError as refusal:
            self._refuse(f"the roster is not in force, since {refusal.message}", "sync")
            return
        edited = self._kept is not None and self._kept.text != file.text
        keep_roster(self._settings.home, file)
        self.roster, self._kept, self._synced, self.alert = file, file, True, None
        if changed or edited:
            yield Action(ActionKind.SYNC_ROSTER, outcome="synced", reason=f"{file.path} has changed")

    def _refuse(self, message: str, command: str) -> None:
        self.alert = Alert(f"{_KIND} {command}", _KIND, storable(message), f"workboard roster {command}")

    def _read_file(self) -> bool:
        """Read the file, and say whether it has changed."""
        text = self._current_text()
        if text == self._text:
            return False
        if self._text is not None:
            time.sleep(_SAVE_TAKES)
            text = self._current_text()
        self._text, path = text, self._settings.roster_path
        try:
            self._file = _checked(parse_roster(text or read_text(path), path))
        except InvalidError as fault:
            self._file = fault
        return True

    def _current_text(self) -> str:
        """Give the file's text, or nothing if it can't be read."""
        try:
            return read_text(self._settings.roster_path)
        except InvalidError:
            return ""


def _checked(roster: Roster) -> Roster:
    for name in roster.vendors:
        roster.vendor(name)
    if not roster.seats:
        raise InvalidError("bad_roster", f"the roster {roster.path} has no seats")
    return roster
