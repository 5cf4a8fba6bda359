import re
from datetime import UTC, datetime
from pathlib import Path

import workboard.board
from tests.support.hostile import ESCAPES
from tests.support.screens import HEAD, put_in_review
from workboard.board import autopilot
from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import Send, SendStep, Waiver
from workboard.core.history import WORDS, LoggedEvent, tell


def told(world, row):
    lines = world.ok("show", row, "--history")["history"]
    said = [" | ".join(filter(None, (f"{line['who']} {line['what']}", line["detail"]))) for line in lines]
    return [re.sub(r"\d{4}-\d\d-\d\d.\d\d:\d\d\S*( UTC)?", "TIME", line) for line in said]


def test_an_edit_says_what_changed_from_what_to_what(world):
    parent, row = world.add(), world.add("Old", labels=("x", "y"), ready=False)
    world.ok("edit", row, "--priority", 0, "--title", "New")
    world.ok("edit", row, "--label", "z", "--remove-label", "x", seat="a")
    world.ok("edit", row, "--body", "Other words"), world.ok("edit", row, "--parent", parent)
    world.ok("edit", row, "--parent", 0)
    assert told(world, row) == [
        "operator added it to the inbox",
        "operator changed title from “Old” to “New”; priority from 2 to 0",
        "a changed labels (added z, removed x)",
        "operator changed the brief",
        f"operator changed parent from none to {parent}",
        f"operator changed parent from {parent} to none",
    ]
    assert "history" not in world.ok("show", row)


def test_a_rows_life_is_told_with_who_did_each_thing_and_no_line_twice(world):
    row, board = world.add(), world.session().board
    log = DispatchLog(board, "operator")
    [dispatch] = log.open([(row, "a")], Waiver())
    for step in (SendStep.CLEARING, SendStep.PASTING, SendStep.SUBMITTING):
        log.step(dispatch, step, began=0, clear=None)
    assert told(world, row)[1:] == ["operator began to send it to a: submitting the line"]
    log.close(dispatch, Send("a", row, "started", None))
    world.ok("take", row, seat="a"), world.ok("extend", seat="a"), world.ok("extend", seat="a")
    world.ok("note", row, "Half done.\n\nMore soon.", seat="a")
    autopilot.record(
        board, [{"action": "remind", "row": row, "seat": "a", "outcome": "started", "reason": "it is idle"}]
    )
    world.ok("release", "--to", "ready", "--reason", "Out of ideas", seat="a")
    put_in_review(world, row)
    assert told(world, row) == [
        "operator added it, ready",
        "operator sent it to a: started",
        "a took it until TIME",
        "a extended its lease until TIME",
        "a wrote a note | Half done. More soon.",
        "the autopilot ran remind for a: started | it is idle",
        "a released it to ready | Out of ideas",
        f"a moved it from ready to in review at {HEAD}",
    ]


def test_a_message_is_told_with_its_words_which_stay_text_in_a_terminal(world):
    row = world.add()
    world.ok("take", row, seat="a")
    world.ok("ask", "Which currency?", seat="a")
    [question] = world.row(row)["after"]
    world.ok("answer", question, "Euros " + ESCAPES)
    assert any(line.startswith("operator sent a a message | ") and "Euros" in line for line in told(world, row))
    printed = world.task("show", row, "--history").out
    assert "operator sent a a message" in printed
    assert not {"\x1b", "\u202e"} & set(printed)


def test_every_kind_of_event_that_the_board_logs_for_a_row_has_words():
    sql = "\n".join(path.read_text() for path in Path(workboard.board.__file__).parent.glob("sql/**/*.sql"))
    logged = re.findall(r"\blog(?:_dispatch)?\('(\w+)', (?!null)", sql)
    logged += re.findall(r"\b(?:end_holds|grant_lease|release_rows)\([^;]*?, '(\w+)'[,)]", sql)
    assert {"edited", "dispatch_refused", "handed_over", "resumed"} <= set(logged)
    assert set(logged) - set(WORDS) == set(), "give each its words in core/history.py"


def test_an_event_of_another_release_is_told_as_far_as_it_goes():
    def words(kind, **data):
        [line] = tell([LoggedEvent(datetime.now(UTC), kind, "a", data)])
        return line.what, line.detail

    assert words("edited", fields=["priority"], was={"priority": 3}) == ("changed priority from 3", "")
    assert words("edited", fields=7) == ("edited", "fields: 7")
    assert words("split_up", into=[4, 5]) == ("split up", "into: 4, 5")
    assert all(words(kind)[0] for kind in WORDS)
