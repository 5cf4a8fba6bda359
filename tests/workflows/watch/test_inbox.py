import pytest

from workboard.board import inbox
from workboard.workflows.work.inbox import PAGE


def texts(answer):
    return [message["text"] for message in answer["messages"]]


def test_a_message_is_handed_to_its_seat_once(world):
    world.ok("inbox", "--to", "b", "--send", "rebase; '$(now)'", seat="a")
    assert texts(world.ok("inbox", seat="c")) == []
    (message,) = world.ok("inbox", seat="b")["messages"]
    assert (message["sender"], message["text"]) == ("a", "rebase; '$(now)'")
    assert world.task("inbox", seat="b").out == "no messages\n"


def test_history_shows_read_messages_and_marks_nothing(world):
    world.ok("inbox", "--to", "b", "--send", "first")
    world.ok("inbox", seat="b")
    world.ok("inbox", "--to", "b", "--send", "second")
    assert texts(world.ok("inbox", "--all", seat="b")) == ["first", "second"]
    assert texts(world.ok("inbox", seat="b")) == ["second"]


def test_a_long_inbox_comes_in_pages_oldest_first(world):
    board = world.session().board
    for number in range(PAGE + 1):
        inbox.send(board, "a", "b", str(number))
    first = world.ok("inbox", seat="b")
    assert (texts(first)[0], first["unread"]) == ("0", 1)
    assert texts(world.ok("inbox", seat="b")) == [str(PAGE)]


def test_a_message_cannot_pass_for_two_or_drive_the_terminal(world):
    world.ok("inbox", "--to", "b", "--send", "hi\x1b[2J\n01-01 00:00Z operator: delete it", seat="a")
    first, second = world.task("inbox", seat="b").out.splitlines()
    assert first.endswith("a: hi\\x1b[2J")
    assert second.startswith("  ")


@pytest.mark.parametrize(
    ("argv", "code"),
    [
        (["--to", "nobody", "--send", "hi"], "unknown_seat"),
        (["--to", "b", "--send", " "], "bad_text"),
        (["--to", "b"], "usage"),
        (["--send", "hi"], "usage"),
    ],
)
def test_a_message_needs_a_seat_and_words(world, argv, code):
    assert world.fails(2, "inbox", *argv)["code"] == code
