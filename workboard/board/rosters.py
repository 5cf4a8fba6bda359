"""Typed calls for the board's copy of the roster."""

from typing import NamedTuple

from workboard.board.connection import Board
from workboard.core.reviews import ReviewRules
from workboard.core.roster.model import Roster


class Synced(NamedTuple):
    """What a sync changed. `added` and `removed` are seats; `loosened` are rules that now ask for less."""

    changed: bool
    added: tuple[str, ...]
    removed: tuple[str, ...]
    loosened: tuple[str, ...] = ()


def sync_roster(board: Board, roster: Roster, *, may_loosen: bool = True) -> Synced:
    return board.call_as(Synced, "sync_roster", None, _copy(roster) | {"may_loosen": may_loosen})


def fill_rules(board: Board, roster: Roster) -> None:
    """Give the roster's rules and families to a board that an earlier release synced. Those it has stay."""
    board.call("fill_rules", None, _copy(roster))


def differences(board: Board, roster: Roster) -> list[str]:
    """What the roster says differently from the board."""
    answer = board.read("roster_digest", None, _copy(roster))
    return ["seats or repositories"] * (answer["digest"] != roster.digest) + list(answer["differences"])


def _copy(roster: Roster) -> dict[str, object]:
    families = {vendor: roster.vendor(vendor).family for vendor in {seat.vendor for seat in roster.seats.values()}}
    return {
        **roster.synced(),
        "digest": roster.digest,
        "rules": {name: ReviewRules.of(roster, repo) for name, repo in roster.repos.items()},
        "families": {name: families[seat.vendor] for name, seat in roster.seats.items()},
        "autopilot": {
            "settings": {key: getattr(roster.autopilot, key).total_seconds() for key in ("interval", "nudge_after")},
            "max_attempts": roster.dispatch.max_attempts,
            "repos": {
                r.name: {"auto_merge": r.auto_merge, "auto_deploy": r.auto_deploy} for r in roster.repos.values()
            },
            "seats": {s.name: {"dispatch": s.dispatch, "headless": bool(s.run)} for s in roster.seats.values()},
        },
    }
