"""A change's whole life, as the morning's report and the scorecard tell it."""

from pathlib import Path

from tests.support.transcripts import Agent, of_requests, recorded
from tests.support.world import commit, git
from workboard.board import dashboards


def hand_in(world, row, seat, model, name=None):
    agent = Agent(world, seat, model=model)
    worktree = Path(world.ok("take", row, seat=seat)["lease"]["worktree"])
    head = commit(worktree, name or f"{row}.txt")
    git(worktree, "push", "-q", "origin", "HEAD")
    world.ok("release", "--to", "in_review", seat=seat)
    agent.answer(), agent.stop()
    return head


def review(world, row, head, *verdict):
    agent = Agent(world, "c", model="reader")
    world.ok("take", *world.ok("show", row)["row"]["change"]["review_rows"], seat="c")
    world.ok("review", row, "--commit", head, "--verdict", *verdict, seat="c")
    agent.answer(), agent.stop()


def test_the_morning_tells_what_merged_came_back_and_was_used(world):
    world.repo(keys="review_rows = true")
    reworked, smooth = world.add("Parse it", repo="api"), world.add(repo="api")
    review(world, reworked, hand_in(world, reworked, "a", "opus"), "changes", "--comment", "It has no test.")
    review(world, reworked, hand_in(world, reworked, "a", "opus"), "approve")
    review(world, smooth, hand_in(world, smooth, "b", "sonnet"), "approve")
    world.pass_time(600)
    for row in (reworked, smooth):
        assert world.workboard("merge", row, seat="operator").code == 0
    question = world.add("Which port?", kind="question")
    world.ok("answer", world.add(kind="question"), "Yes.")
    assert [recorded(world, row) for row in (reworked, smooth)] == [of_requests(4), of_requests(2)]

    morning = world.workboard("report", "--since", "12h", "--json").json
    assert [(line["rows"], line["tokens"]) for line in morning["merged"]] == [([reworked], 4920), ([smooth], 2460)]
    [back] = morning["returned"]
    assert (back["row_id"], back["causes"], back["reason"]) == (reworked, ["changes_requested"], "It has no test.")
    used = {line["model"]: line["output_tokens"] for line in morning["usage"]}
    assert used == {"opus": 60, "reader": 90, "sonnet": 30}
    assert [line["row_id"] for line in morning["operator"]] == [question]
    # Three reviews and a question are done too, each in a moment.
    assert [(line["done"], line["median_cycle_time"] >= 600) for line in morning["cycle_time"]] == [(2, True)]
    assert sum(line["done"] for line in morning["throughput"]) == 2
    assert sum(day.done for day in dashboards.trends(world.session().board, 2).days) == 2
    shown = world.workboard("report", "--since", "12h").out
    assert all(words in shown for words in ("Parse it", "It has no test.", "4,920", "Which port?"))

    scores = "select model, merged, approved_first, returns_by_cause, tokens_per_change from workboard.scorecard"
    expected = [("opus", 1, 0, {"changes_requested": 1}, 4920), ("sonnet", 1, 1, {}, 2460)]
    world.sql("set role workboard_reader")
    assert [tuple(line.values()) for line in world.sql(scores)] == expected
    world.sql("reset role")

    world.pass_time(13 * 3600)
    later = world.workboard("report", "--since", "12h", "--json").json
    assert [later[name] for name in ("merged", "returned", "usage", "scorecard", "throughput")] == [[]] * 5


def test_a_killed_reviewer_is_counted_and_the_morning_says_why_a_row_came_back_or_is_blocked(world):
    world.repo(keys="review_rows = true")
    first, second = world.add(repo="api"), world.add(repo="api")
    heads = {row: hand_in(world, row, "a", "opus", name="same.txt") for row in (first, second)}
    review(world, second, heads[second], "approve")
    reviewer = Agent(world, "b")
    world.ok("take", *world.ok("show", first)["row"]["change"]["review_rows"], seat="b")
    world.ok("review", first, "--commit", heads[first], "--verdict", "approve", seat="b")
    reviewer.answer()
    assert world.ok("show", first)["row"]["usage"] == of_requests(2)

    world.workboard("merge", "--batch", seat="operator"), world.workboard("reconcile", seat="operator")
    world.ok("move", world.add(), "blocked", "--reason", "No key")
    morning = world.workboard("report", "--since", "12h", "--json").json
    [back] = morning["returned"]
    assert (back["row_id"], back["causes"], "same.txt" in back["reason"]) == (second, ["conflict"], True)
    assert [line["reason"] for line in morning["operator"]] == ["No key"]


def test_what_an_import_closed_is_not_work_done_today(world):
    tasks = world.folder / "backlog/tasks"
    tasks.mkdir(parents=True)

    def write(number, status):
        front = f"id: task-{number}\ntitle: Task {number}\nstatus: {status}\ncreated_date: '2024-06-01'"
        (tasks / f"task-{number}.md").write_text(f"---\n{front}\n---\n\nLook into it.\n")

    for statuses in (("Done", "To Do", "To Do"), ("Done", "Done", "To Do")):
        for number, status in enumerate(statuses, 1):
            write(number, status)
        assert world.workboard("import", tasks.parent).code == 0
    report = world.workboard("report", "--json").json
    assert (report["rows"][0]["done"], report["throughput"], report["cycle_time"]) == (2, [], [])
    assert dashboards.trends(world.session().board, 1).days[0].done == 0

    world.ok("move", 3, "done", "--evidence", "It was done here.")
    assert sum(day.done for day in dashboards.trends(world.session().board, 2).days) == 1  # midnight may have passed
