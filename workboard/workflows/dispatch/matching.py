"""A maximum matching of rows to seats, in which the seats of one account share its room."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from workboard.core.budget import Account
from workboard.core.roster.model import Seat

Moves = tuple[tuple[int, Seat], ...]


class Matching:
    """Grows by one row at a time. A row that has a seat may be moved to another, and never loses out to a later one."""

    def __init__(self, room: Mapping[Account, int]) -> None:
        """`room` is how many seats each account may start. One that is left out has no limit."""
        self.seats: dict[int, Seat] = {}
        self.exhausted: set[Seat] = set()  # no later row can get one of these, however the others move
        self._room = room
        self._options: dict[int, Sequence[Seat]] = {}

    def add(self, row: int, options: Sequence[Seat]) -> bool:
        """Give the row the first free seat of `options`, or else free one by the fewest moves. False if none can be."""
        self._options[row] = options
        holders = {seat: holder for holder, seat in self.seats.items()}
        tried: set[Seat] = set()
        queue: deque[tuple[int, Moves]] = deque([(row, ())])
        while queue:
            mover, moves = queue.popleft()
            for seat in self._options[mover]:
                if seat in tried:
                    continue
                in_the_way = [seat] if seat in holders else self._using_up(Account.of(seat))
                if in_the_way is None:
                    self.seats.update((*moves, (mover, seat)))
                    return True
                queue.extend((holders[other], (*moves, (mover, seat))) for other in in_the_way if other not in tried)
                tried.update((seat, *in_the_way))
        self.exhausted |= tried
        return False

    def spare(self, seats: Sequence[Seat]) -> Iterator[Seat]:
        """Yield those of `seats` that have no row, and whose account has room for one."""
        taken = set(self.seats.values())
        return (seat for seat in seats if seat not in taken and self._using_up(Account.of(seat)) is None)

    def _using_up(self, account: Account) -> list[Seat] | None:
        """List the seats that have taken all of an account's room. None if it has some left."""
        starting = [seat for seat in self.seats.values() if Account.of(seat) == account]
        return starting if account in self._room and len(starting) >= self._room[account] else None
