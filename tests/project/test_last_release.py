"""What the last release stored opens whole, and what it started keeps working after an upgrade."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import psycopg
import pytest

from tests.support import tools
from tests.support.mcp_wire import Wire
from tests.support.postgres import local_server
from tests.support.release import DATA, RELEASED, Release
from tests.support.tmux import private_tmux
from tests.support.world import BIN, commit, finish, git, run_in_process, wait_for
from workboard.board import definitions, schema
from workboard.board.connection import connect

ROWS = json.loads((DATA / "rows.json").read_text())


def run(program, *argv, seat="operator", code=0):
    """Run a command of this checkout."""
    result = run_in_process(program, [*argv, "--json"], {"WORKBOARD_SEAT": seat, "WORKBOARD_INSTANCE": f"in-{seat}"})
    assert result.code == code, result
    return result.json


def show(row):
    return run("work-task", "show", row)["row"]


def query(url, statement):
    with psycopg.connect(url) as connection:
        return connection.execute(statement).fetchall()


def lacking(old, new, path="$"):
    """Where `new` has lost or changed a value of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key in old for place in lacking(old[key], new.get(key, ...), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [place for index, item in enumerate(old) for place in lacking(item, new[index], f"{path}[{index}]")]
    return [] if old == new else [f"{path}: {old!r} is now {new!r}"]


def assert_exports_all_that_the_release_did():
    exported = [json.loads(line) for line in run_in_process("workboard", ["export"]).out.splitlines()]
    _header, *lines = map(json.loads, (DATA / "export.jsonl").read_text().splitlines())
    for line in lines:
        # An export writes a live lease as ended at that moment, so only ended ones can be compared.
        if line["type"] != "end" and line.get("outcome") != "abandoned":
            assert min((lacking(line, each) for each in exported if each.get("type") == line["type"]), key=len) == []


def assert_open_work_has_its_changes(url):
    waits = {tuple(rows): waits_for for rows, waits_for in query(url, "select rows, waits_for from workboard.changes")}
    assert waits == {
        (ROWS["approved"],): "unread",
        (ROWS["unreviewed"],): "needs_approval",
        (ROWS["returned"],): "row_ready",
        (ROWS["shared_docs"], ROWS["shared_security"]): "needs_human",
    }


@pytest.fixture
def home(tmp_path, empty_database, monkeypatch):
    """A state folder with the release's roster and repository, and a database with no board."""
    home = tmp_path / "home"
    (home / "api").mkdir(parents=True)
    shutil.copy(DATA / "roster.toml", home)
    git(home / "api", "clone", "-q", "--bare", "-b", "main", DATA / "api.bundle", "origin.git")
    git(home / "api", "clone", "-q", "origin.git", "clone")
    monkeypatch.setenv("WORKBOARD_HOME", str(home))
    monkeypatch.setenv("WORKBOARD_URL", empty_database)
    return home


def test_the_releases_roster_is_read_with_no_warning(home):
    assert run("workboard", "roster", "check")["warnings"] == []


@pytest.mark.slow
def test_the_releases_backup_is_restored_whole_and_work_goes_on(home, empty_database):
    run("workboard", "db", "restore", DATA / "board.backup")
    assert_exports_all_that_the_release_did()
    assert query(empty_database, "select outcome from workboard.dispatches order by id") == [("refused",), ("started",)]
    assert query(empty_database, "select seat from workboard_private.watches") == [("d",)]
    for (view,) in query(empty_database, "select viewname from pg_views where schemaname = 'workboard'"):
        query(empty_database, f"select * from workboard.{view}")
    assert [show(row)["id"] for row in ROWS.values()] == list(ROWS.values())

    assert_open_work_has_its_changes(empty_database)
    run("workboard", "roster", "sync")
    run("workboard", "merge", ROWS["shared_docs"], code=1)  # the other row of its branch needs a human's approval
    run("workboard", "merge", ROWS["unreviewed"], code=1)
    run("workboard", "merge", ROWS["approved"])
    assert show(ROWS["approved"])["state"] == "done"


def test_the_releases_export_is_imported_whole(home, empty_database):
    run("workboard", "init")
    assert run("workboard", "import", DATA / "export.jsonl")["skipped"] == []
    assert_exports_all_that_the_release_did()
    assert_open_work_has_its_changes(empty_database)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["15", "16", "17", "18.6"])
def test_the_releases_backup_is_restored_on_every_supported_postgres(home, monkeypatch, version):
    monkeypatch.setenv("PATH", f"{tools.conda(f'postgresql={version}', any_user=True)}:{os.environ['PATH']}")
    with local_server() as url:
        monkeypatch.setenv("WORKBOARD_URL", url)
        assert query(url, "show server_version")[0][0].startswith(version)
        run("workboard", "db", "restore", DATA / "board.backup")
        assert_exports_all_that_the_release_did()


@pytest.fixture
def old(request, tmp_path, empty_database, monkeypatch):
    """The release with a board of its own. This checkout's commands find the same state folder and board."""
    release = Release(tmp_path, empty_database, getattr(request, "param", RELEASED))
    for name in ("WORKBOARD_HOME", "WORKBOARD_URL", "PATH"):
        monkeypatch.setenv(name, release.env[name])
    return release


@pytest.fixture
def start(old):
    """Starts a process of the release, which is ended with the test."""
    with ExitStack() as stack:

        def start(*argv, **how):
            process = stack.enter_context(old.spawn(*argv, **how))
            stack.callback(process.terminate)
            return process

        yield start


def upgrade_in_place(old):
    old.replace_code()
    assert run("workboard", "db", "upgrade")["before"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("old", ["d541a57", RELEASED], indirect=True)
def test_an_old_board_becomes_what_a_new_one_is(old, board_url):
    row = old.init().add("Parse empty files", "--repo", "api")
    old.task("take", row, seat="a")
    with connect(old.url) as upgraded, connect(board_url) as new:
        upgraded.execute("create view public.mine as select id, holder from workboard.board")
        assert run("workboard", "db", "upgrade")["changed"]
        identities = [{each.identity for each in definitions._objects(board)} for board in (upgraded, new)]
    assert identities[0] == identities[1]
    assert schema.status(old.url).current
    assert show(row)["lease"]["seat"] == "a"
    assert query(old.url, "select * from public.mine") == [(row, "a")]


@pytest.mark.slow
def test_the_releases_client_takes_a_row_through_its_whole_life_on_an_upgraded_board(old):
    old.init()
    run("workboard", "db", "upgrade")
    assert old.ok("workboard", "db", "upgrade")["after"] == schema.SCHEMA_LEVEL
    old.ok("workboard", "roster", "sync")
    row = old.add("Parse empty files", "--repo", "api")
    old.task("edit", row, "--priority", "1")
    worktree = old.task("take", "--next", seat="a")["lease"]["worktree"]
    old.task("extend", seat="a")
    old.task("note", row, "Half way.", seat="a")
    old.task("answer", old.task("ask", "Is a blank line empty?", seat="a")["row"]["id"], "Yes.")
    assert "Yes." in json.dumps(old.task("inbox", seat="a"))
    old.task("prime", seat="a")
    head = commit(worktree)
    git(worktree, "push", "-q", "origin", "HEAD")
    old.task("release", "--to", "in_review", "--evidence", "The tests pass.", seat="a")
    old.ok("workboard", "merge", row, code=1)
    old.review(row, head, "changes", seat="b")
    assert show(row)["state"] == "ready"

    head = old.submit(row, seat="a")
    old.review(row, head, "approve", seat="b")
    old.ok("workboard", "merge", row)
    assert old.task("show", row)["row"]["state"] == "done"
    git(old.repository.origin, "merge-base", "--is-ancestor", head, "main")
    assert old.task("watch", row, seat="a")["event"] == "done"
    for command in (("top",), ("report",), ("fleet", "status"), ("budget",), ("reconcile",), ("cleanup",)):
        old.ok("workboard", *command)
    assert finish(old.spawn("workboard", "export")).code == 0


@pytest.mark.slow
def test_a_seat_that_the_release_launched_is_sent_work_and_relaunched(old, monkeypatch):
    with private_tmux() as tmux:
        monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmux.socket))
        tmux("set-environment", "-g", "PYTHONPATH", old.code)
        old.init().ok("workboard", "seat", "launch", "a")
        upgrade_in_place(old)

        def state():
            return run("workboard", "seat", "status", "a")["seats"][0]["state"]

        wait_for(lambda: state() == "idle")
        row = old.add("Parse empty files", "--repo", "api")
        run("workboard", "dispatch", row, "--to", "a")
        wait_for(lambda: show(row)["state"] == "in_review" and state() == "idle", seconds=200)
        before = tmux.pane("a").pid
        run("workboard", "seat", "relaunch", "a")
        assert tmux.pane("a").pid != before


@pytest.mark.slow
def test_a_watcher_that_the_release_started_fires_and_hands_over(old, start):
    first, second = old.init().add("Parse empty files"), old.add("Retry the upload")
    watcher = start("work-task", "watch", first, second, "--events", "comment", "--auto-rearm", seat="a")
    wait_for(lambda: query(old.url, "select from workboard_private.watches"))
    upgrade_in_place(old)
    try:
        run("work-task", "note", first, "One.")
        assert finish(watcher).out.startswith(f"COMMENT row {first}")
        run("work-task", "note", second, "Two.")
        wait_for(lambda: "Two." in json.dumps(run("work-task", "inbox", seat="a")))
    finally:
        run("work-task", "watch", "--stop", "all", seat="a")


# It waits until the file `go` exists, then pushes a commit and releases its row.
AGENT = f"""
touch "$WORKBOARD_HOME/started"; until [ -e "$WORKBOARD_HOME/go" ]; do sleep 0.1; done
echo done > row-$WORKBOARD_ITEMS && git add . && git commit -qm Work && git push -q origin HEAD &&
{BIN}/work-task release --to in_review --evidence 'The tests pass.'
"""


@pytest.mark.slow
@pytest.mark.parametrize("busy", [True, False], ids=["with an agent running", "before its first row"])
def test_a_runner_that_the_release_started_goes_on(old, start, busy):
    flags = ("--repo", "api", "--label", "agent")
    old.init()
    rows = [old.add("Parse empty files", *flags)] if busy else []
    runner = start("workboard", "run", *flags, "--interval", "1s", "--", "sh", "-c", AGENT, seat="a")
    wait_for(lambda: (old.home / "started").exists() if busy else list(old.home.glob("runners/*.json")))
    upgrade_in_place(old)
    rows.append(old.add("Retry the upload", *flags))
    (old.home / "go").touch()
    wait_for(lambda: runner.poll() is not None or all(show(row)["state"] == "in_review" for row in rows), seconds=200)
    assert runner.poll() is None, finish(runner)
    assert [each["pid"] for each in run("workboard", "health")["runners"]] == [runner.pid]
    runner.send_signal(signal.SIGTERM)
    assert finish(runner).code == 0


@pytest.mark.slow
def test_an_mcp_server_that_the_release_started_goes_on_with_the_tools_that_it_has_used(old, start):
    old.init()
    first, second = (old.add(title, "--kind", "research") for title in ("Parse files", "Retry uploads"))
    wire = Wire(start("workboard", "mcp", seat="a", stdin=subprocess.PIPE))
    wire.ok("take", ids=[first])
    wire.ok("note", id=first, text="Before.")
    wire.ok("release", to="done", evidence="It is in the notes.")
    wire.ok("take", ids=[second])
    upgrade_in_place(old)
    wire.ok("prime")
    wire.ok("extend")
    wire.ok("note", id=second, text="After.")
    wire.ok("release", to="done", evidence="It is in the notes.")
    assert show(second)["state"] == "done"


@pytest.mark.slow
def test_a_tool_that_such_a_server_first_loads_after_the_upgrade_loses_nothing(old, start):
    row = old.init().add("Parse files", "--kind", "research")
    wire = Wire(start("workboard", "mcp", seat="a", stdin=subprocess.PIPE))
    wire.ok("take", ids=[row])
    upgrade_in_place(old)
    if not wire.call("release", to="done", evidence="It is in the notes.")["ok"]:
        assert wire.ok("show", id=row)["row"]["holder"] == "a"
        run("work-task", "release", "--to", "done", "--evidence", "It is in the notes.", seat="a")
    assert show(row)["state"] == "done"


@pytest.mark.slow
def test_the_hook_that_the_releases_setup_wrote_still_runs_and_is_undone(old, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    settings = tmp_path / "user" / ".claude" / "settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text("{}\n")
    old.init().ok("workboard", "setup", "claude")
    row = old.add("Parse empty files", "--kind", "research")
    old.task("take", row, seat="a")
    upgrade_in_place(old)

    command = json.loads(settings.read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "one", "source": "compact"})
    env = os.environ | old.env | {"WORKBOARD_SEAT": "a", "WORKBOARD_INSTANCE": "in-a"}
    done = subprocess.run(command, shell=True, input=event, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert any('"one"' in path.read_text() for path in old.home.rglob("a.*") if path.is_file())
    run("workboard", "setup", "claude", "--undo")
    assert json.loads(settings.read_text()) == {}


@pytest.mark.slow
def test_what_the_releases_setup_wrote_for_codex_is_undone_to_the_byte(old, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    config = tmp_path / "user/.codex/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text('model = "mine"\n')
    old.init().ok("workboard", "setup", "codex")
    assert "projects" in config.read_text()
    upgrade_in_place(old)
    run("workboard", "setup", "codex", "--undo")
    assert config.read_text() == 'model = "mine"\n'
