"""The last release, run from git history, and the files that it made, which are kept in tests/data/release/.

`python -m tests.support.release` makes those files again. `fill` says what is on their board.
"""

import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from tests.support.jobs import PressureFiles
from tests.support.postgres import local_server
from tests.support.tmux import private_tmux
from tests.support.world import BIN, BRIEF, GIT_ENV, commit, finish, git, make_repository, wait_for

RELEASED = "b223728"
ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data" / "release"

ROSTER = """\
[repos.api]
path = "api/clone"
forge = "none"
review_rows = true
human_labels = ["security"]
max_units = 8
max_reviews = 8

[memory]
meminfo_file = "meminfo"
pressure_file = "pressure"

[vendors.twin]
like = "scripted"

[seats]
operator = { vendor = "human" }
a = { vendor = "scripted", model = "small", effort = "low" }
b = { vendor = "scripted", can = ["gpu"] }
c = { vendor = "twin" }
d = { vendor = "scripted" }
"""


class Release:
    """An install of an earlier commit, with the state folder `home` and the board at `url`. Needs git history."""

    def __init__(self, folder, url, revision=RELEASED):
        archive = subprocess.run(
            ["git", "-C", ROOT, "archive", revision, "workboard", "migrations"], capture_output=True
        )
        if archive.returncode:
            pytest.skip(f"needs commit {revision} in git history")
        self.code, self.home, self.url = folder / "code", folder / "home", url
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extraction_filter = getattr(tarfile, "data_filter", None)
            files.extractall(self.code)
        self.env = {
            "PYTHONPATH": str(self.code),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "WORKBOARD_HOME": str(self.home),
            "WORKBOARD_URL": url,
        }

    def init(self):
        """Set up a board with `ROSTER`, on a machine whose memory reads as calm."""
        self.repository = prepare_home(self.home)
        self.ok("workboard", "init")
        return self

    def replace_code(self):
        """Put this checkout's code where the release's was, as an installer does under running processes."""
        for name in ("workboard", "migrations"):
            shutil.rmtree(self.code / name)
            shutil.copytree(ROOT / name, self.code / name)

    def spawn(self, program, *argv, seat="operator", **popen):
        env = os.environ | self.env | {"WORKBOARD_SEAT": seat, "WORKBOARD_INSTANCE": f"in-{seat}"}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([BIN / program, *map(str, argv)], env=env, text=True, **streams | popen)

    def ok(self, program, *argv, seat="operator", code=0):
        result = finish(self.spawn(program, *argv, "--json", seat=seat))
        assert result.code == code, result
        return result.json

    def task(self, *argv, **how):
        return self.ok("work-task", *argv, **how)

    def add(self, title, *flags):
        return self.task("add", title, "--body", BRIEF, "--ready", *flags)["row"]["id"]

    def submit(self, *rows, seat):
        """Take the rows together, push a commit and release them to review. Returns the commit."""
        worktree = self.task("take", *rows, seat=seat)["lease"]["worktree"]
        head = commit(worktree, f"row-{rows[0]}.txt")
        git(worktree, "push", "-q", "origin", "HEAD")
        self.task("release", "--to", "in_review", "--evidence", "The tests pass.", seat=seat)
        return head

    def review(self, row, head, verdict, *, seat):
        self.task("review", row, "--verdict", verdict, "--commit", head, "--comment", "I read all of it.", seat=seat)


def prepare_home(home):
    """Write `ROSTER` and the files that it names. Returns the repository `api`."""
    home.mkdir(exist_ok=True)
    (home / "roster.toml").write_text(ROSTER)
    PressureFiles(home)
    return make_repository(home / "api")


def fill(release):
    """Leave rows in every stage of life. Returns their ids by name; tests/data/release/rows.json has the same."""
    titles = {
        "merged": "Parse empty files",
        "approved": "Retry the upload",
        "unreviewed": "Cache thumbnails",
        "returned": "Rotate the logs",
        "shared_docs": "Document tokens",
        "shared_security": "Expire sessions",
        "held": "Paginate search",
        "asking": "Choose a licence header",
    }
    labels = {"shared_docs": ("--label", "docs"), "shared_security": ("--label", "security")}
    rows = {name: release.add(title, "--repo", "api", *labels.get(name, ())) for name, title in titles.items()}
    rows["waiting"] = release.add("Announce the café's menu 🎉", "--kind", "research", "--after", rows["held"])
    rows["cancelled"] = release.add("Port to Plan 9", "--kind", "research")
    rows["blocked"] = release.add("Measure the mainframe", "--kind", "research")
    rows["dispatched"] = release.add("Survey compression libraries", "--kind", "research")
    rows["inbox"] = release.task("add", "A vague idea")["row"]["id"]
    release.task("move", rows["cancelled"], "cancelled", "--reason", "Nobody wants it.")
    release.task("move", rows["blocked"], "blocked", "--reason", "It has not arrived.")

    release.review(rows["merged"], release.submit(rows["merged"], seat="a"), "approve", seat="b")
    release.ok("workboard", "merge", rows["merged"])
    release.review(rows["approved"], release.submit(rows["approved"], seat="a"), "approve", seat="c")
    release.submit(rows["unreviewed"], seat="b")
    release.review(rows["returned"], release.submit(rows["returned"], seat="c"), "changes", seat="a")
    shared = release.submit(rows["shared_docs"], rows["shared_security"], seat="a")
    release.review(rows["shared_docs"], shared, "approve", seat="b")

    release.task("take", rows["asking"], seat="b")
    answered = release.task("ask", "Which licence is it?", seat="b")["row"]["id"]
    release.task("answer", answered, "MIT.")
    rows["question"] = release.task("ask", "Should the year be in it?", seat="b")["row"]["id"]
    release.task("take", rows["held"], seat="a")
    release.task("note", rows["held"], "Tab\t, back\\slash, 'quotes'\nand a second line.", seat="a")
    release.task("remember", "The build is slow on Mondays.", seat="a")
    release.task("watch", rows["held"], "inbox", "--timeout", "1s", seat="d", code=124)

    with private_tmux() as tmux:
        release.env["WORKBOARD_TMUX_SOCKET"] = str(tmux.socket)
        tmux("set-environment", "-g", "PYTHONPATH", release.code)
        release.ok("workboard", "dispatch", rows["waiting"], "--to", "d", code=1)
        release.ok("workboard", "seat", "launch", "d")
        release.ok("workboard", "dispatch", rows["dispatched"], "--to", "d")
        wait_for(lambda: release.task("show", rows["dispatched"])["row"]["state"] == "done")
    return rows


def _make_data():
    os.environ.update(GIT_ENV)
    with tempfile.TemporaryDirectory(prefix="workboard-", dir="/tmp") as folder, local_server() as url:
        release = Release(Path(folder), url).init()
        rows = fill(release)
        DATA.mkdir(exist_ok=True)
        (DATA / "rows.json").write_text(json.dumps(rows, indent=2) + "\n")
        shutil.copy(release.home / "roster.toml", DATA)
        # Only the oldest supported Postgres writes a backup that every supported one can read.
        release.ok("workboard", "db", "backup", DATA / "board.backup", "--force")
        (DATA / "export.jsonl").write_text(finish(release.spawn("workboard", "export")).out)
        git(release.repository.origin, "bundle", "create", DATA / "api.bundle", "--all")


if __name__ == "__main__":
    _make_data()
