"""Random histories of lease commands, against a model that is a dictionary."""

import time
from dataclasses import dataclass
from datetime import timedelta

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support.races import outcome
from workboard.board import leases, rows
from workboard.board.leases import Claimant
from workboard.core.errors import LeaseLostError, RefusedError, WorkboardError
from workboard.core.leases import Instance
from workboard.core.rows import Proof, State

HOUR = 3600
SEATS = st.sampled_from("abc")
INSTANCES = st.sampled_from([Instance("one"), Instance("two")])
PLACES = st.integers(0, 3)
AIM = st.booleans()
HOURS = st.integers(1, 3)


@dataclass
class Held:
    instance: Instance
    fence: int
    rows: set[int]
    until: int


@pytest.mark.slow
def test_the_lease_rules_hold_in_any_order(world):
    board = world.session().board

    class Leases(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            world.pass_time(24 * HOUR)  # ends the leases of the history before
            self.ids = [world.add(f"Row {time.monotonic_ns()}") for _ in range(4)]
            self.hour = 0
            self.held = {}
            self.done = set()
            self.fences = [0]

        @initialize(seat=SEATS, instance=INSTANCES, places=st.sets(PLACES, min_size=1, max_size=2), hours=HOURS)
        def start_with_a_holder(self, seat, instance, places, hours):
            self.take(seat, instance, places, hours)

        def granted(self, lease, until):
            assert lease.fence > self.fences[-1]
            self.fences.append(lease.fence)
            self.held[lease.seat] = Held(lease.instance, lease.fence, set(lease.rows), until)

        def owns(self, seat, instance, fence=None):
            held = self.held.get(seat)
            return held is not None and held.instance == instance and fence in (None, held.fence)

        def aimed(self, seat, instance, aim):
            """Left to chance, few commands would come from a holder."""
            if aim and self.held:
                seat = seat if seat in self.held else min(self.held)
                return seat, self.held[seat].instance
            return seat, instance

        def free(self, seat, ids):
            self.held[seat].rows -= set(ids)
            if not self.held[seat].rows:
                del self.held[seat]

        @rule(seat=SEATS, instance=INSTANCES, places=st.sets(PLACES, min_size=1, max_size=2), hours=HOURS)
        def take(self, seat, instance, places, hours):
            ids = {self.ids[place] for place in places}
            result = outcome(lambda: leases.take(board, Claimant(seat, instance, list(ids)), timedelta(hours=hours)))
            taken = self.done.union(*(held.rows for held in self.held.values()))
            if self.owns(seat, instance) and ids <= self.held[seat].rows:
                assert (result[0].fence, result[1]) == (self.held[seat].fence, False)
            elif seat in self.held or ids & taken:
                assert isinstance(result, RefusedError)
            else:
                self.granted(result[0], self.hour + hours)

        @rule(seat=SEATS, instance=INSTANCES, hours=HOURS, back=st.none() | st.integers(1, 3), aim=AIM)
        def extend(self, seat, instance, hours, back, aim):
            seat, instance = self.aimed(seat, instance, aim)
            fence = back and self.fences[-min(back, len(self.fences))]
            result = outcome(
                lambda: leases.extend(board, Claimant(seat, instance, fence=fence), timedelta(hours=hours))
            )
            if self.owns(seat, instance, fence):
                assert result.fence == self.held[seat].fence
                self.held[seat].until = self.hour + hours
            elif fence is not None and (seat not in self.held or self.held[seat].fence != fence):
                assert isinstance(result, LeaseLostError)
            else:
                assert isinstance(result, RefusedError | LeaseLostError)

        @rule(seat=SEATS, instance=INSTANCES, place=PLACES, to=st.sampled_from([State.READY, State.DONE]), aim=AIM)
        def release(self, seat, instance, place, to, aim):
            seat, instance = self.aimed(seat, instance, aim)
            row = min(self.held[seat].rows) if aim and self.held else self.ids[place]
            who = Claimant(seat, instance, [row])
            result = outcome(lambda: rows.release(board, who, to, {row: Proof(evidence="seen")}))
            if self.owns(seat, instance) and row in self.held[seat].rows:
                assert result.rows[0].state == to
                self.free(seat, [row])
                self.done |= {row} if to == State.DONE else set()
            else:
                assert isinstance(result, RefusedError | LeaseLostError)

        @rule(seat=SEATS)
        def force(self, seat):
            if held := self.held.get(seat):
                rows.release(
                    board, Claimant("operator", Instance("x"), fence=held.fence), None, {}, reason="y", force=True
                )
                self.free(seat, list(held.rows))

        @rule(seat=SEATS, instance=INSTANCES, dead=INSTANCES, aim=AIM)
        def resume(self, seat, instance, dead, aim):
            seat, dead = self.aimed(seat, dead, aim)
            result = outcome(lambda: leases.resume(board, Claimant(seat, instance), dead))
            if self.owns(seat, instance):
                assert result[0].fence == self.held[seat].fence
            elif self.owns(seat, dead):
                assert set(result[0].rows) == self.held[seat].rows
                self.granted(result[0], self.hour + round(result[0].term.total_seconds() / HOUR))
            else:
                assert isinstance(result, WorkboardError)

        @rule()
        def an_hour_passes(self):
            world.pass_time(HOUR)
            self.hour += 1
            self.held = {seat: held for seat, held in self.held.items() if held.until > self.hour}

        @invariant()
        def the_board_agrees(self):
            shown = world.sql("select id, holder, fence, state from workboard.board where id = any(%s)", self.ids)
            expected = {row: (seat, held.fence) for seat, held in self.held.items() for row in held.rows}
            assert {row["id"]: (row["holder"], row["fence"]) for row in shown if row["holder"]} == expected
            assert {row["id"] for row in shown if row["state"] == "done"} == self.done

    seeded = settings(max_examples=40, stateful_step_count=40, derandomize=True, deadline=None, database=None)
    run_state_machine_as_test(Leases, settings=seeded)
    log = world.sql("select count(*), max(seq), count(distinct kind) as kinds from workboard.events")[0]
    assert log["count"] == log["max"]
    assert log["kinds"] >= 9  # every way for a lease to start and end was reached
