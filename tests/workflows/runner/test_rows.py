"""What is particular to work from the board."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.runners import LABEL
from tests.support.world import commit, git, wait_for
from workboard.adapters.host import processes
from workboard.board.dispatches import RUNNER_INSTANCE
from workboard.workflows.runner import start
from workboard.workflows.runner.work import Stop

HANDBOOK = Path(__file__).parents[3] / "handbook/runners.md"


@pytest.mark.slow
def test_agent_works_in_the_rows_worktree_and_notes_and_releases_for_itself(rows):
    repository = rows.world.repo()
    row = rows.world.add(repo="api", labels=(LABEL,))
    work = "echo x > x; git add x; git commit -qm x; git push -qu origin HEAD"
    assert rows.outcomes(f"set -e; {work}; work-task note {row} Pushed; work-task release --to in_review") == [
        "completed"
    ]

    shown = rows.world.ok("show", row)["row"]
    assert (shown["state"], shown["notes"][0]["text"], shown["notes"][0]["author"]) == ("in_review", "Pushed", "a")
    assert git(repository.origin, "show", f"{shown['branch']}:x") == "x"


@pytest.mark.slow
def test_runner_leaves_the_review_of_its_own_work_to_another(rows):
    rows.world.repo(keys="review_rows = true")
    row = rows.world.add(repo="api")
    work = "echo x > x; git add x; git commit -qm x; work-task release --to in_review --open-pr"

    def keys(script, seat):
        runs = rows.world.workboard("run", "--once", "--json", "--", "sh", "-c", script, seat=seat).json["runs"]
        return [(run["key"], run["outcome"]) for run in runs]

    assert keys(work, "a") == [(f"row:{row}", "completed")]
    review = f"work-task review {row} --verdict approve --commit {rows.world.row(row)['head_commit']}"
    assert keys(review, "b") == [(f"row:{row + 1}", "completed")]


def begin(world, name, to):
    row = world.add(repo="api")
    commit(world.ok("take", row, seat="a")["lease"]["worktree"], name)
    world.ok("release", row, "--to", to, *["--open-pr"] * (to == "in_review"), seat="a")
    return row


def send_back(world, row):
    world.ok("review", row, "--verdict", "changes", "--commit", world.row(row)["head_commit"], "--comment", "Not yet.")


@pytest.mark.slow
@pytest.mark.parametrize("work", ["review", "rework", "unpushed"])
def test_a_batch_gives_each_row_the_files_that_it_starts_from(rows, work):
    world = rows.world
    world.repo(keys="review_rows = true")
    for name in ("one.txt", "two.txt"):
        row = begin(world, name, "ready" if work == "unpushed" else "in_review")
        if work == "rework":
            send_back(world, row)
    world.add(repo="api")
    world.add(repo="api")

    argv = ["run", "--once", "--json", "--batch", "4", "--", "sh", "-c", "echo *.txt"]
    runs = world.workboard(*argv, seat="b").json["runs"]
    seen = [Path(run["log"]).read_text().split()[0] for run in runs]
    assert seen == ["one.txt", "two.txt", "*.txt", "*.txt"]
    assert runs[2]["log"] == runs[3]["log"]


@pytest.mark.slow
def test_by_hand_a_review_is_taken_alone_and_a_take_of_two_changes_names_their_branches(rows):
    world = rows.world
    world.repo(keys="review_rows = true")
    first, second = (begin(world, name, "in_review") for name in ("one.txt", "two.txt"))
    assert world.fails(1, "take", first + 1, second + 1, seat="b")["code"] == "review_alone"
    for row in (first, second):
        send_back(world, row)
    notice = world.ok("take", first, second, seat="b")["notices"][-1]
    assert all(world.row(row)["branch"] in notice for row in (first, second))


@pytest.mark.parametrize(("edited", "starts_inside"), [("code.py", True), ("RULES.md", False), ("linked.md", False)])
def test_reviewer_does_not_start_among_instructions_that_the_author_wrote(rows, edited, starts_inside):
    world = rows.world
    vendor = '[vendors.own]\nlike = "scripted"\nproject_files = ["**/RULES.md"]'
    world.configure(vendor, seats={"night": 'vendor = "own"'})
    clone = world.repo(keys="review_rows = true").clone
    (clone / "docs").mkdir()
    (clone / "docs/RULES.md").symlink_to("../linked.md")
    git(clone, "add", "docs")
    git(clone, "commit", "-m", "Link the rules")
    git(clone, "push", "origin", "HEAD:main")
    row = world.add(repo="api")
    commit(world.ok("take", row, seat="a")["lease"]["worktree"], edited)
    world.ok("release", row, "--to", "in_review", "--open-pr", seat="a")

    [run] = world.workboard("run", "--once", "--json", "--", "sh", "-c", "pwd; cat", seat="night").json["runs"]
    folder, brief = Path(run["log"]).read_text().split("\n", 1)
    worktree = world.ok("show", row + 1)["row"]["attempts"][0]["worktree"]
    assert (folder == worktree) is starts_inside
    assert starts_inside or f"outside the worktree, {worktree}," in brief


@pytest.mark.slow
def test_next_attempt_finds_the_files_and_is_told_why_the_last_failed(rows):
    rows.world.repo()
    rows.world.add(repo="api", labels=(LABEL,))
    rows.run("echo half > draft; exit 7")
    log = Path(rows.run("cat draft -").json["runs"][0]["log"]).read_text()
    assert log.startswith("half\n")
    assert "attempt 1 of 3: the agent exited with code 7" in log


def test_exhausted_row_is_blocked_and_gets_new_attempts_when_made_ready(rows):
    row = rows.add().number
    assert [rows.outcomes("false", "--max-attempts", "2") for _ in range(2)] == [["failed"], ["exhausted"]]
    assert rows.world.row(row)["state"] == "blocked"
    assert "attempt 2 of 2" in rows.world.row(row)["reason"]
    rows.world.ok("move", row, "ready", "--waive-brief", "It is worth another try.")
    assert rows.outcomes("false", "--max-attempts", "2") == ["failed"]


def test_agent_that_keeps_handing_its_row_back_is_not_started_forever(rows):
    row = rows.add().number
    assert [rows.outcomes("work-task release --to ready", "--max-attempts", "1") for _ in range(2)] == [["failed"], []]
    assert rows.world.row(row)["state"] == "blocked"


def test_rows_for_people_and_campaigns_are_left(rows):
    for kind in ("question", "root", "campaign"):
        rows.world.add(kind=kind, labels=(LABEL,))
    assert rows.outcomes("true") == []


def test_row_that_the_agent_took_by_itself_does_not_keep_the_seat(rows):
    rows.add()
    extra = rows.world.add(kind="research")
    assert rows.outcomes(f"{rows.finish}; work-task take {extra}") == ["completed"]
    assert (rows.world.row(extra)["state"], rows.world.row(extra)["holder"]) == ("ready", None)


def test_seat_that_someone_sits_in_is_left_to_them(rows):
    rows.add()
    mine = rows.world.add(kind="research")
    rows.world.ok("take", mine, seat="a")
    result = rows.run("true")
    assert (result.code, result.json["code"]) == (1, "other_instance")
    assert rows.world.row(mine)["holder"] == "a"


def test_failed_checkout_starts_nothing_and_costs_no_attempt(rows):
    rows.world.repo(keys='setup = "exit 1"')
    row = rows.world.add(repo="api", labels=(LABEL,))
    result = rows.run("true", "--max-attempts", "1")
    assert result.code == 69
    assert (rows.world.row(row)["state"], rows.world.row(row)["holder"]) == ("ready", None)


def test_board_that_is_down_is_unavailable(rows):
    rows.env["WORKBOARD_URL"] = "host=/nonexistent"
    assert rows.run("true").code == 69


def test_handbooks_scaling_query_counts_the_free_rows(rows):
    first = rows.add().number
    rows.add()
    rows.add("needs:gpu")
    rows.world.add(after=(first,))
    rows.world.add(kind="question")
    rows.world.add(ready=False)
    rows.world.ok("take", first)
    query = re.search(r"```sql\n(.*?)```", HANDBOOK.read_text(), re.DOTALL)[1]
    rows.world.sql("set role workboard_reader")
    assert rows.world.sql(query) == [{"count": 1}]


@pytest.mark.slow
def test_usage_limit_rests_the_account_and_leaves_the_row_with_its_files_and_its_attempts(rows):
    world = rows.world
    world.repo()
    world.configure("[vendors.other]\nunmetered = true")
    world.add_seats("elsewhere", keys='vendor = "other"')
    first, second = (world.add(repo="api", labels=(LABEL,)) for _ in range(2))
    script = "echo half > draft; echo 'Error: usage limit reached. Try again in 2 hours.'; exit 1"
    assert rows.outcomes(script, "--max-attempts", "1") == ["stopped"]
    assert [world.row(row)["state"] for row in (first, second)] == ["ready", "ready"]
    assert rows.run(script, seat="b").json["code"] == "budget"

    run = rows.run("cat draft; exit 1", seat="elsewhere").json["runs"][0]
    assert (Path(run["log"]).read_text(), run["detail"][:14]) == ("half\n", "attempt 1 of 3")


def test_question_is_a_wait_and_its_answer_reaches_the_next_run(rows):
    item = rows.add()
    assert rows.outcomes("work-task ask 'Which port?'", "--max-attempts", "1") == ["set_aside"]
    assert rows.outcomes("true") == []
    rows.world.ok("answer", item.number + 1, "Use port 8443.")
    [run] = rows.run("cat").json["runs"]
    assert "Use port 8443." in Path(run["log"]).read_text()
    assert run["detail"].startswith("attempt 1 of 3")


@pytest.mark.parametrize(("boot", "attempt"), [("earlier", 1), (None, 2)])
def test_runner_that_died_spends_an_attempt_unless_it_went_with_a_reboot(rows, boot, attempt):
    world = rows.world
    rows.add()
    world.ok("take", "--next", seat="a", instance=RUNNER_INSTANCE + "gone")
    machine, this_boot, *rest = processes.reference(os.getpid()).split("/")
    ended = "/".join([machine, boot or this_boot, *rest]) + "0"  # another start time
    world.sql("update workboard_private.leases set process = %s", ended)
    (run,) = rows.run("true").json["runs"]
    assert run["detail"].startswith(f"attempt {attempt} of 3")


def test_paused_board_starts_nothing(rows):
    rows.add()
    rows.world.sql("insert into workboard_private.pauses values ('', null, now()) returning repo")
    assert rows.outcomes("true") == []


def test_paced_account_starts_only_the_urgent_rows(rows):
    now, meter = datetime.now(UTC).timestamp(), rows.world.folder / "meter.json"
    meter.write_text(json.dumps({"data_at": now, "window_minutes": 10080, "used_percent": 60, "resets_at": now + 5e5}))
    rows.world.configure(f'[vendors.scripted]\nunmetered = false\nusage_command = "cat {meter}"')
    later, urgent = (rows.world.add(kind="research", labels=(LABEL,), priority=priority) for priority in (2, 1))
    result = rows.run("true")
    assert [run["key"] for run in result.json["runs"]] == [f"row:{urgent}"]
    assert "paced: 60%" in rows.world.workboard("budget").out
    assert rows.world.row(later)["state"] == "ready"


def test_runner_wakes_for_a_new_row_long_before_its_next_poll(rows):
    stop, said, session = Stop(), [], rows.world.session("a")
    request = start.RunRequest(["true"], runner={"interval": timedelta(days=1)})
    listeners = "select pid from pg_stat_activity where datname = current_database() and query = 'listen workboard'"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(start.run, session, request, SimpleNamespace(say=said.append, warn=said.append), stop)
        try:
            wait_for(lambda: rows.world.sql(listeners))
            key = rows.add().key
            wait_for(lambda: any(line.startswith(f"{key} started") for line in said))
        finally:
            stop.give()
