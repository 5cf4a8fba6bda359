import io
import json
import os
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from psycopg.conninfo import make_conninfo
from rich.console import Console

from tests.support.hostile import ESCAPES
from tests.support.seats import Floor
from tests.support.tmux import private_tmux
from tests.support.world import BIN, commit, wait_for
from workboard.board.waits import MOST_NEEDS
from workboard.cli.top import frame
from workboard.workflows.dashboard.overview import snapshot


@pytest.fixture(autouse=True)
def floor(world, monkeypatch):
    with private_tmux() as tmux:
        yield Floor(world, tmux, monkeypatch)


@pytest.fixture
def calls(world):
    """What the notify command has been given: its variable and its standard input, for each call."""
    command = 'test ! -e broken && { printf "%s\\n" "$WORKBOARD_LINE"; cat; } >> calls'
    world.configure(f"[notify]\ncommand = {json.dumps(command)}")
    (world.home / "calls").touch()

    def given():
        lines = (world.home / "calls").read_text().splitlines()
        return [(line, json.loads(data)["needs"]) for line, data in zip(lines[::2], lines[1::2], strict=True)]

    return given


def needs(floor):
    return [(need["kind"], need["row"] or need["seat"]) for need in floor.run(0, "top")["needs"]]


def test_a_snapshot_has_the_seats_leases_queues_budgets_and_memory(world, floor):
    row = world.add("Paginate the orders")
    world.add(ready=False), world.ok("take", row, seat="b")
    floor.set_memory(percent_free=10)
    answer = floor.run(0, "top")
    first = answer["seats"][0]
    assert (first["seat"], first["state"], first["leases"][0]["rows"]) == ("b", "absent", [row])
    assert [(queue["inbox"], queue["ready"], queue["held"]) for queue in answer["queues"]] == [(1, 1, 1)]
    assert [budget["vendor"] for budget in answer["budgets"]] == ["scripted"]
    assert answer["machines"][0]["pressure"]["level"] == "loaded"
    assert (answer["needs"], answer["problems"]) == ([], [])


def test_in_a_pipe_it_prints_once_led_by_the_needs_and_titles_stay_text(world):
    world.add(ESCAPES, kind="question")
    result = world.workboard("top")
    assert result.out.startswith("Needs you: 1")
    assert "[bold red]Loud[/]" in result.out
    assert not {"\x1b", "\u202e"} & set(result.out)


def test_a_seat_at_a_prompt_leads_and_is_told_once(world, floor, calls):
    root = world.add(kind="root")
    floor.launch("a")
    assert needs(floor) == [("root", root)]
    floor.act("a", "dialog")
    floor.await_state("a", "prompt")
    assert needs(floor) == needs(floor) == [("prompt", "a"), ("root", root)]
    assert [line.partition(":")[0] for line, _ in calls()] == [f"ROOT row {root}", "PROMPT seat a"]


def test_a_new_commit_keeps_a_quiet_row_from_being_a_stall(world, floor, monkeypatch):
    world.repo()
    working, still = world.add(repo="api"), world.add(repo="api")
    worktree = world.ok("take", working, seat="a")["lease"]["worktree"]
    world.ok("take", still, seat="b")
    world.pass_time(70 * 60)
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{datetime.now(UTC) + timedelta(minutes=65):%Y-%m-%dT%H:%M:%SZ}")
    commit(worktree)
    assert needs(floor) == [("stall", still)]
    world.pass_time(60 * 60)
    assert needs(floor) == [("stall", still), ("stall", working)]


def test_a_quiet_row_whose_remote_is_gone_is_listed_and_says_so(world, floor):
    origin = world.repo().origin
    world.ok("take", world.add("Paginate the orders", repo="api"), seat="a")
    origin.rename(origin.with_name("moved"))
    world.pass_time(70 * 60)
    assert [need["title"] for need in floor.run(0, "top")["needs"]] == [
        "Paginate the orders (its commits can't be read)"
    ]


def test_the_notify_command_hears_of_each_need_once_and_as_data(world, floor, calls):
    title = "Run $(touch owned) or `touch owned`'; touch owned #?"
    first, second = world.add(title, kind="question"), world.add(kind="root")
    needs(floor), needs(floor)
    [(line, told)] = calls()
    assert line == f"QUESTION row {first}: {title} (and 1 more)"
    assert [need["row"] for need in told] == [first, second]
    assert not (world.home / "owned").exists()


def test_a_notice_that_failed_is_shown_and_tried_again(world, floor, calls):
    world.add(kind="root")
    (world.home / "broken").touch()
    assert "notify command failed" in floor.run(0, "top")["problems"][0]
    (world.home / "broken").unlink()
    assert floor.run(0, "top")["problems"] == []
    assert len(calls()) == 1


def test_a_flood_of_one_need_is_cut_says_so_and_hides_no_other(world, floor):
    root = world.add(kind="root")
    newest = [world.add(kind="question") for _ in range(MOST_NEEDS + 1)][-1]
    answer = floor.run(0, "top")
    assert answer["more_needs"]
    assert [need["row"] for need in answer["needs"]][MOST_NEEDS - 1 :] == [newest, root]


def test_with_only_a_read_only_login_and_no_roster_it_shows_the_board_and_says_what_it_could_not_read(
    world, floor, monkeypatch
):
    world.repo()
    root, quiet = world.add(kind="root"), world.add(repo="api")
    world.ok("take", quiet, seat="a")
    world.pass_time(70 * 60)
    (world.home / "roster.toml").unlink()
    monkeypatch.setenv("WORKBOARD_URL", make_conninfo(world.url, options="-c role=workboard_reader"))
    answer = floor.run(0, "top")
    assert [need["row"] for need in answer["needs"]] == [root, quiet]
    assert {seat["state"] for seat in answer["seats"]} == {"unknown", None}
    assert answer["problems"][0].startswith("terminals not read")


@pytest.mark.parametrize(("width", "height", "all_seats"), [(80, 24, False), (100, 40, True), (200, 50, True)])
@pytest.mark.slow
def test_thirty_seats_fit_the_window_or_it_says_how_many_do_not(world, width, height, all_seats):
    names = world.add_seats(*(f"seat-{number}" for number in range(27)))
    world.add(ESCAPES, kind="question")
    console = Console(width=width, file=io.StringIO(), color_system=None)
    console.print(frame(snapshot(world.session()), width, height))
    screen = console.file.getvalue()
    assert len(screen.splitlines()) <= height
    assert "[bold red]Loud[/]" in screen
    assert "\x1b" not in screen
    assert (names[-1] in screen, "not shown" in screen) == (all_seats, not all_seats)


@pytest.mark.slow
def test_on_a_terminal_it_follows_the_board_and_q_leaves(world, floor):
    world.ok("take", world.add("Paginate the orders"), "--for", "24h", seat="a")
    settings = [f"{name}={value}" for name, value in os.environ.items() if name.startswith("WORKBOARD_")]
    command = shlex.join(["env", *settings, str(BIN / "workboard"), "top"]) + '; echo "left with $?"; cat'
    pane = floor.tmux("new-session", "-dP", "-F", "#{pane_id}", "-x", 100, "-y", 30, "sh", "-c", command).strip()

    def shows(words):
        return wait_for(
            lambda: next((x for x in floor.tmux("capture-pane", "-pt", pane).split("\n") if words in x), "")
        )

    shows("Nothing needs you")
    before = shows("Paginate the orders")
    wait_for(lambda: shows("Paginate the orders") != before)
    world.add("Which currency?", kind="question")
    shows("Which currency?")
    floor.tmux("send-keys", "-t", pane, "q")
    shows("left with 0")
