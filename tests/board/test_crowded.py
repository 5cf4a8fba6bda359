"""A board whose rows are in each other's way: the right rows are free, and no command's work grows with the crowd."""

import random
from collections import Counter
from functools import partial

import pytest

from benchmarks import boards
from tests.support.plans import explaining, nodes, rows_read
from workboard.board import leases, rows, waits
from workboard.board.leases import Claimant
from workboard.core.leases import DEFAULT_TERM, Instance
from workboard.workflows.autopilot.decide import REASONS
from workboard.workflows.work import rows as row_workflows

ROWS, IN_REVIEW, OVERLAPPED, CHAINED = 2_000, 20, 200, 600
CHAIN_END, FIRST_FREE = 640, 1244


def crowd(world):
    world.configure('[repos.api]\npath = "api"', seats={"seat-0": 'vendor = "scripted"'})
    boards.crowd(world.url, ROWS, seats=1, short_briefs=True)


def test_writes_do_no_work_for_the_rows_that_wait(world):
    crowd(world)
    waiter = world.add(after=tuple(range(CHAIN_END - 200, CHAIN_END)))
    session = world.session("a")
    plans = explaining(session.board)

    def cost(write):
        plans.clear()
        result, read = write(), Counter(statements=len(plans))
        for node in (node for plan in plans for node in nodes(plan["Plan"])):
            read[node.get("Relation Name")] += rows_read(node)
        return result, read

    taken, read = cost(lambda: leases.take(session.board, Claimant("seat-0", Instance("one")), DEFAULT_TERM))
    assert taken.lease.rows == (FIRST_FREE,)
    assert read["statements"] < OVERLAPPED / 2
    assert (read["dependencies"], read["rows"] < OVERLAPPED + 50) == (0, True)
    assert read["path_folders"] < OVERLAPPED + 4 * IN_REVIEW

    def wait_for(after):
        return cost(lambda: row_workflows.edit(session, waiter, lambda draft: draft._replace(after=after)))[1]

    assert wait_for(tuple(range(CHAIN_END - 199, CHAIN_END)))["dependencies"] < 15 * 200
    wait_for(())
    assert wait_for((CHAIN_END,))["dependencies"] < 15
    assert world.fails(1, "edit", 241, "--after", waiter)["code"] == "cycle"


def test_reads_are_bounded_and_count_what_they_leave_out(world):
    crowd(world)
    board = world.session().board
    question = world.add(kind="question")
    world.ok("edit", CHAIN_END, "--after", question)
    world.ok("edit", ROWS, "--not-before", "1h")
    world.ok("take", ROWS - 1, "--no-worktree", seat="a")

    everything, places = waits.waits(board), Counter()
    firsts = [wait for wait in everything if places.update([wait.reason]) or places[wait.reason] <= 3]
    plans = explaining(board)
    assert waits.waits(board, most=3) == firsts
    assert (places["reservation"], places["dependency"], places["answer"]) == (OVERLAPPED, CHAINED - 1, 1)
    judged = [node for plan in plans if "own_waits" in plan["Query Text"] for node in nodes(plan["Plan"])]
    assert 0 < max(node["Actual Loops"] for node in judged) < 5 * IN_REVIEW

    free = world.ok("ls", "--free", "--kind", "feature")
    assert (len(free["rows"]), free["rows"][0]["id"], free["total"]) == (50, FIRST_FREE, 758)

    found = world.ok("campaign", 1, "--limit", 40)
    assert (sum(found["counts"].values()), found["whole"]) == (ROWS, False)
    assert found["totals"] == {"in_flight": IN_REVIEW + 1, "blocked": CHAINED}
    assert (len(found["in_flight"]), found["in_flight"].count(ROWS - 1), len(found["blocked"])) == (10, 1, 10)
    assert len(found["rows"]) <= 40 + 10 + 50  # with reviews and finished rows
    assert "--limit 0 shows all" in world.task("campaign").out
    lacking = world.fails(1, "campaign", "--check", "--limit", 5)
    assert (len(lacking["without_next_step"]), lacking["total"]) == (5, 20 + IN_REVIEW + 200 + 1)


# Each sets one change apart from the rest. Rows 21 to 40 are in review, and 2001 is the review of the first.
TROUBLES = """
set search_path = workboard_private;
create function pg_temp.change(member bigint) returns bigint return (change_of(member)).id;
create function pg_temp.review(member bigint) returns bigint
return (select review_id from review_requests where row_id = member);
update repos set rules = rules || '{"human_labels": ["risky"], "human_paths": ["db/**"], "other_vendor": true}';
update changes set read_error = 'no answer' where id = pg_temp.change(22);
update changes set reading = jsonb_build_object('head', head, 'obstacles', array[obstacle('draft', 'a draft')])
where id = pg_temp.change(23);
update changes set reading = jsonb_build_object('head', head, 'as_of', 0, 'posted', array[jsonb_build_object(
  'reviewer', 'operator', 'decision', 'approve', 'commit', head, 'comment_id', 1)]) where id = pg_temp.change(24);
update rows set labels = '{risky}' where id = 25;
update changes set human_paths = '{"db/**": "db/x.sql"}' where id = pg_temp.change(26);
update changes set waived = '{needs_approval, needs_other_vendor}', waived_head = head where id = pg_temp.change(27);
update rows set state = 'cancelled', reason = 'No' where id = pg_temp.review(28);
update rows set state = 'blocked', reason = 'No' where id in (pg_temp.review(29), 1990);
insert into dependencies values (31, 1990), (pg_temp.review(32), 1990);
insert into merges (change_id, head, started_at, expires_at) values (pg_temp.change(33), 'x', now(), now() + '1h');
update changes set authors = array(select name from seats) where id = pg_temp.change(34);
update rows set created_at = now() - interval '2h' where id = 35;
insert into verdicts (row_id, at, reviewer, family, decision, commit)
select id, now(), 'operator', 'human', 'approve', head_commit from rows where id = 36;
update review_requests set commit = md5('old') where row_id = 37;
update review_requests set for_human = true where row_id = 38;
update rows set parent = 1 where parent = 5;
update rows set state = 'done', evidence = 'Seen' where parent = 6 and id > 1250;
update rows set parent = 1 where parent = 6 and state <> 'done';
insert into dependencies values (1986, 7);
update rows set repo = null where id > 1995;
update rows set not_before = now() + '1h' where id in (8, 45, 1300, 1301, 1302, 1303);
"""


def test_no_need_or_wait_is_lost_by_judging_only_some_rows(world):
    crowd(world)
    board = world.session().board
    board.connection.execute(TROUBLES)
    all_needs = """select row_id, reason, holds_up from workboard.waits
                   where actor = 'operator' and reason <> 'inbox' order by 1"""
    for alive in (False, True):
        board.query("update autopilot set expires_at = now() + %s * interval '1h'", (1 if alive else -1,))
        found = sorted((need.row, need.kind, need.holds_up) for need in waits.needs(board).needs)
        assert found == [tuple(line.values()) for line in board.query(all_needs)]
        assert {"no_seat", "blocked", "approved", "deadlock", "empty_campaign"} <= {kind for _, kind, _ in found}
        assert ((35, "stall", 10) in found) is not alive

        everything, places = waits.waits(board), Counter()
        firsts = [wait for wait in everything if places.update([wait.reason]) or places[wait.reason] <= 2]
        assert waits.waits(board, most=2) == firsts
        assert waits.waits(board, most=2, reasons=REASONS) == [wait for wait in firsts if wait.reason in REASONS]
    reviews = [wait for wait in everything if wait.kind == "review"]
    assert reviews == [waits.waits(board, [wait.row])[0] for wait in reviews]


def test_changes_that_wait_alike_are_not_judged_one_by_one(world):
    crowd(world)
    board = world.session().board
    plans = explaining(board)
    for read in (waits.needs, partial(waits.waits, reasons=REASONS, most=3)):
        plans.clear()
        read(board)
        assert 0 < sum("with recorded as" in plan["Query Text"] for plan in plans) < IN_REVIEW / 2
        assert sum("with special as" in plan["Query Text"] for plan in plans) == 1  # the search of the whole backlog


def test_ls_lists_the_children_of_a_parent(world):
    parent = world.add(kind="campaign")
    first = world.add(parent=parent)
    second = world.add(parent=parent, after=(first,))
    world.add(parent=first), world.add()
    board = world.session().board
    assert [row["id"] for row in world.ok("ls", "--parent", parent)["rows"]] == [first, second]
    assert rows.ls(board, rows.Filter(parent=parent, free=True)).total == 1
    assert rows.ls(board, rows.Filter(parent=second)).total == 0
    assert world.fails(2, "ls", "--parent", 999)["code"] == "unknown_row"


# The rule from first principles, with nothing that is derived.
BY_THE_RULE = """
select id from workboard.board r where state = 'ready' and holder is null and waiting_for = '{}' and not exists (
  select from workboard.board o where o.repo = r.repo and (o.state = 'in_review' or o.holder is not null)
    and 'review' not in (o.kind, r.kind)
    and (o.shared or r.shared or exists (select from unnest(r.paths) a, unnest(o.paths) b
                                         where workboard_private.paths_overlap(a, b))))
order by 1
"""
TAKEABLE = """
select id from rows r where (lease_on(id)).fence is null and row_refusal(r, '{ready}') is null
  and capacity_refusal(array[id]) is null order by 1
"""
REDIRECT = """
update dependencies set row_id = %s, after_id = %s where ctid = (select min(ctid) from dependencies)
  and not exists (select from dependencies where row_id = %s and after_id = %s)
"""
SORTS = [("feature", False)] * 6 + [("review", False), ("feature", True)]


@pytest.mark.slow
def test_the_free_rows_follow_every_change_of_state_path_and_dependency(world):
    world.configure('[repos.api]\npath = "api"\n[repos.web]\npath = "web"')
    chance = random.Random(18)
    ids = [world.add(repo="api") for _ in range(10)]
    paths = [".", "src", "src/a", "src/a/x.py", "src/a2", "src/b", "docs", "docs/" + "é" * 990]
    world.ok("take", ids[0], "--no-worktree", seat="a")
    board, sizes = world.session().board, set()
    board.query("set search_path = workboard_private")
    for _ in range(200):
        row, other = sorted(chance.sample(ids, 2), reverse=True)
        state = chance.choice(["ready"] * 5 + ["in_review", "done", "done", "inbox", "cancelled"])
        changes = [
            ("update rows set state = %s, evidence = 'Seen', reason = 'Seen' where id = %s", state, row),
            ("update rows set paths = %s where id = %s", chance.sample(paths, chance.randrange(3)), other),
            ("update rows set repo = %s where id = %s", chance.choice(["api", "api", "web", None]), row),
            ("update rows set kind = %s, shared = %s where id = %s", *chance.choice(SORTS), row),
            ("insert into dependencies values (%s, %s) on conflict do nothing", row, other),
            ("delete from dependencies where row_id = %s", row),
            (REDIRECT, row, other, row, other),
        ]
        statement, *values = chance.choice(changes)
        board.query(statement, values)
        free = board.query("select id from workboard.free_rows order by 1")
        assert free == board.query(BY_THE_RULE) == board.query(TAKEABLE), (statement, values)
        sizes.add(len(free))
    assert len(sizes) > 4


@pytest.mark.slow
def test_an_upgrade_derives_the_queue_for_rows_that_an_earlier_release_wrote(world):
    world.configure('[repos.api]\npath = "api"')
    held = world.add(repo="api", paths=("src",))
    world.add(after=(held,)), world.add(repo="api", paths=("src/x.py",))
    free = world.add(repo="api", paths=("docs",))
    world.ok("take", held, "--no-worktree", seat="a")
    world.sql("update workboard_private.rows set awaiting = false")
    world.sql("delete from workboard_private.path_folders")
    world.sql("comment on function workboard.schema_level is null")
    assert world.workboard("db", "upgrade").code == 0
    assert world.sql("select id from workboard.free_rows") == [{"id": free}]
