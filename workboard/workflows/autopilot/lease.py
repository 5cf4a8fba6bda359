"""The lease that makes one autopilot the active one. The board fences every write of one that has lost it."""

import os
import uuid
from datetime import timedelta

from workboard.adapters.host import processes
from workboard.board import autopilot as board_autopilot
from workboard.board.autopilot import ActiveAutopilot
from workboard.board.connection import Board
from workboard.core.errors import RefusedError

_SHORTEST = timedelta(seconds=10)  # a loaded machine must not lose it
_LONGEST = timedelta(seconds=30)  # the needs of a fleet with no autopilot must not stay hidden for long


class AutopilotLease:
    """`holder` is this process's token while it has the lease. Otherwise `rival` is who had it at the last look."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._renew_at = 0.0
        self.holder: str | None = None
        self.rival: ActiveAutopilot | None = None

    @property
    def renewal_in(self) -> float:
        return self._renew_at - processes.uptime()

    def keep(self, interval: timedelta) -> None:
        """Renew the lease if that is due, or take it if nobody has it."""
        term = min(max(3 * interval, _SHORTEST), _LONGEST)
        if self.holder and self.renewal_in > 0:
            return
        asked_at = processes.uptime()
        # One that has run out, as during an outage, is still ours unless somebody has taken it.
        if not (self.holder and board_autopilot.renew(self._board, self.holder, term)):
            self.holder = None
            self._take(term)
        self._renew_at = asked_at + term.total_seconds() / 3

    def give_up(self) -> None:
        if self.holder:
            board_autopilot.stop(self._board, self.holder)
            self.holder = None

    def _take(self, term: timedelta) -> None:
        self.rival = board_autopilot.records(self._board).active
        dead = self.rival.process if self.rival and processes.is_dead(self.rival.process) else None
        if self.rival and not dead:
            return
        holder, process = str(uuid.uuid4()), processes.reference(os.getpid())
        try:
            board_autopilot.start(self._board, holder, processes.machine_name(), process, term, dead=dead)
        except RefusedError:  # another standby was quicker
            self.rival = board_autopilot.records(self._board).active
        else:
            self.holder, self.rival = holder, None
