import json
import random

import pytest

from tests.support.world import BRIEF
from workboard.core import text
from workboard.core.rows import Kind


def listed(world, *argv, **who):
    return [row["id"] for row in world.ok("ls", *argv, **who)["rows"]]


@pytest.mark.parametrize("kind", Kind)
def test_add_keeps_every_field(world, kind):
    world.configure('[repos.api]\npath = "api"')
    first = world.add()
    flags = ["--kind", kind, "--repo", "api", "--priority", 0, "--label", "x", "--label", "y", "--label", "x"]
    flags += ["--after", first, "--parent", first, "--path", "./src//api/", "--shared"]
    row = world.ok("show", world.ok("add", " Accept\nempty files ", "--body", BRIEF, *flags)["row"]["id"])["row"]
    expected = {"title": "Accept empty files", "kind": kind, "state": "inbox", "priority": 0, "repo": "api"}
    expected |= {"labels": ["x", "y"], "after": [first], "parent": first, "paths": ["src/api"], "shared": True}
    expected |= {"body": BRIEF, "notes": [], "holder": None, "source_id": None, "evidence": None}
    assert expected.items() <= row.items()


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ([" "], "title"),
        (["x" * 501], "500"),
        (["a\0b"], "NUL"),
        (["caf\udce9"], "UTF-8"),
        (["t", "--priority", 5], "priority"),
        (["t", "--kind", "epic"], "epic"),
        (["t", "--repo", "nowhere"], "nowhere"),
        (["t", "--after", 99], "99"),
        (["t", "--after", 10**30], str(10**30)),
        (["t", "--parent", 99], "99"),
        (["t", "--path", "src"], "repository"),
        (["t", "--body-file", "/no/such/file"], "/no/such/file"),
    ],
)
def test_bad_input_names_its_cause_and_adds_nothing(world, argv, cause):
    assert cause in world.fails(2, "add", *argv)["message"]
    assert world.ok("ls", "--all")["total"] == 0


@pytest.mark.slow
def test_each_text_is_taken_up_to_its_limit_and_refused_past_it(world):
    world.configure('[repos.api]\npath = "api"')
    row, question = world.add(repo="api", kind="research", ready=False), world.add(kind="question")
    limits = {
        ("edit", row, "--title"): text.MAX_TITLE,
        ("edit", row, "--body"): text.MAX_BRIEF,
        ("edit", row, "--label"): text.MAX_LABEL,
        ("edit", row, "--path"): text.MAX_PATH,
        ("ls",): text.MAX_SEARCH,
        ("note", row): text.MAX_NOTE,
        ("remember",): text.MAX_NOTE,
        ("ask",): text.MAX_NOTE,
        ("answer", question): text.MAX_NOTE,
        ("move", row, "blocked", "--reason"): text.MAX_NOTE,
        ("move", row, "ready", "--waive-brief"): text.MAX_NOTE,
        ("take", row, "--no-worktree", "--unit"): text.MAX_LABEL,
        ("release", "--to", "done", "--evidence"): text.MAX_NOTE,
    }
    # Four bytes each and no pattern, so that Postgres can't compress it to fit an index.
    widest = "".join(map(chr, random.Random(0).choices(range(0x20000, 0x2A000), k=1000))) * 1000
    for argv, limit in limits.items():
        assert f"the limit is {limit:,}" in world.fails(2, *argv, widest[:limit] + "x")["message"], argv
        world.ok(*argv, widest[:limit])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_brief_is_read_from_a_file_as_editors_save_it(world, tmp_path, encoding):
    (tmp_path / "brief").write_bytes("Café\r\nau lait".encode(encoding))
    row = world.ok("add", "Coffee", "--body-file", tmp_path / "brief")["row"]["id"]
    assert world.row(row)["body"] == "Café\nau lait"


def test_add_refuses_a_near_duplicate_of_an_unfinished_row_and_names_it(world):
    first = world.ok("add", "Fix the login timeout on the settings page")["row"]["id"]
    for title in ("fix login timeouts in settings page!", "Fix the login timeout on the setings page"):
        refusal = world.fails(1, "add", title)
        assert (refusal["duplicate_of"], f"row {first}" in refusal["message"]) == (first, True)
    world.ok("add", "Fix the signup timeout on the settings page")
    again = world.ok("add", "Fix the login timeout on the settings page", "--allow-duplicate")["row"]["id"]
    for row in (first, again):
        world.ok("move", row, "cancelled", "--reason", "Not wanted.")
    world.ok("add", "Fix the login timeout on the settings page")


def test_the_same_title_in_another_repository_is_other_work(world):
    world.configure('[repos.api]\npath = "api"\n[repos.web]\npath = "web"')
    world.ok("add", "Update the lock file", "--repo", "api")
    world.ok("add", "Update the lock file", "--repo", "web")
    world.fails(1, "add", "Update the lock file", "--repo", "web")


def test_ls_orders_filters_and_counts(world):
    world.configure('[repos.api]\npath = "api"')
    late, urgent = (
        world.add(priority=3, labels=("x", "y")),
        world.add(priority=0, repo="api", kind="fix", labels=("x",)),
    )
    inbox, waiting, done = world.add(ready=False), world.add(after=(late,)), world.add(priority=0)
    world.ok("move", done, "done", "--evidence", "Seen.")
    world.ok("take", late, seat="a")
    assert listed(world) == [urgent, inbox, waiting, late]
    assert listed(world, "--all") == [urgent, inbox, waiting, late, done]
    assert listed(world, "--state", "done", "--state", "inbox") == [inbox, done]
    assert listed(world, "--repo", "api") == listed(world, "--kind", "fix") == listed(world, "--free") == [urgent]
    assert listed(world, "--label", "x", "--label", "y") == listed(world, "--mine", seat="a") == [late]
    assert listed(world, "--mine", seat="b") == []
    page = world.ok("ls", "--limit", 1)
    assert (len(page["rows"]), page["total"]) == (1, 4)
    assert world.ok("ls", "--repo", "api", "--all")["total"] == 1
    world.fails(2, "ls", "--repo", "nowhere")


def test_a_limit_of_zero_lifts_the_limit(world):
    for _ in range(51):
        world.add()
    assert (len(listed(world)), len(listed(world, "--limit", 0))) == (50, 51)


def test_ls_searches_titles_and_briefs_with_titles_first(world):
    in_body = world.add("Speed up sign-in", body="The retries in src/auth.py are slow.")
    in_title = world.add("Retry failed webhooks", body="")
    stop_words = world.add("To be or not to be", body="")
    assert listed(world, "retrying") == [in_title, in_body]
    assert listed(world, "auth", "retry") == listed(world, "src/auth.py") == [in_body]
    assert listed(world, "not to be") == [stop_words]
    assert listed(world, "'; drop table rows; -- & | ! :* %") == []


@pytest.mark.parametrize("state", ["blocked", "cancelled"])
def test_blocked_and_cancelled_need_a_reason(world, state):
    row = world.add()
    world.fails(2, "move", row, state)
    assert world.ok("move", row, state, "--reason", "No key.")["row"]["reason"] == "No key."
    assert world.ok("move", row, "ready")["row"]["reason"] is None


def test_a_move_into_review_respects_reservations_as_a_take_does(world):
    world.configure('[repos.api]\npath = "api"\nmax_units = 1')
    held, inside, beside, alone, last = (
        world.add(repo="api", kind="research", **fields)
        for fields in ({"paths": ("src",)}, {"paths": ("src/x.py",)}, {"paths": ("docs",)}, {"shared": True}, {})
    )
    world.ok("take", held, "--no-worktree", seat="a")
    assert world.fails(1, "move", inside, "in_review")["code"] == "overlap"
    assert world.row(inside)["state"] == "ready"
    assert world.fails(1, "move", alone, "in_review")["code"] == "shared"
    world.ok("move", beside, "in_review")

    world.ok("release", "--to", "ready", seat="a")
    world.ok("move", beside, "ready")
    world.ok("move", alone, "in_review")
    assert world.fails(1, "move", last, "in_review")["code"] == "shared"


@pytest.mark.parametrize("relation", ["--after", "--parent"])
def test_relations_make_no_cycles(world, relation):
    one, two, three = world.add(), world.add(), world.add()
    world.ok("edit", two, relation, one)
    world.ok("edit", three, relation, two)
    assert world.fails(1, "edit", one, relation, three)["code"] == "cycle"
    assert world.fails(1, "edit", one, relation, one)["code"] == "cycle"


def test_edit_adds_removes_and_keeps_what_was_there_in_the_log(world):
    other = world.add()
    row = world.add("Old title", ready=False, labels=("x", "y"), after=(other,), parent=other)
    world.ok(
        "edit", row, "--title", "Zebra", "--label", "z", "--remove-label", "x", "--remove-after", other, "--parent", 0
    )
    assert {"labels": ["y", "z"], "after": [], "parent": None, "revision": 2}.items() <= world.row(row).items()
    assert listed(world, "zebra") == [row]
    assert (
        world.sql("select data from workboard.events where kind = 'edited'")[0]["data"]["was"]["title"] == "Old title"
    )
    assert world.fails(1, "edit", row, "--title", "Late", "--revision", 1)["code"] == "conflict"


def test_a_row_that_is_past_the_limit_on_dependencies_can_be_edited_but_not_lengthened(world, monkeypatch):
    monkeypatch.setattr(text, "MAX_LIST", 1)
    one, two, three = world.add(), world.add(), world.add()
    row = world.add(after=(one, two))
    world.ok("edit", row, "--priority", 0)
    assert world.fails(2, "edit", row, "--after", three)["code"] == "too_long"


def test_a_kind_cannot_be_changed_to_dodge_the_evidence(world):
    row = world.add()
    world.ok("take", row, seat="a")
    assert world.fails(1, "edit", row, "--kind", "research", seat="a")["code"] == "held"


def test_the_brief_check_guards_every_way_into_ready(world):
    assert world.fails(1, "add", "Tidy up", "--body", "As discussed.", "--ready")["problems"]
    assert world.ok("ls")["total"] == 0
    assert world.fails(1, "move", world.add(ready=False, body=""), "ready")["code"] == "brief"
    assert world.fails(1, "edit", world.add(), "--body", "TBD")["code"] == "brief"


def test_a_brief_may_cite_only_rows_that_exist(world):
    other = world.add()
    assert "row 4040" in world.fails(1, "add", "Parser", "--body", f"{BRIEF} See row 4040.", "--ready")["message"]
    world.ok("add", "Parser", "--body", f"{BRIEF} See row {other}.", "--ready")


def test_a_bare_number_is_the_forges_in_a_repository_that_has_one(world):
    world.repo("plain")
    world.repo("hosted", 'forge = "github"')
    add = ("add", "Backport", "--ready", "--body")
    assert '"PR #4040"' in world.fails(1, *add, f"{BRIEF} See #4040.", "--repo", "plain")["message"]
    world.fails(1, *add, f"{BRIEF} See row #4040.", "--repo", "hosted")
    world.ok(*add, f"{BRIEF} See #4040.", "--repo", "hosted")


def test_a_waiver_needs_a_reason_is_logged_and_ends_with_the_words_it_covered(world):
    row = world.add(ready=False, body="")
    world.fails(2, "move", row, "ready", "--waive-brief", " ")
    world.ok("move", row, "ready", "--waive-brief", "The title says it all.")
    [event] = world.sql("select seat, data from workboard.events where kind = 'brief_waived'")
    assert event == {"seat": "operator", "data": {"reason": "The title says it all."}}
    world.ok("edit", row, "--body", BRIEF)
    assert world.row(row)["brief_waiver"] is None


@pytest.mark.parametrize(("command", "code"), [("grep -q parse.py", 0), ("echo Too vague.; exit 1", 1), ("exit 7", 69)])
def test_the_rosters_command_adds_its_judgement(world, command, code):
    world.configure(f"[briefs]\ncommand = {json.dumps(command)}")
    result = world.task("add", "Parser", "--body", BRIEF, "--ready")
    assert result.code == code
    assert ("Too vague" in result.err) == (code == 1)


def test_the_rosters_command_runs_in_the_rosters_folder_wherever_the_seat_is(world, monkeypatch):
    world.configure('[briefs]\ncommand = "sh judge.sh"')
    (world.home / "judge.sh").write_text("echo Too vague.; exit 1")
    (world.folder / "judge.sh").write_text("exit 0")
    monkeypatch.chdir(world.folder)
    assert "Too vague" in world.fails(1, "add", "Parser", "--body", BRIEF, "--ready")["message"]


def test_show_gives_a_cleared_seat_all_that_it_needs(world):
    before = world.add("Lay the ground", kind="research")
    world.ok("move", before, "done", "--evidence", "Seen.")
    row = world.add(after=(before,))
    world.ok("note", row, "Mind the BOM.", seat="b")
    world.ok("take", row, seat="a")
    world.ok("release", "--to", "ready", "--reason", "Ran out of quota.", seat="a")
    shown = world.task("show", row).out
    for words in (
        BRIEF,
        "b: Mind the BOM.",
        "is done: Lay the ground",
        "Ran out of quota.",
        f"Next: work-task take {row}",
    ):
        assert words in shown


def test_the_case_of_a_label_is_ignored_when_it_is_added_or_removed(world):
    row = world.add(labels=("Bug", "UI"))
    assert world.ok("edit", row, "--label", "bug", "--remove-label", "ui")["row"]["labels"] == ["Bug"]


def test_a_date_from_before_time_zones_is_read_in_any_zone(world, monkeypatch):
    monkeypatch.setenv("PGTZ", "Europe/Berlin")
    row = world.add()
    world.sql("update workboard_private.rows set created_at = '1850-01-01Z'")
    assert world.ok("show", row)["row"]["created_at"] == "1850-01-01T00:00:00.000000+00:00"
