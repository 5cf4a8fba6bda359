"""Typed calls for the board's copy of the roster."""

from typing import NamedTuple

from workboard.board.connection import Board
from workboard.core.roster.model import Roster


class Synced(NamedTuple):
    changed: bool
    added: tuple[str, ...]
    removed: tuple[str, ...]


def sync_roster(board: Board, roster: Roster) -> Synced:
    answer = board.call("sync_roster", None, {**roster.synced(), "digest": roster.digest})
    return Synced(answer["changed"], tuple(answer["added"]), tuple(answer["removed"]))


def in_sync(board: Board, roster: Roster) -> bool:
    return bool(board.read("roster_digest", None, {})["digest"] == roster.digest)
