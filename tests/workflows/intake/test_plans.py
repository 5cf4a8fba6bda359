"""`work-task plan` files a campaign and its rows, all or nothing, and can be run again."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.autopilot import running
from tests.support.world import BRIEF, git, wait_for
from workboard.api import Workboard
from workboard.mcp.tools import TOOLS
from workboard.workflows.intake import plans
from workboard.workflows.intake.plan_file import MAX_ROWS, PLAN

EXAMPLES = Path(__file__).parents[3] / "roster/plans"


def table(key, after=(), **fields):
    fields = {"title": f"Do {key}", "body": BRIEF, "after": list(after)} | fields
    return f"[rows.{key}]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())


@pytest.fixture
def write(tmp_path):
    def written(*tables, head='title = "A plan"\n'):
        (tmp_path / "work.toml").write_text(head + "".join(tables))
        return tmp_path / "work.toml"

    return written


def ids(answer):
    return {row["key"]: row["id"] for row in answer["rows"]}


def actions(answer):
    return {row["key"]: row["action"] for row in answer["rows"]}


def count(world):
    return world.sql("select count(*) from workboard.board")[0]["count"]


def test_plan_becomes_a_campaign_whose_rows_wait_for_keys_and_row_ids(world, write):
    world.repo()
    earlier = world.add()
    last = table("last", ["first", earlier], priority=0, labels=["ui"], paths=["src/./a"], not_before="2h")
    answer = world.ok("plan", write(last, table("first"), table("vague", body=""), head=""), "--repo", "api")
    assert (answer["created"], answer["updated"]) == (3, 0)
    campaign, rows = world.row(answer["campaign"]), {key: world.row(row) for key, row in ids(answer).items()}
    assert (campaign["title"], campaign["kind"], campaign["state"]) == ("work", "campaign", "ready")
    assert {(row["parent"], row["repo"]) for row in rows.values()} == {(campaign["id"], "api")}
    assert {key: row["state"] for key, row in rows.items()} == {"first": "ready", "last": "ready", "vague": "inbox"}
    last = rows["last"]
    assert (last["after"], last["priority"], last["labels"]) == ([earlier, rows["first"]["id"]], 0, ["ui"])
    assert (last["paths"], (last["not_before"] - last["created_at"]).total_seconds()) == (["src/a"], 7200)


def test_values_are_text_and_other_values_make_another_campaign(world, write):
    plan = write(table("a", title="Pay $$5 or $HOME, not $${x}, for ${what}"), head='title = "One title"\n')
    value = '"\\ ${what} $$ = ]'
    first = world.ok("plan", plan, "--set", f"what={value}")
    assert world.row(ids(first)["a"])["title"] == "Pay $5 or $HOME, not ${x}, for " + value
    again = world.ok("plan", plan, "--set", f"what={value}", "--set", "spare=1")
    assert (again["campaign"], again["created"], again["unused_values"]) == (first["campaign"], 0, ["spare"])
    assert world.ok("plan", plan, "--set", "what=tea")["campaign"] != first["campaign"]


def test_filing_again_updates_untouched_rows_adds_new_ones_and_leaves_the_rest(world, write):
    keys = ["plain", "taken", "edited", "cancelled"]
    others = table("same", not_before="1h"), table("x"), table("y", ["x"])
    first = ids(world.ok("plan", write(*map(table, keys), table("vague", body=""), table("gone"), *others)))
    world.ok("take", first["taken"], seat="a")
    world.ok("edit", first["edited"], "--priority", "1")
    world.ok("move", first["cancelled"], "cancelled", "--reason", "No.")
    world.ok("note", first["plain"], "A note is no change.")

    changed = [table(key, ["new"], body=BRIEF + " Quickly.") for key in keys]
    plan = write(*changed, table("vague"), others[0], table("x", ["y"]), table("y"), table("new"))
    answer = world.ok("plan", plan)
    kept, updated = dict.fromkeys(keys[1:], "kept"), dict.fromkeys(["plain", "vague", "x", "y"], "updated")
    assert actions(answer) == kept | updated | {"same": "unchanged", "new": "created"}
    assert (answer["created"], answer["updated"], answer["dropped"]) == (1, 4, [first["gone"]])
    assert [world.row(first[key])["body"] == BRIEF for key in keys] == [False, True, True, True]
    assert [world.row(first[key])["after"] for key in ("plain", "x", "y")] == [[ids(answer)["new"]], [first["y"]], []]
    assert world.row(first["vague"])["state"] == "ready"

    events = world.sql("select count(*) from workboard.events")
    assert world.ok("plan", plan)["updated"] == 0
    assert world.sql("select count(*) from workboard.events") == events


def test_edited_title_renames_the_campaign_and_other_work_in_the_same_file_does_not(world, write):
    first = world.ok("plan", write(table("a"), table("b")))
    renamed = write(table("a"), table("b"), head='title = "A better name"\n')
    for flags in (["--dry-run"], [], []):
        answer = world.ok("plan", renamed, *flags)
        assert (answer["campaign"], ids(answer)) == (first["campaign"], ids(first))
    assert world.row(first["campaign"])["title"] == "A better name"
    assert world.ok("plan", write(table("a", title="Paint"), table("b"), head='title = "Shed"\n'))["created"] == 2


def test_untitled_files_of_one_name_are_two_plans(world, tmp_path):
    for folder in "xy":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "plan.toml").write_text(table("a", title=f"Do {folder}"))
    assert [world.ok("plan", tmp_path / folder / "plan.toml")["created"] for folder in "xyx"] == [1, 1, 0]


def test_plan_from_python_is_its_campaigns_next_step(world, write):
    with Workboard("operator", world.session().settings) as board:
        assert board.plan(write(table("a", title="Do ${x}"), table("b", ["a"])), {"x": "it"}).created == 2
    assert world.ok("campaign", "--check")["without_next_step"] == []


def test_new_row_reopens_a_finished_campaign(world, write):
    campaign = world.ok("plan", write(table("a")))["campaign"]
    world.ok("move", campaign, "cancelled", "--reason", "Over.")
    world.ok("plan", write(table("a")))
    assert world.row(campaign)["state"] == "cancelled"
    world.ok("plan", write(table("a"), table("b")))
    assert world.row(campaign)["state"] == "ready"


def test_fault_names_its_line_and_files_nothing(world, write):
    faults = {
        table("b", ["c"]) + table("c", ["b"]): "line 9: rows.b.after: a cycle: b after c after b",
        table("b", ["b"]): "line 9: rows.b.after: a cycle",
        table("b", ["aa"]): "line 9: rows.b.after[1]: 'aa' is neither a key of this plan nor a row's id. Did you mean",
        table("b", [True]): "line 9: rows.b.after[1]",
        table("b", [99]): "line 9: rows.b.after: there is no row 99",
        table("b", title="${what}"): "line 7: rows.b.title: ${what} has no value",
        table("b", body="${HOME:-x}"): "line 8: rows.b.body: ${ begins no ${NAME}",
        '[rows.b]\ntitle = "x"\nbody = """\nOne.\n${two}"""': "line 10: rows.b.body: ${two} has no value",
        table("b", prority=1): "line 10: rows.b.prority: unknown key. Did you mean 'priority'?",
        table("b", priority=9): "line 10: rows.b.priority: a priority runs from 0",
        table("b", repo="nowhere"): "line 10: rows.b.repo: repository 'nowhere' is not in the roster",
        table("b", paths=["src"]): "line 10: rows.b.paths: paths and --shared reserve files in a repository",
        table("b", not_before="soon"): "line 10: rows.b.not_before: 'soon' is neither",
        table("b", title="x" * 501): "line 7: rows.b.title: the title has 501 characters",
        table("a"): "line 6: rows.a: defined twice",
        "[rows.b]\n": "line 6: rows.b: the key 'title' is missing",
        '[rows.""]\ntitle = "x"': "line 6",
        "[rows.b\n": "line 6: not valid TOML",
    }
    for fault, words in faults.items():
        assert words in world.fails(2, "plan", write(table("a"), fault))["message"]
    assert len(world.fails(2, "plan", write(table("a"), head='repo = "nowhere"\n'))["message"].splitlines()) == 1
    assert "has no rows" in world.fails(2, "plan", write())["message"]
    assert "NAME=VALUE" in world.fails(2, "plan", write(table("a")), "--set", "what")["message"]
    assert count(world) == 0


def test_cycle_through_a_row_that_was_touched_undoes_the_whole_filing(world, write):
    first = ids(world.ok("plan", write(table("a"), table("b", ["a"]))))
    world.ok("edit", first["b"], "--priority", "1")
    assert world.fails(1, "plan", write(table("new"), table("a", ["b"]), table("b")))["code"] == "cycle"
    outside = world.ok("add", "Something else", "--after", first["a"])["row"]["id"]
    assert world.fails(1, "plan", write(table("new", [outside]), table("a", ["new"])))["code"] == "cycle"
    assert count(world) == 4


def test_dry_run_shows_the_tree_the_verdicts_and_what_can_run_side_by_side(world, write):
    world.repo()
    tables = table("a", paths=["src"]), table("b", paths=["src/b"]), table("c"), table("d", ["a", "c"], body="TODO")
    shown = world.task("plan", write(*tables, table("e", shared=True)), "--repo", "api", "--dry-run").out
    assert "  c [ready] Do c (created)\n    d [inbox] Do d (created; after a, c)\n      its brief is refused" in shown
    assert "1. a, c\n2. b, d\n3. e\n" in shown
    assert count(world) == 0


def test_rows_share_a_wave_exactly_if_one_can_be_taken_beside_the_other(world, write):
    world.repo()
    world.repo("web")
    claims = [
        {},
        {"shared": True},
        *({"paths": [path]} for path in (".", "src", "src/api", "src/api/x.py", "src/api2")),
    ]
    claims += [{"shared": True, "repo": "web"}, {"paths": ["src"], "repo": "web"}, {"paths": ["src"], "kind": "review"}]
    tables = {f"r{at}": table(f"r{at}", **claim) for at, claim in enumerate(claims)}
    rows = ids(world.ok("plan", write(*tables.values()), "--repo", "api"))
    for held in ("r1", "r4"):
        world.ok("take", rows[held], "--no-worktree", seat="a")
        free = {row["id"] for row in world.ok("ls", "--free")["rows"]}
        for other in tables.keys() - {held}:
            pair = world.ok("plan", write(tables[held], tables[other]), "--repo", "api", "--dry-run")["rows"]
            assert (pair[0]["wave"] == pair[1]["wave"]) == (rows[other] in free), (held, other)
        world.ok("release", "--to", "cancelled", "--reason", "Seen.", seat="a")
        del tables[held]


def test_plan_reads_the_same_however_it_was_saved(world, tmp_path):
    text = f'title = "Café"\n[rows.a]\ntitle = "Do a"\nnot_before = 2999-01-01\nbody = """\n{BRIEF}\nMore."""\n'
    for at, (newline, encoding) in enumerate([("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]):
        (tmp_path / f"{at}.toml").write_text(text, encoding, newline=newline)
        answer = world.ok("plan", tmp_path / f"{at}.toml")
        assert actions(answer) == {"a": "unchanged" if at else "created"}
    assert world.row(ids(answer)["a"])["body"] == f"{BRIEF}\nMore."


def test_plan_past_a_limit_is_refused(world, write):
    many = write(*(f'[rows.r{n}]\ntitle = "x"\n' for n in range(MAX_ROWS + 1)))
    assert "the limit is 1,000" in world.fails(2, "plan", many)["message"]
    assert "larger than the limit" in world.fails(2, "plan", write("#" * PLAN.max_bytes))["message"]
    swollen = write(table("a", body="${x}" * 10_000))
    assert "larger than the limit" in world.fails(2, "plan", swollen, "--set", "x=" + "y" * 10_000)["message"]


def test_plan_filed_by_several_at_once_is_filed_once(world, write):
    source, sessions = plans.load(write(table("a"), table("b", ["a"]))), [world.session(seat) for seat in "abc"]
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda session: plans.file_plan(session, source, {}), sessions))
    assert (sorted(report.created for report in reports), count(world)) == ([0, 0, 2], 3)


def test_agent_files_a_plan_over_mcp_as_text(world):
    tool = TOOLS["plan"].checked({"text": 'title = "${t}"\n' + table("a"), "set": "t=From a seat"})
    campaign = world.row(tool.run(world.session("a")).campaign)
    assert (campaign["title"], campaign["created_by"]) == ("From a seat", "a")


@pytest.mark.parametrize("example", sorted(EXAMPLES.iterdir()), ids=lambda path: path.name)
def test_example_plan_is_ready_with_no_warning(world, example):
    world.repo()
    answer = world.ok("plan", example, "--repo", "api", "--set", "what=the search", "--set", "path=src/search")
    assert {(row["state"], *row["warnings"]) for row in answer["rows"]} == {("ready",)}


@pytest.mark.slow
def test_twenty_rows_go_from_a_file_to_merged_with_no_other_command(world, write):
    repository = world.repo(keys="approvals = 0\nauto_merge = true")
    work = "ls *.txt > $(basename $PWD).txt; git add .; git commit -qm Work; work-task release --to in_review --open-pr"
    seats = dict.fromkeys("abc", f'vendor = "scripted", run = "{work}"')
    world.configure('[autopilot]\ninterval = "1s"', seats=seats)
    plan = write(*(table(f"r{n}", [f"r{n - 5}"] * (n >= 5)) for n in range(20)))
    campaign = world.ok("plan", plan, "--repo", "api")["campaign"]
    with running():
        wait_for(lambda: world.row(campaign)["state"] == "done", 800)
    wait_for(lambda: not any(each["running"] for each in world.workboard("health", "--json").json["runners"]))
    assert world.row(campaign)["evidence"].endswith("20 done, 0 cancelled")
    assert len(git(repository.origin, "ls-tree", "--name-only", "main").split()) == 21
