"""The two kinds of work that a runner takes, behind one face, so that one suite tests both providers."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from psycopg.conninfo import make_conninfo

from tests.support.forges.github_server import Reply
from tests.support.islands import HUB
from tests.support.world import BIN, git, run_in_process
from workboard.core.claims import key_digest
from workboard.core.roster.model import ClaimProvider, ClaimsPolicy, RunnerPolicy
from workboard.workflows.runner import start
from workboard.workflows.runner.issues import Issues, trackers
from workboard.workflows.runner.rows import Rows
from workboard.workflows.runner.work import Item, Stop

LABEL = "agent"
POLICY = RunnerPolicy(labels=(LABEL,))
CLAIMS = ClaimsPolicy()
_CLOSE = """\
import os, socket, sys
method, host, port, path, token = sys.argv[1:]
for number in os.environ["WORKBOARD_ITEMS"].split():
    with socket.create_connection((host, int(port))) as forge:
        head = [f"{method} {path}/{number} HTTP/1.0", f"Authorization: token {token}", "Content-Type: application/json"]
        forge.sendall("\\r\\n".join([*head, "Content-Length: 19", "", '{"state": "closed"}']).encode())
        assert forge.makefile().readline().split()[1] in ("200", "201")
"""


class Backlog:
    """`finish` is shell text with which an agent completes its items."""

    def __init__(self, world):
        self.world = world
        self.env = {}
        self._runners = itertools.count(1)

    def argv(self, script, *flags):
        return ["run", *self.flags, "--label", LABEL, "--json", *flags, "--", "sh", "-c", script]

    def run(self, script, *flags, seat="a"):
        """One `run --once` in this process."""
        return run_in_process("workboard", self.argv(script, "--once", *flags), self.env | {"WORKBOARD_SEAT": seat})

    def outcomes(self, script, *flags, seat="a"):
        result = self.run(script, *flags, seat=seat)
        assert result.code == 0, result
        return [run["outcome"] for run in result.json["runs"]]

    @contextmanager
    def in_thread(self, command):
        """One `run --once` beside the test, which gets the future of its report."""
        claims = {"provider": ClaimProvider.GIT_REF if self.flags else ClaimProvider.BOARD}
        request = start.RunRequest(command, once=True, claims=claims, runner={"labels": (LABEL,)})
        journal, stop = SimpleNamespace(say=print, warn=print), Stop()
        with ThreadPoolExecutor(1) as pool:
            try:
                yield pool.submit(start.run, self.world.session("a"), request, journal, stop)
            finally:
                stop.give()

    def spawn(self, script, *flags, seat="a", **popen):
        return self.world.spawn("workboard", *self.argv(script, *flags), seat=seat, env=self.env, **popen)


class BoardBacklog(Backlog):
    flags = ()
    finish = f"{BIN}/work-task release --to done --evidence 'It was looked into.'"

    def add(self, *labels, body="Look into it."):
        row = self.world.add(kind="research", body=body, labels=(LABEL, *labels))
        return Item(f"row:{row}", row, None)

    def provider(self, seat="a"):
        return Rows(self.world.session(seat), str(next(self._runners)), None, POLICY, CLAIMS.ttl)

    def is_claimed(self, item):
        return self.world.row(item.number)["holder"] is not None

    def is_finished(self, item):
        return self.world.row(item.number)["state"] == "done"

    def break_claim(self, item):
        self.world.ok("release", item.number, "--force", "--reason", "The operator wants it.")

    def pass_time(self, seconds):
        self.world.pass_time(seconds)

    def serve_through(self, hub):
        info = self.world.connection.info
        server = f"{info.host}/.s.PGSQL.{info.port}" if info.host.startswith("/") else (info.host, info.port)
        self.env["WORKBOARD_URL"] = make_conninfo(self.world.url, host=HUB, port=hub.forward(server))


class IssueBacklog(Backlog):
    flags = ("--claims", "git-ref")

    def __init__(self, world, site, monkeypatch):
        super().__init__(world)
        self.site = site
        self.env = {"WORKBOARD_URL": "host=/nonexistent"}  # these runners must do without a board
        self._ahead = timedelta(0)
        site.enrol(world, monkeypatch)
        if site.address.flavour == "github":
            site.server.intercept = self._close_on_request
        (world.folder / "close.py").write_text(_CLOSE)
        self.finish = self.finish_at(*site.address.host.split(":"))

    def finish_at(self, host, port):
        path = f"{self.site.address.api.removeprefix(self.site.address.site)}/repos/{self.site.slug}/issues"
        method = "PUT" if self.site.address.flavour == "github" else "PATCH"  # the stand-in hears no PATCH
        return f"{sys.executable} -S {self.world.folder}/close.py {method} {host} {port} {path} {self.site.token}"

    def add(self, *labels, body="Look into it."):
        number = self.site.add_issue("A piece of work", (LABEL, *labels), body)
        return Item(f"{self.site.address.flavour}:{self.site.slug}#{number}", number, "api")

    def provider(self, seat="a"):
        session = self.world.session(seat)
        tracker = trackers(session, None, CLAIMS, POLICY, holder=seat, runner=str(next(self._runners)))["api"]
        claims = replace(tracker.claims, now=lambda: datetime.now(UTC) + self._ahead)
        return Issues({"api": replace(tracker, claims=claims)}, session.seat, self.world.home)

    def is_claimed(self, item):
        return key_digest(item.key) in self.world.workboard("claim", "ls", "--remote", self.site.origin, "--json").out

    def is_finished(self, item):
        return self.site.forge().issue(item.number).state == "closed"

    def break_claim(self, item):
        assert self.world.workboard("claim", "release", item.key, "--remote", self.site.origin, "--force").code == 0

    def pass_time(self, seconds):
        self._ahead += timedelta(seconds=seconds)

    def serve_through(self, hub):
        host, port = self.site.address.host.split(":")
        forge, origin = hub.forward((host, int(port))), Path(self.site.origin)
        self.finish = self.finish_at(HUB, forge)
        roster = self.world.home / "roster.toml"
        roster.write_text(roster.read_text().replace(self.site.address.host, f"{HUB}:{forge}"))
        git(self.site.clone, "remote", "set-url", "origin", f"git://{HUB}:{hub.serve_git(origin.parent)}/{origin.name}")
        self.env["NO_PROXY"] = self.env["no_proxy"] = HUB

    def _close_on_request(self, request):
        if request.method == "PUT" and "/issues/" in request.path:
            self.site.close(int(request.path.rpartition("/")[2]))
            return Reply(200, {})
        return None
