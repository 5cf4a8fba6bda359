"""A campaign under the autopilot, with Claude Code, Codex and Gemini CLI on the mock model, and a real Gitea."""

import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.forges.gitea import GiteaSite
from tests.support.forges.site import git
from tests.support.islands import Ports
from tests.support.real_seats import RealSeat, real_board
from workboard.workflows.seats.terminal import Terminal

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

MODELS = {"claude": "opus", "gemini": "gemini-3.8-flash", "codex": "gpt-6.3-astra"}
# The rows run one after another, so the ids of those that the board adds are known too.
CAMPAIGN, ASKS, REWORKED, KILLED, QUESTION, FIRST_REVIEW = range(1, 7)
PATIENCE = 240

TAKE, SHOW = r"work-task take \1", r"work-task show \1"
GIT = r"git -C <</\S+/worktrees/api/[\w.-]+>>"
COMMIT = [f"{GIT} add --all", f"{GIT} commit -m Work", r"work-task release \1 --to in_review --open-pr"]


def write(word):
    """A command that adds a word to the row's file. The operator's permissions let git run unasked."""
    return rf"{GIT} config --file row-\1.txt --add work.word {word}"


class Night:
    def __init__(self, rig, world, site):
        self.rig, self.world, self.site = rig, world, site
        self.seats = [RealSeat(rig, world, vendor, vendor) for vendor in MODELS]
        self.log = rig.folder / "autopilot.log"
        self.autopilot = None

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert self.autopilot.poll() is None, self.report()
            assert time.monotonic() < deadline, self.report()
            time.sleep(0.3)
        return found

    def report(self):
        waits = self.world.sql("select row_id, reason, actor, message from workboard.waits")
        screens = [
            self.rig.run("tmux", "-S", self.rig.tmux_socket, "capture-pane", "-p", "-t", f"={name}:").stdout
            for name in MODELS
        ]
        return "\n".join(map(str, [self.log.read_text(), *waits, *screens, *self.rig.model.results()]))

    def in_review(self, row, *, past=None):
        """Wait for the row to be in review at another commit than `past`, and return that commit."""

        def head():
            found = self.world.row(row)
            return found["state"] == "in_review" and found["head_commit"] != past and found["head_commit"]

        return self.until(head)

    def verdicts(self, row):
        statement = "select data from workboard.events where row_id = %s and kind = 'verdict' order by seq"
        return [found["data"]["verdict"] for found in self.world.sql(statement, row)]

    def words(self, row):
        git(self.site.desk, "fetch", "-q", "origin")
        return git(self.site.desk, "config", "--blob", f"origin/main:row-{row}.txt", "--get-all", "work.word").split()


@pytest.fixture
def night(board_url, monkeypatch, gitea):
    """Three seats that the operator has seen through their first run, and a repository that merges by itself."""
    with real_board(MODELS, board_url, monkeypatch) as (rig, world), ExitStack() as stack:
        site = GiteaSite(gitea, world.folder / "api")
        port = urlsplit(gitea.url).port
        Ports(stack, rig.holder).forward(("127.0.0.1", port), port)
        rig.env |= site.env
        world.seats = {"operator": 'vendor = "human"'}
        world.configure(
            '[autopilot]\ninterval = "3s"\n'
            + site.table(review_rows=True, other_vendor=True, required_checks=["ci"], auto_merge=True),
            seats={name: f'vendor = "{name}", model = "{model}", can = ["{name}"]' for name, model in MODELS.items()},
        )
        night = Night(rig, world, site)
        for seat in night.seats:
            seat.launch()
        yield night


def test_a_campaign_reaches_done_and_the_only_command_typed_is_answer(night):
    world, model, site = night.world, night.rig.model, night.site
    world.add("The campaign", kind="campaign")
    world.add("Choose a format", kind="research", parent=CAMPAIGN, labels=("needs:claude",))
    world.add("Write the reader", repo="api", parent=CAMPAIGN, after=(ASKS,), labels=("needs:gemini",))
    world.add("Write the printer", repo="api", parent=CAMPAIGN, after=(REWORKED,), labels=("needs:codex",))

    model.on(r"Row (\d+): run", TAKE, SHOW, r"<<work-task review \d+ --verdict approve --commit \w+>>")
    model.on(
        f"Row ({FIRST_REVIEW}): run",
        TAKE,
        SHOW,
        r"<<work-task review \d+ --verdict changes --commit \w+>> --comment More",
    )
    model.on(f"Row ({ASKS}): run", TAKE, "work-task ask 'Which format should it be?'")
    model.on(
        f"Row ({ASKS}): your question",
        "work-task inbox",
        TAKE,
        r"work-task release \1 --to done --evidence '<<Use \w+>>'",
    )
    model.on(f"Row ({REWORKED}): run", TAKE, write("pass"), *COMMIT)
    model.on(f"Row ({KILLED}): run", TAKE, write("draft"), *["sleep 25"] * 20)
    model.on(f"Row ({KILLED}) restarts", TAKE, write("resumed"), *COMMIT)

    with night.log.open("w") as log:  # it ends with the rig
        argv = [*night.rig.enter, "workboard", "autopilot", "run"]
        night.autopilot = subprocess.Popen(argv, env=night.rig.env, cwd=night.rig.home, stdout=log, stderr=log)

    night.until(lambda: world.sql("select from workboard.operator_queue where row_id = %s", QUESTION))
    night.until(lambda: night.seats[0].state() == "idle")
    answered = night.rig.run("work-task", "answer", QUESTION, "Use TOML", "--as", "operator")
    assert answered.returncode == 0, answered.stderr

    night.until(lambda: world.row(ASKS)["state"] == "done")
    night.until(lambda: night.verdicts(REWORKED))
    night.until(lambda: night.verdicts(REWORKED) == ["changes", "approve"])
    site.set_check(night.in_review(REWORKED), "ci", "success")

    night.until(lambda: list(Path(world.home).glob(f"worktrees/api/*/row-{KILLED}.txt")))
    agent = psutil.Process(Terminal(world.session(), "codex").launch.pid)
    for process in [agent, *agent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    model.on(f"Row ({KILLED}): run", TAKE, write("fixed"), *COMMIT)

    night.until(lambda: night.verdicts(KILLED) == ["approve"])
    site.set_check(red := night.in_review(KILLED), "ci", "failure")
    site.set_check(night.in_review(KILLED, past=red), "ci", "success")

    night.until(lambda: world.row(CAMPAIGN)["state"] == "done")
    assert world.sql("select id from workboard.board where state <> 'done'") == []
    assert world.row(ASKS)["evidence"] == "Use TOML"
    assert night.words(REWORKED) == ["pass", "pass"]
    assert night.words(KILLED) == ["draft", "resumed", "fixed"]
    assert night.verdicts(KILLED) == ["approve", "approve"]
    assert world.sql("select * from workboard.operator_queue") == []
