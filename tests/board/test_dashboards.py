import re
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.screens import HEAD, ask_for_review, finish_row, log_refusal, log_send, put_in_review
from workboard.board import dashboards, watches
from workboard.board.dispatches import DispatchLog
from workboard.board.probes import add_probe
from workboard.core.dispatches import SendOutcome
from workboard.core.rows import Draft
from workboard.workflows.work.progress import DEFAULT_STALL

STALL = DEFAULT_STALL.total_seconds()


def lines(world, query):
    """As the read-only role, which is how a dashboard reads them."""
    world.sql("set role workboard_reader")
    found = [tuple(map(minutes, line.values())) for line in world.sql(query)]
    world.sql("reset role")
    return found


def minutes(value):
    return value // timedelta(minutes=5) * 5 if isinstance(value, timedelta) else value


def test_row_counts_follow_the_rows(world):
    world.configure('[repos.api]\npath = "api"')
    world.add(repo="api"), world.add(repo="api"), finish_row(world)
    counts = lines(world, "select repo, state, rows from workboard.row_counts order by repo")
    assert counts == [("api", "ready", 2), (None, "done", 1)]


def test_cycle_time_runs_from_the_first_take_and_lead_time_from_the_add(world):
    row = world.add(kind="research")
    world.pass_time(600)
    world.ok("take", row, "--for", "10m", seat="b")
    world.pass_time(1200)
    world.ok("take", row, seat="a")
    world.ok("release", "--to", "done", "--evidence", "See the notes.", seat="a")
    assert lines(world, "select cycle_time, lead_time, takes from workboard.cycle_times") == [(20, 30, 2)]
    assert lines(world, "select done, median_cycle_time from workboard.throughput") == [(1, 20)]


def test_a_review_waits_until_its_first_verdict(world):
    row = put_in_review(world, world.add())
    waits = "select outcome, waited from workboard.review_waits"
    world.pass_time(600)
    assert lines(world, waits) == [(None, 10)]
    world.session().board.call("review", "b", {"id": row, "commit": HEAD, "decision": "approve"})
    world.pass_time(3000)
    assert lines(world, waits) == [("approve", 10)]


def test_a_lease_shows_as_expired_before_any_writer_has_closed_it(world):
    world.ok("take", world.add(), "--for", "10m", seat="a")
    world.ok("extend", "--for", "10m", seat="a")
    history = "select vendor, outcome, extensions, ended_at is null from workboard.lease_history"
    assert lines(world, history) == [("scripted", "live", 1, True)]
    world.pass_time(601)
    assert lines(world, history) == [("scripted", "expired", 1, False)]


def test_refusals_count_by_gate_and_sends_by_vendor(world):
    log_refusal(world, "budget"), log_refusal(world, "budget")
    log_send(world, "a", SendOutcome.STARTED), log_send(world, "b", SendOutcome.UNKNOWN)
    log_send(world, "c", SendOutcome.STOPPED, "screen")
    board = world.session().board
    probe = add_probe(board, None, Draft("Check"), "a")  # what `doctor --live` meets is no part of the work
    DispatchLog(board).refuse("budget", "no", row=probe.id, seat="a")
    gates = lines(
        world, "select gate, sum(refused) r, sum(stopped) s from workboard.gate_refusals group by 1 order by 1"
    )
    assert gates == [("budget", 2, 0), ("screen", 0, 1)]
    sends = "select vendor, sum(sends) a, sum(started) b, sum(unknown) c, sum(stopped) d from workboard.send_outcomes"
    assert lines(world, f"{sends} group by 1") == [("scripted", 3, 1, 1, 1)]
    assert list(dashboards.trends(board, 2).gates) == gates


def test_the_pages_chart_counts_what_the_throughput_view_does(world):
    finish_row(world), finish_row(world, seconds=0)
    world.pass_time(2 * 86400)
    finish_row(world)
    days = dashboards.trends(world.session().board, 7).days
    assert len(days) == 7
    assert [day for day in days if day.done] == lines(world, "select day, done from workboard.throughput order by day")


def test_the_stalls_are_the_rows_that_a_watcher_has_in_flight_and_talk_does_not_save_them(world):
    held, expired, returned, untaken, in_review = rows = [world.add() for _ in range(5)]
    world.ok("take", held, seat="a")
    world.ok("take", expired, "--for", "1m", seat="b")
    world.ok("take", returned, seat="c")
    world.ok("release", "--to", "ready", seat="c")
    put_in_review(world, in_review)
    stalls = "select row_id, holder from workboard.stalls order by 1"

    world.pass_time(STALL - 300)
    assert lines(world, stalls) == []
    world.ok("note", held, "Nearly there.", seat="a"), world.ok("extend", seat="a")
    world.pass_time(300)
    assert lines(world, stalls) == [(held, "a"), (expired, None), (in_review, None)]
    board = world.session().board
    assert [row for row in rows if not watches.row(board, row).in_flight] == [returned, untaken]

    world.ok("take", expired, seat="c")
    assert lines(world, stalls) == [(held, "a"), (in_review, None)]


def test_the_operators_queue_has_only_what_a_person_must_do_and_each_once(world):
    question = world.ok("ask", "Which currency do refunds use?", seat="a")["row"]["id"]
    root = world.add(kind="root")
    for_person, for_agent = put_in_review(world, world.add()), put_in_review(world, world.add())
    review = ask_for_review(world, for_person, human=True)
    ask_for_review(world, for_agent, human=False)
    world.pass_time(STALL)
    queue = "select need, row_id from workboard.operator_queue order by 1"
    assert lines(world, queue) == [
        ("human_review", review),
        ("question", question),
        ("root", root),
        ("stall", for_agent),
    ]
    world.ok("answer", question, "The order's own.")
    assert ("question", question) not in lines(world, queue)


@pytest.mark.parametrize("described", ["obj_description(c.oid)", "col_description(c.oid, a.attnum)"])
def test_every_view_and_column_says_what_it_is(world, described):
    columns = "pg_class c join pg_attribute a on a.attrelid = c.oid where relnamespace = 'workboard'::regnamespace"
    assert world.sql(f"select relname, attname from {columns} and {described} is null") == []


def test_the_handbook_names_every_view_and_its_queries_each_find_something(world):
    page = (Path(__file__).parents[2] / "handbook/sql.md").read_text()
    views = world.sql("select viewname from pg_views where schemaname = 'workboard'")
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == {view["viewname"] for view in views}

    finish_row(world), world.add(kind="root"), put_in_review(world, world.add())
    log_send(world, "b", SendOutcome.STOPPED, "screen"), world.ok("take", world.add(), seat="a")
    world.add_seats("metered", keys='vendor = "claude"')
    assert world.workboard("budget", "set", "claude", 50).code == 0
    queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert queries
    assert [query for query in queries if not lines(world, query)] == []
