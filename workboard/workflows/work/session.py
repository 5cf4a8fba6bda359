"""What every workflow starts from. Each part is loaded when first asked for, so a command pays for what it uses."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Self

from workboard.core.errors import InvalidError
from workboard.core.leases import Instance
from workboard.core.settings import Settings

if TYPE_CHECKING:
    from workboard.board.connection import Board
    from workboard.core.roster.model import Roster, Seat


class Session:
    """The settings, roster, board and acting seat of one caller.

    `acting` overrides the seat in the settings. With neither, a person at a terminal is the roster's only human.
    One that is `polling` restarts the private server after a crash, but not after `db stop`.
    """

    def __init__(self, settings: Settings, acting: str | None = None, *, interactive: bool = False) -> None:
        self.settings = settings
        self._acting = acting
        self._interactive = interactive
        self.polling = False
        self.roster_fault: InvalidError | None = None

    @cached_property
    def roster(self) -> "Roster":
        """The roster's file; or while that is broken, the last good one that an autopilot here has kept."""
        from workboard.core.roster.load import last_good_roster, load_roster

        try:
            return load_roster(self.settings.roster_path)
        except InvalidError as fault:
            if (kept := last_good_roster(self.settings)) is None:
                raise
            self.roster_fault = fault
            return kept

    @cached_property
    def board(self) -> "Board":
        from workboard.board.connection import Board
        from workboard.board.location import board_url

        return Board(board_url(self.settings), revive=self._revive)

    @cached_property
    def seat(self) -> "Seat":
        name = self.actor
        if name is None:
            raise InvalidError("no_seat", "this needs an acting seat", "Add --as NAME, or set WORKBOARD_SEAT.")
        return self.roster.seat(name)

    @cached_property
    def actor(self) -> str | None:
        """The acting seat's name, for the operator's commands, which also run without one."""
        if self._acting is not None:
            return self.roster.seat(self._acting).name
        if self.settings.seat:
            return self._seat_from_environment(self.settings.seat)
        humans = [seat.name for seat in self.roster.seats.values() if seat.is_human] if self._interactive else []
        return humans[0] if len(humans) == 1 else None

    @cached_property
    def instance(self) -> Instance:
        from workboard.workflows.work.identity import current_instance

        return current_instance(self.settings.instance, self.roster.agent_programs())

    def close(self) -> None:
        if "board" in self.__dict__:
            self.board.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _seat_from_environment(self, name: str) -> str:
        from workboard.workflows.work import identity

        seat = self.roster.seat(name)
        suspect = not seat.is_human and os.environ.get("WORKBOARD_SEAT") == name
        if suspect and identity.is_inherited_seat(name, self.settings.instance):
            message = f"WORKBOARD_SEAT={name} comes from the tmux server, which gives it to every pane"
            raise InvalidError("inherited_seat", message, "Say who you are: --as NAME")
        return seat.name

    def _revive(self) -> bool:
        from workboard.board.server import revive

        return revive(self.settings, unless_stopped=self.polling)
