"""Boards with something on them for the operator to see."""

from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import Send, SendStep, Waiver

HEAD = "a" * 40


def put_in_review(world, row):
    """Without the push that `release` would ask for."""
    proof = f'{{"head_commit": "{HEAD}"}}'
    world.sql("set search_path = workboard_private")
    world.sql("select change_state('a', known_row(%s), 'in_review', %s)", row, proof)
    world.sql("reset search_path")
    return row


def ask_for_review(world, row, *, human):
    review = {"title": f"Review row {row}", "title_key": f"review {row}", "body": ""}
    args = {"id": row, "commit": HEAD, "count": 1, "human": human, "row": review}
    return world.session().board.call("request_reviews", "a", args)["rows"][0]


def finish_row(world, title=None, *, seconds=60):
    row = world.add(title, kind="research")
    world.ok("take", row, seat="a")
    world.pass_time(seconds)
    world.ok("release", "--to", "done", "--evidence", "See the notes.", seat="a")
    return row


def log_send(world, seat, outcome, gate=None):
    log, row = DispatchLog(world.session().board), world.add()
    [dispatch] = log.open([(row, seat)], Waiver())
    if gate is None:
        log.step(dispatch, SendStep.SUBMITTING, began=0, clear=None)
    log.close(dispatch, Send(seat, row, outcome, gate))


def log_refusal(world, gate):
    world.session().board.call("refuse_dispatch", None, {"gate": gate, "detail": "no"})
