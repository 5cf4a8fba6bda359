"""Which lease each moment of a conversation belongs to.

A turn belongs to the lease that is held in it, from its prompt to its last word, so it includes the take and what
follows the release. A turn with several leases is divided at each take. A turn with none belongs to no row.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import accumulate

from workboard.workflows.usage.marks import COST, RESUME, START, TURN_END, Mark

_TAKE_LAG = 10  # seconds from a command's line in a transcript to the lease that it takes


@dataclass(frozen=True)
class LeaseSpan:
    """A lease's time on this machine's clock, which is also the transcripts'."""

    fence: int
    granted_at: datetime  # by the board's clock
    start: float
    end: float | None = None

    def overlaps(self, start: float, end: float) -> bool:
        return self.start <= end and (self.end is None or self.end >= start)


class Timeline:
    """A conversation's turns and leases. It was last written to at `written_at`."""

    def __init__(self, marks: Sequence[Mark], leases: Sequence[LeaseSpan], written_at: float) -> None:
        self._marks = [mark for mark in marks if mark.kind != COST]
        self._times = [mark.at for mark in self._marks]
        # A file that was rewritten may have been longer at an earlier mark.
        self._sizes = list(accumulate((mark.size for mark in reversed(self._marks)), min))[::-1]
        if self._marks and self._marks[0].kind == START:  # a conversation that starts afresh owns all of its file
            self._sizes[0] = 0
        self._leases = sorted(leases, key=lambda lease: lease.start)
        self._end = max([written_at, *self._times]) + _TAKE_LAG
        self._leases_by_turn = cache(self._leases_in_turn)
        self._resumed = bool(self._marks) and self._marks[0].kind == RESUME

    def time_at(self, offset: int, stamped: float) -> float:
        """Date a line of the transcript: by its own stamp, but within the turn in which it was written."""
        if self._resumed and stamped < self._times[0]:  # copied from the conversation that this one goes on from
            return stamped
        turn = bisect_right(self._sizes, offset)
        earliest = self._times[turn - 1] if turn else -math.inf
        latest = self._times[turn] - 1e-6 if turn < len(self._times) else math.inf
        return min(max(stamped, earliest), latest)

    def owner(self, at: float) -> LeaseSpan | None:
        leases = self._leases_by_turn(bisect_right(self._times, at))
        if held := [lease for lease in leases if lease.overlaps(at, at)]:
            return held[-1]
        return next((lease for lease in reversed(leases) if lease.start <= at), leases[0] if leases else None)

    def _leases_in_turn(self, turn: int) -> list[LeaseSpan]:
        began = self._marks[turn - 1] if turn else None
        ended = self._marks[turn] if turn < len(self._marks) else None
        is_whole = ended is not None and ended.kind == TURN_END
        if began is None:  # with no sign of its start, it is the turn of the last lease
            return [lease for lease in self._leases if ended and is_whole and lease.start <= ended.at][-1:]
        if began.kind != TURN_END:
            return [lease for lease in self._leases if lease.overlaps(began.at, ended.at if ended else self._end)]
        # What is written after the end of a turn is its own: a late line, or a subagent in the background.
        last = ended.at if ended and is_whole else began.at
        if leases := [lease for lease in self._leases if lease.overlaps(began.at, last)]:
            return leases
        prompted = next((mark.at for mark in reversed(self._marks[:turn]) if mark.kind != TURN_END), -math.inf)
        return [lease for lease in self._leases if lease.overlaps(prompted, began.at)][-1:]
