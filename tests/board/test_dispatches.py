import pytest

from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import Clear, Send, SendOutcome, SendStep, Waiver
from workboard.core.errors import RefusedError


@pytest.fixture
def log(world):
    return DispatchLog(world.session().board)


def send(log, row, seat, outcome=SendOutcome.UNKNOWN):
    [dispatch] = log.open([(row, seat)], Waiver())
    for step in SendStep:
        log.step(dispatch, step, began=0, clear=None)
    log.close(dispatch, Send(seat, row, outcome))
    return dispatch


def logged(world):
    return [
        tuple(line.values())
        for line in world.sql("select seat, outcome, taken_by from workboard.dispatches order by id")
    ]


def test_of_two_dispatchers_past_the_gates_only_one_gets_the_row(world, log):
    row = world.add()
    log.open([(row, "a")], Waiver())
    with pytest.raises(RefusedError, match="already on its way to a"):
        log.open([(row, "b")], Waiver())


FIRST_STEPS = pytest.mark.parametrize(("route", "step"), [("keys", SendStep.CLEARING), ("launch", SendStep.SUBMITTING)])


@FIRST_STEPS
def test_a_seat_that_was_sent_a_row_after_the_gates_ran_is_not_cleared(world, log, route, step):
    [late] = log.open([(world.add(), "a")], Waiver())
    send(log, world.add(), "a")
    with pytest.raises(RefusedError) as refusal:
        log.step(late, step, began=0, clear=None, route=route)
    assert refusal.value.code == "seat-free"


@FIRST_STEPS
def test_a_seat_that_took_a_row_after_the_gates_ran_is_not_cleared(world, log, route, step):
    [late] = log.open([(world.add(), "a")], Waiver())
    world.ok("take", world.add(), seat="a")
    with pytest.raises(RefusedError, match="took a row just now"):
        log.step(late, step, began=0, clear=None, route=route)


def test_a_take_confirms_the_takers_send_however_late(world, log):
    row = world.add()
    send(log, row, "a")
    world.pass_time(3600)
    world.ok("take", row, seat="a")
    assert logged(world) == [("a", "started", "a")]
    assert world.sql("select seat from workboard.events where kind = 'dispatch_confirmed'") == [{"seat": "a"}]


def test_another_seats_take_confirms_nothing_and_frees_the_seat(world, log):
    row = world.add()
    send(log, row, "a")
    assert log.facts().seat("a").awaits == (row,)
    world.ok("take", row, seat="b")
    assert logged(world) == [("a", "unknown", "b")]
    assert log.facts().seat("a").awaits == ()


def test_a_send_is_on_its_way_for_ten_minutes_and_then_a_failed_attempt(world, log):
    row = world.add()
    send(log, row, "a")
    for seconds, seats, failures in ((540, ("a",), 0), (120, (), 1)):
        world.pass_time(seconds)
        facts = log.facts([row]).rows[row]
        assert (facts.on_its_way_to, facts.failed_attempts) == (seats, failures)


def test_an_expired_lease_is_a_failed_attempt_until_the_row_is_moved(world, log):
    row = world.add()
    world.ok("take", row, "--for", "1m", seat="a")
    world.pass_time(61)
    assert log.facts([row]).rows[row].failed_attempts == 1
    world.ok("move", row, "blocked", "--reason", "to look into")
    world.ok("move", row, "ready")
    assert log.facts([row]).rows[row].failed_attempts == 0


def test_a_cancelled_row_is_no_longer_on_its_way(world, log):
    row = world.add()
    send(log, row, "a")
    world.ok("move", row, "cancelled", "--reason", "not needed")
    assert log.facts().seat("a").awaits == ()


@pytest.mark.parametrize(
    ("reached", "outcome"), [(SendStep.PASTING, SendOutcome.STOPPED), (SendStep.SUBMITTING, SendOutcome.UNKNOWN)]
)
def test_a_lost_sender_is_stopped_only_if_it_never_got_to_enter_and_may_not_go_on(world, log, reached, outcome):
    row = world.add()
    [dispatch] = log.open([(row, "a")], Waiver())
    log.step(dispatch, reached, began=0, clear=None)
    assert log.close(dispatch, Send("a", row, SendOutcome.STOPPED, "host"), certain=False).outcome is outcome
    with pytest.raises(RefusedError, match="called off"):
        log.step(dispatch, SendStep.SUBMITTING, began=0, clear=None)


def test_capacity_counts_the_rows_on_their_way(world, log):
    world.repo(keys="max_units = 1")
    first, second = world.add(repo="api"), world.add(repo="api")
    assert log.facts([second]).rows[second].no_room is None
    send(log, first, "a")
    assert "max_units" in log.facts([second]).rows[second].no_room


def test_rows_sent_together_may_not_overlap(world, log):
    world.repo()
    rows = [world.add(repo="api", paths=(path,)) for path in ("src", "src/a.py", "docs")]
    assert [facts.no_room is None for _, facts in sorted(log.facts(rows).rows.items())] == [False, False, True]


def test_the_read_only_role_can_read_the_log(world, log):
    send(log, world.add(), "a")
    world.sql("set role workboard_reader")
    assert world.sql("select on_its_way from workboard.dispatches") == [{"on_its_way": True}]


def test_worktrees_from_before_a_seats_last_clear_are_not_read_again(world, log):
    def worked_in():
        lease = world.ok("take", world.add(repo="api"), "--for", "1m", seat="a")["lease"]
        world.pass_time(61)
        return lease["worktree"]

    def recent():
        return [each.path for each in log.facts().seat("a").worktrees]

    world.repo()
    first, second = worked_in(), worked_in()
    assert recent() == [second, first]
    row = world.add()
    [dispatch] = log.open([(row, "a")], Waiver())
    log.close(dispatch, Send("a", row, SendOutcome.STOPPED, "effort", clear=Clear.CONFIRMED))
    assert recent() == [second]
