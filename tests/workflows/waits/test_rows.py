"""Every way in which a row that nobody holds can sit."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.screens import ask_for_review, put_in_review
from workboard.board.waits import Finding, ReadingKind
from workboard.core.rows import Kind
from workboard.workflows.waits import needs


def test_a_free_row_is_no_need_with_or_without_an_autopilot_or_while_paused(world, waiting):
    row = world.add()
    assert waiting.of(row) == ("free", "autopilot")
    waiting.start_autopilot()
    assert waiting.of(row) == ("free", "autopilot")
    waiting.session.board.call("set_paused", None, {"paused": True})
    assert waiting.of(row) == ("paused", "autopilot")


def test_why_gives_the_wait_and_the_step_that_show_gives(world):
    first = world.add()
    second = world.add(after=(first,))
    answer = world.ok("why", second)
    assert (answer["row"], answer["reason"], answer["actor"]) == (second, "dependency", "row")
    assert answer["since"]
    assert answer["next"] == world.ok("show", second)["next"]
    assert f"waits for row {first}" in world.task("why", second).out


def test_a_finished_row_has_no_actor_and_an_unknown_one_is_an_error(world):
    row = world.add()
    world.ok("move", row, "cancelled", "--reason", "Not wanted.")
    answer = world.ok("why", row)
    assert (answer["reason"], answer["actor"], answer["next"]) == ("cancelled", None, None)
    assert world.fails(2, "why", row + 1)["code"] == "unknown_row"


def test_a_row_in_the_inbox_is_a_need_only_while_an_agent_has_sent_it_back(world, waiting):
    filed, returned = world.add(ready=False), world.add()
    world.ok("take", returned, seat="a")
    world.ok("release", "--to", "inbox", "--reason", "Which parser?", seat="a")
    assert waiting.of(filed) == ("inbox", "operator")
    assert waiting.of(returned) == ("sent_back", "operator")
    assert "Which parser?" in world.ok("why", returned)["message"]
    world.ok("move", returned, "ready"), world.ok("move", returned, "inbox")
    assert waiting.needs() == []


def test_a_row_blocked_by_a_seat_is_a_need(world, waiting):
    row = world.add()
    world.ok("take", row, seat="a")
    world.ok("release", "--to", "blocked", "--reason", "No access.", seat="a")
    assert waiting.of(row) == ("blocked", "operator")


def test_a_question_is_the_need_and_not_the_row_that_asked_even_once_its_lease_has_gone(world, waiting):
    row = world.add()
    world.ok("take", row, "--for", "1m", seat="a")
    question = world.ok("ask", "Which currency do refunds use?", seat="a")["row"]["id"]
    for _ in ("held", "expired"):
        assert waiting.of(row) == ("answer", "row")
        assert waiting.needs() == [("question", question)]
        world.pass_time(120)
    world.ok("answer", question, "The order's own.")
    assert waiting.of(row) == ("free", "autopilot")


def test_a_wait_on_a_cancelled_row_is_a_need_and_its_step_ends_it(world, waiting):
    other, gone = world.add(), world.add()
    row = world.add(after=(other, gone))
    world.ok("move", gone, "cancelled", "--reason", "Not wanted.")
    assert waiting.of(row) == ("cancelled_dependency", "operator")
    world.ok(*world.ok("why", row)["next"].partition(",")[0].split()[1:])
    assert waiting.of(row) == ("dependency", "row")


def test_a_root_job_is_no_need_until_it_can_be_done(world, waiting):
    first = world.add(kind="research")
    root = world.add(kind="root", after=(first,))
    assert waiting.of(root) == ("dependency", "row")
    world.ok("move", first, "done", "--evidence", "See the notes.")
    assert waiting.of(root) == ("root", "operator")


def test_a_campaign_waits_for_its_rows_and_then_to_be_closed(world, waiting):
    campaign = world.add(kind="campaign")
    assert waiting.of(campaign) == ("empty_campaign", "operator")
    child = world.add(kind="research", parent=campaign)
    assert waiting.of(campaign) == ("children", "row")
    world.ok("move", child, "done", "--evidence", "See the notes.")
    assert waiting.of(campaign) == ("to_close", "operator")
    waiting.start_autopilot()
    assert waiting.of(campaign) == ("to_close", "autopilot")


def test_rows_that_wait_for_each_other_are_a_need(world, waiting):
    world.configure('[repos.api]\npath = "api"')
    campaign = world.add(kind="campaign")
    world.add(parent=campaign, after=(campaign,))
    in_review = put_in_review(world, world.add(repo="api", paths=("src",)))
    world.ok("edit", in_review, "--after", world.add(repo="api", paths=("src/a.py",)))
    assert waiting.needs() == [("deadlock", campaign), ("deadlock", in_review)]


def test_a_row_that_no_seat_could_take_is_a_need(world, waiting):
    row = world.add(labels=("Needs:GPU",))
    assert waiting.of(row) == ("no_seat", "operator")
    world.add_seats("lead", keys='vendor = "scripted", can = ["gpu"], dispatch = false')
    assert waiting.of(row) == ("free", "autopilot")
    waiting.start_autopilot()
    assert waiting.of(row) == ("no_seat", "operator")


def test_used_up_attempts_are_a_need_and_its_step_gives_more(world, waiting):
    world.configure("[dispatch]\nmax_attempts = 2")
    row = world.add()
    for expected in ("free", "attempts"):
        world.ok("take", row, seat="a"), world.ok("release", "--to", "ready", seat="a")
        assert waiting.of(row)[0] == expected
    world.ok("move", row, "ready")
    assert waiting.needs() == []


def test_a_row_of_a_repository_that_has_left_the_roster_is_a_need(world, waiting):
    world.configure('[repos.api]\npath = "api"')
    row = world.add(repo="api")
    world.tables.clear(), world.configure()
    assert waiting.of(row) == ("removed_repo", "operator")


def test_a_cap_is_another_rows(world, waiting):
    world.configure('[repos.api]\npath = "api"\nmax_reviews = 1')
    put_in_review(world, world.add(repo="api"))
    assert waiting.of(world.add(repo="api")) == ("cap", "row")


def test_the_rows_that_wait_for_no_reservation_are_exactly_the_free_rows(world):
    world.configure('[repos.api]\npath = "api"\n[repos.web]\npath = "web"')
    for reserved in ("src/api", "docs/a.md"):
        put_in_review(world, world.add(repo="api", paths=(reserved,)))
    paths = [".", "src", "src/api", "src/api/x.py", "src/api2", "docs/b.md", "docs/a.md"]
    for repo in ("api", "web"):
        world.add(repo=repo, shared=True), world.add(repo=repo, paths=("lib", "docs"))
        for path in paths:
            world.add(repo=repo, paths=(path,))
    free = world.sql("select row_id as id from workboard.waits where reason = 'free' order by 1")
    assert free == world.sql("select id from workboard.free_rows order by 1")
    assert len(world.sql("select from workboard.waits where reason = 'reservation'")) == 7


@pytest.mark.parametrize(
    ("state", "alone", "driven"),
    [
        ("quota", ("quota", "time"), ("quota", "time")),
        ("host", ("host", "time"), ("host", "time")),
        ("pace", ("free", "autopilot"), ("pace", "time")),
        ("no_budget", ("free", "autopilot"), ("no_budget", "operator")),
    ],
)
def test_a_row_waits_for_what_holds_back_every_seat(world, waiting, state, alone, driven):
    row, until = world.add(), datetime.now(UTC) + timedelta(hours=1)
    held_back = [Finding(ReadingKind.ADMISSION, seat, state, "spent", until=until) for seat in "abc"]
    waiting.record(*held_back[:2])
    assert waiting.of(row) == ("free", "autopilot")
    waiting.record(*held_back)
    assert waiting.of(row) == alone
    waiting.start_autopilot()
    assert waiting.of(row) == driven
    world.pass_time(3700)
    assert waiting.of(row) == ("free", "autopilot")


def test_a_free_row_is_a_need_once_no_seats_screen_has_let_it_be_sent_for_a_while(world, waiting):
    row, typed = world.add(), [Finding(ReadingKind.TERMINAL, seat, "typed", "a draft") for seat in "abc"]
    waiting.start_autopilot(), waiting.record(*typed)
    assert waiting.of(row) == ("free", "autopilot")
    world.pass_time(150), waiting.record(*typed)
    assert waiting.of(row) == ("no_seat", "operator")


def test_every_kind_in_every_unfinished_state_has_one_known_wait(world):
    rows = [(world.add(kind=kind), state) for kind in Kind for state in ("inbox", "ready", "in_review", "blocked")]
    for row, state in rows:
        world.sql("update workboard_private.rows set state = %s, reason = 'Stopped.' where id = %s", state, row)
    found = world.sql("select row_id from workboard.waits where reason <> 'unknown' and actor is not null order by 1")
    assert [line["row_id"] for line in found] == [row for row, _ in rows]


def test_holds_up_counts_each_unfinished_row_behind_it_once(world):
    chance, behind = random.Random(15), {}
    after = {}
    for _ in range(40):
        chosen = tuple(chance.sample(sorted(after), min(len(after), chance.randrange(4))))
        after[world.add(after=chosen)] = chosen
    for row in reversed(after):
        for earlier in after[row]:
            behind.setdefault(earlier, set()).update({row}, behind.get(row, ()))
    world.sql("set role workboard_reader")
    found = {line["row_id"]: line["holds_up"] for line in world.sql("select * from workboard.waits")}
    assert found == {row: len(behind.get(row, ())) for row in after}


def test_a_need_holds_up_what_waits_for_its_reservation_and_for_its_campaign(world, waiting):
    world.configure('[repos.api]\npath = "api"')
    campaign = world.add(kind="campaign")
    in_review = put_in_review(world, world.add(repo="api", paths=("src",), parent=campaign))
    review = ask_for_review(world, in_review, human=True)
    world.add(after=(campaign,)), world.add(repo="api", paths=("src/a.py",))
    assert [(need.row, need.holds_up) for need in needs.read(waiting.session).listed] == [(review, 4)]


def test_needs_come_in_order_of_the_work_that_they_hold_up(world, waiting):
    idle, small, large = (world.add(kind="root") for _ in range(3))
    world.add(after=(small,)), world.add(after=(world.add(after=(large,)),))
    assert waiting.needs() == [("root", large), ("root", small), ("root", idle)]
    assert [line["row_id"] for line in world.sql("select * from workboard.operator_queue")] == [large, small, idle]


def test_an_alert_is_one_need_and_takes_over_the_autopilots_wait(world, waiting):
    row = world.add()
    waiting.start_autopilot()
    alerts = [
        {"key": "send", "kind": "retries", "row": row, "message": "it can't be sent", "next": "workboard doctor"},
        {"key": "roster", "kind": "roster", "message": "line 3 is broken", "next": "workboard roster check"},
    ]
    waiting.session.board.call("set_alerts", None, {"alerts": alerts})
    assert waiting.of(row) == ("free", "operator")
    assert waiting.needs() == [("retries", row), ("roster", None)]
    assert world.ok("show", row)["next"] == "workboard doctor"


def test_a_failed_deploy_is_a_need_until_one_succeeds(world, waiting):
    world.configure('[repos.api]\npath = "api"')
    board = waiting.session.board
    for outcome, expected in (("failed", [("deploy", "api")]), ("deployed", [])):
        deploy = board.call("start_deploy", None, {"repo": "api", "commit": "a" * 40, "place": "here", "seconds": 60})
        assert waiting.needs() == []
        board.call("finish_deploy", None, {"id": deploy["id"], "outcome": outcome})
        assert waiting.needs() == expected
