import json
import shlex

import pytest

from tests.support.watchers import spec
from tests.support.world import finish, wait_for
from workboard.adapters.host import processes
from workboard.core.errors import RefusedError
from workboard.workflows.watch.watch import running, watch

QUICKLY = ("--interval", "50ms", "--timeout", "120s")


def listed(world):
    return world.ok("watch", "--list")["watchers"]


def unread(world):
    return [found["text"] for found in world.sql("select text from workboard_private.messages order by id")]


def test_a_new_watcher_takes_over_from_one_with_the_same_seat_and_arguments(world, watchers):
    row, other = world.add(), world.add()
    old, other_seat, other_arguments = (
        watchers.start(row, other),
        watchers.start(row, other, seat="b"),
        watchers.start(row),
    )
    new = watchers.start(other, row)
    with pytest.raises(RefusedError, match="took over"):
        old.result()
    assert len(listed(world)) == 3
    world.ok("move", row, "cancelled", "--reason", "no need")
    assert all(waiting.result().startswith("CLOSED") for waiting in (new, other_seat, other_arguments))
    assert listed(world) == []


def test_two_terminals_without_a_seat_do_not_displace_each_other(world, watchers):
    row = world.add()
    both = [watchers.start(row, session=world.session(None, instance=name)) for name in ("one", "two")]
    world.ok("move", row, "cancelled", "--reason", "no need")
    assert all(waiting.result().startswith("CLOSED") for waiting in both)


def test_watchers_stop_by_id_or_by_seat(world, watchers):
    row = world.add()
    first, second, third = watchers.start(row, seat="a"), watchers.start(row, seat="b"), watchers.start(row)
    world.ok("watch", "--stop", listed(world)[0]["id"])
    world.ok("watch", "--stop", "all", seat="b")
    for stopped in (first, second):
        with pytest.raises(RefusedError, match="stopped"):
            stopped.result()
    assert [(found["seat"], found["arguments"]) for found in listed(world)] == [("c", str(row))]
    assert not third.done()


def test_a_comment_made_while_the_watcher_lay_killed_is_delivered(world, watchers):
    row = world.add()
    killed = world.spawn("work-task", "watch", row, "--events", "comment", seat="c")
    wait_for(watchers.tokens)
    killed.kill()
    finish(killed)
    assert listed(world) == []
    world.ok("note", row, "hello", seat="a")
    assert watchers.line(row, events="comment") == f"COMMENT row {row}: a: hello"


def test_an_event_that_was_found_but_never_printed_is_told_again(world, watchers):
    row = world.add()
    assert watchers.quiet(row, events="comment")
    world.ok("note", row, "hello", seat="a")
    with pytest.raises(SystemExit):
        watch(world.session("c"), spec(row, events="comment"), lambda _: exit(), print)
    assert watchers.line(row, events="comment").endswith("hello")
    assert watchers.quiet(row, events="comment")


def test_a_successor_is_armed_before_the_line_fills_the_inbox_and_ends_with_its_target(world, watchers):
    row = world.add()
    world.ok("move", row, "blocked", "--reason", "no key")
    first = world.spawn(
        "work-task", "watch", row, "--events", "blocked,comment,closed", "--auto-rearm", *QUICKLY, seat="c"
    )
    assert first.stdout.readline().startswith("BLOCKED")
    (successor,) = running(world.session())
    assert successor.detached
    assert finish(first).code == 0

    world.ok("note", row, "one", seat="a")
    world.ok("note", row, "two", seat="a")
    wait_for(lambda: len(unread(world)) >= 2)
    world.ok("move", row, "cancelled", "--reason", "no need")
    wait_for(lambda: processes.is_dead(successor.process))
    told = [message["text"] for message in world.ok("inbox", seat="c")["messages"]]
    assert [line.split()[0] for line in told] == ["COMMENT", "COMMENT", "CLOSED"]  # and BLOCKED was not repeated


def test_a_foreground_watcher_takes_over_from_a_successor(world, watchers):
    row = world.add()
    assert watchers.quiet(row, events="comment")
    world.ok("note", row, "one")
    watchers.line(row, events="comment", auto_rearm=True)
    (successor,) = running(world.session())
    waiting = watchers.start(row, events="comment")
    wait_for(lambda: processes.is_dead(successor.process))
    world.ok("note", row, "two")
    assert waiting.result().endswith("two")
    assert unread(world) == []


def test_a_watch_whose_targets_have_all_ended_leaves_no_successor(world, watchers):
    row = world.add()
    world.ok("move", row, "cancelled", "--reason", "no need")
    assert watchers.line(row, auto_rearm=True).startswith("CLOSED")
    assert watchers.tokens() == set()


def test_the_notify_command_gets_the_event_as_data(world, watchers, tmp_path):
    row = world.add()
    command = f'cd {shlex.quote(str(tmp_path))}; cat > event; printf %s "$WORKBOARD_LINE" > line'
    assert watchers.quiet(row, events="comment", notify_cmd=command)
    world.ok("note", row, "'; touch made; $(touch made) `touch made`")
    answer = world.ok("watch", row, "--events", "comment", "--notify-cmd", command, seat="c")
    assert {"ok": True, **json.loads((tmp_path / "event").read_text())} == answer
    assert (tmp_path / "line").read_text() == answer["line"]
    assert not (tmp_path / "made").exists()


def test_a_failing_notify_command_costs_no_wake(world):
    row = world.add()
    world.ok("move", row, "cancelled", "--reason", "no need")
    code, out, err = world.task("watch", row, "--notify-cmd", "echo noise; echo broken >&2; exit 3")
    assert (code, out.count("\n"), err) == (0, 1, "warning: the notify command failed: broken\n")
