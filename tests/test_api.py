import pytest

from tests.support.world import BRIEF
from workboard.api import Draft, Filter, Kind, LeaseLostError, RefusedError, State, Workboard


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
