import pytest

from tests.support.world import finish


@pytest.fixture
def row(world):
    row = world.add()
    world.ok("take", row, seat="a")
    return row


def ask(world, words="Which port?", *flags, seat="a"):
    return world.ok("ask", words, *flags, seat=seat)["row"]["id"]


def inbox(world, seat):
    return [message["text"] for message in world.ok("inbox", seat=seat)["messages"]]


def test_a_question_blocks_the_row_keeps_the_lease_and_reaches_the_operator(world, row):
    question = ask(world)
    blocked = world.row(row)
    assert (blocked["state"], blocked["holder"], blocked["waiting_for"]) == ("blocked", "a", [question])
    assert (world.row(question)["kind"], world.row(question)["title"]) == ("question", "Which port?")
    assert f"work-task answer {question}" in inbox(world, "operator")[0]
    assert world.fails(1, "take", "--next", seat="b")["code"] == "nothing_free"


def test_an_answer_unblocks_the_row_wakes_the_asker_and_stays_on_the_row(world, row):
    question = ask(world)
    answered = world.ok("answer", question, "Use 8080")
    assert (answered["unblocked"], answered["woken"]) == ([row], ["a"])
    assert (world.row(row)["state"], world.row(question)["evidence"]) == ("ready", "Use 8080")
    assert "Use 8080" in inbox(world, "a")[0]
    assert "Use 8080" in world.ok("show", row)["row"]["notes"][0]["text"]
    assert world.fails(1, "answer", question, "Or 9090")["code"] == "state"


def test_an_answer_ends_the_askers_watch(world, row):
    question = ask(world)
    watcher = world.spawn("work-task", "watch", "inbox", "--timeout", "2m", seat="a")
    world.ok("answer", question, "Use 8080")
    woken = finish(watcher)
    assert (woken.code, woken.out.split()[0]) == (0, "MESSAGE")


@pytest.mark.parametrize("closing", [("done", "--evidence"), ("cancelled", "--reason")])
def test_a_question_closed_by_hand_frees_its_row_too(world, row, closing):
    world.ok("move", ask(world), *closing, "Any port will do")
    assert (world.row(row)["state"], world.row(row)["waiting_for"]) == ("ready", [])
    assert "Any port will do" in inbox(world, "a")[0]


def test_a_row_waits_for_all_its_questions(world, row):
    first, second = ask(world), ask(world, "Which host?")
    world.ok("answer", first, "8080")
    assert world.row(row)["reason"] == f"waits for the answer to question {second}"
    world.ok("answer", second, "localhost")
    assert world.row(row)["state"] == "ready"


def test_an_answer_unblocks_a_row_whose_lease_ran_out_meanwhile(world, row):
    question = ask(world)
    world.pass_time(3 * 3600)
    assert world.fails(1, "take", row, seat="b")["code"] == "state"
    assert world.ok("answer", question, "8080")["woken"] == ["a"]
    world.ok("take", row, seat="a")


def test_an_answer_unblocks_a_row_that_the_asker_let_go_of(world, row):
    question = ask(world)
    world.ok("release", "--to", "blocked", "--reason", "waiting", seat="a")
    assert world.ok("answer", question, "8080")["unblocked"] == [row]


def test_a_row_blocked_for_another_reason_stays_blocked(world):
    row = world.add()
    world.ok("move", row, "blocked", "--reason", "the vendor is down")
    world.ok("answer", ask(world, "Which port?", "--row", row), "8080")
    assert world.row(row)["reason"] == "the vendor is down"


def test_asking_twice_files_one_question(world, row):
    assert ask(world) == ask(world)
    assert len(inbox(world, "operator")) == 1


def test_a_seat_without_a_lease_may_ask(world):
    assert world.ok("ask", "Is the freeze over?", seat="b")["blocked"] == []


def test_only_the_holder_blocks_a_held_row(world, row):
    assert world.fails(1, "ask", "Why?", "--row", row, seat="b")["code"] == "held"
    assert world.fails(1, "ask", "Why?", seat="a", instance="second-shell")["code"] == "other_instance"
    world.pass_time(3 * 3600)
    world.fails(4, "ask", "Why?", seat="a")
    assert world.ok("ls", "--kind", "question")["total"] == 0


def test_an_agent_cannot_answer_for_the_operator(world, row):
    assert world.fails(1, "answer", ask(world), "Any", seat="a")["code"] == "for_people"


def test_the_operator_answers_a_question_that_it_has_taken(world, row):
    question = ask(world)
    world.ok("take", question)
    world.ok("answer", question, "8080")
    assert (world.row(question)["state"], world.row(question)["holder"]) == ("done", None)


def test_bad_input_is_named(world, row):
    question = ask(world, "Why so? " * 200 + "\nThe details.")
    assert len(world.row(question)["title"]) == 160
    assert str(question) in world.fails(2, "answer", row, "Because")["hint"]
    assert (
        world.fails(2, "answer", question, " ")["code"] == world.fails(2, "ask", "\n", seat="a")["code"] == "bad_text"
    )
    assert world.fails(2, "ask", "Why?", "--row", 999, seat="a")["code"] == "unknown_row"
