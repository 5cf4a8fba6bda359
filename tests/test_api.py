import pytest

from tests.support.world import BRIEF
from workboard.api import Draft, Filter, InvalidError, Kind, LeaseLostError, RefusedError, State, Workboard


def test_the_api_carries_a_row_to_done_under_the_same_rules(world):
    with Workboard("a") as first, Workboard("b") as second:
        row = first.add(Draft("Accept empty files", BRIEF, Kind.RESEARCH))
        first.edit(row.id, lambda draft: draft._replace(priority=0))
        first.move(row.id, State.READY)
        first.note(row.id, "Mind the BOM.")
        assert [found.priority for found in second.ls(Filter(free=True)).rows] == [0]

        lease = first.extend(first.take())
        assert [resumed.fence for resumed in first.resume()] == [lease.fence]
        with pytest.raises(RefusedError, match="held by a"):
            second.take(row.id)
        first.release(lease, State.DONE, evidence="Seen.")
        with pytest.raises(LeaseLostError):
            first.extend(lease)
        assert second.show(row.id).state is State.DONE


def test_a_kind_or_state_may_be_a_string_and_a_wrong_one_is_bad_usage(world):
    with Workboard("a") as board:
        row = board.add(Draft("Accept empty files", BRIEF, "research"))
        assert board.move(row.id, "ready").state is State.READY
        lease = board.take(row.id)
        for call in (
            lambda: board.add(Draft("Reject long lines", BRIEF, "bug")),
            lambda: board.edit(row.id, lambda draft: draft._replace(kind="bug")),
            lambda: board.ls(Filter(kind="bug")),
            lambda: board.ls(Filter(states=["open"])),
            lambda: board.move(row.id, "open"),
            lambda: board.release(lease, "open"),
        ):
            with pytest.raises(InvalidError, match=r"is not a (kind|state)"):
                call()
