"""How soon a waiting watcher ends after an event, and what idle watchers and idle issues cost of GitHub's quota."""

import os
import ssl
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from benchmarks.harness import Bench, Figure, fresh_board, ratio
from tests.support.forges.github import ACCOUNTS, GitHubSite
from tests.support.forges.github_server import HOURLY_QUOTA, GitHubServer
from workboard.board import rows, watches
from workboard.board.connection import Board
from workboard.core.errors import RefusedError
from workboard.core.settings import Settings
from workboard.workflows.intake.issues import sync_issues
from workboard.workflows.watch import watch
from workboard.workflows.watch.spec import ItemTarget, Spec
from workboard.workflows.work.session import Session

ROUNDS = 15
WATCHERS = 30
REPOSITORIES = 10
ISSUES = 3  # open and labelled, in each

_SEATS = '[seats]\noperator = { vendor = "human" }\n'
_SEAT = ("--as", "operator")


def run() -> Iterator[Figure]:
    with fresh_board(_SEATS) as bench:
        yield _wake(bench)
    yield _quota()
    yield _issues_quota()


def _wake(bench: Bench) -> Figure:
    """From before the note is sent until the watcher's process has ended."""
    bench.call("work-task", "add", "Something to talk about", *_SEAT)
    argv = [Path(sys.executable).with_name("work-task"), "watch", "1", "--events", "comment", "--timeout", "2m", *_SEAT]
    wakes, shows = [], []
    with closing(Board(bench.url)) as board:
        for _ in range(ROUNDS):
            with subprocess.Popen(argv, env=bench.env, stdout=subprocess.DEVNULL) as watcher:
                while not watches.watchers(board) and watcher.poll() is None:
                    time.sleep(0.02)
                start = time.perf_counter()
                bench.call("work-task", "show", 1)
                shows.append(time.perf_counter() - start)

                start = time.perf_counter()
                rows.note(board, "operator", 1, "Now.")
                if watcher.wait() != 0:
                    raise RuntimeError(f"the watcher exited {watcher.returncode}")
                wakes.append(time.perf_counter() - start)
    return ratio("event to a watcher's exit / show", statistics.median(wakes), statistics.median(shows), at_most=1)


def _quota() -> Figure:
    """An hour's polls at the default interval, made back to back against the stand-in, which charges as GitHub does."""
    with GitHubServer(ACCOUNTS) as server, TemporaryDirectory() as folder:
        site = GitHubSite(server, Path(folder))
        forge = site.forge()
        targets = []
        for index in range(WATCHERS):
            site.push(f"topic-{index}", {"a.txt": str(index)})
            targets.append(ItemTarget(site.slug, forge.propose(f"topic-{index}", "main", "A change", "").number or 0))
        polls = round(3600 / Spec(tuple(targets)).remote_pace)

        def fewest_polls() -> int:
            asked = Counter(request.path for request in list(server.requests))
            return min(asked[f"/repos/{site.slug}/issues/{target.number}"] for target in targets)

        roster = site.table() + _SEATS
        with fresh_board(roster) as bench, mock.patch.dict(os.environ, site.env), ThreadPoolExecutor(WATCHERS) as pool:
            settings = Settings.from_env(bench.env)
            before = server.remaining
            running = [pool.submit(_watch_until_stopped, settings, target) for target in targets]
            try:
                while fewest_polls() <= polls and not any(each.done() for each in running):
                    time.sleep(0.5)
            finally:
                bench.call("work-task", "watch", "--stop", "all", *_SEAT)
            for each in running:
                each.result()
        spent = before - server.remaining
    note = f"{spent} of {HOURLY_QUOTA:,} requests, for {polls} polls each"
    return Figure(f"{WATCHERS} idle watchers, share of the hourly quota", 100 * spent / HOURLY_QUOTA, "%", 10, note)


def _issues_quota() -> Figure:
    """An hour of the autopilot's looks at its default interval, back to back. The first look counts too."""
    with GitHubServer(ACCOUNTS) as server, TemporaryDirectory() as folder:
        roster = _SEATS
        for name in (f"repo-{index}" for index in range(REPOSITORIES)):
            site = GitHubSite(server, Path(folder, name), name)
            for index in range(ISSUES):
                site.add_issue(f"Issue {index}", ["agent"])
            roster += site.table().replace("[repos.api]", f"[repos.{name}]")
            roster += 'issues = { label = "agent", write_back = true }\n'
        # Loading the certificates for each look would take most of the time, and the stand-in has none.
        certificates = mock.patch("httpx.create_ssl_context", return_value=ssl.create_default_context())
        with fresh_board(roster) as bench, mock.patch.dict(os.environ, site.env), certificates:
            settings, before, brought_in = Settings.from_env(bench.env), server.remaining, 0
            with Session(settings) as session:
                session.polling = True
                polls = round(timedelta(hours=1) / session.roster.autopilot.interval)
                for repo in [*session.roster.repos.values()] * polls:
                    brought_in += len(list(sync_issues(session, repo)))
        if brought_in != REPOSITORIES * ISSUES:
            raise RuntimeError(f"the looks found {brought_in} things to do")
        spent = before - server.remaining
    name = f"idle issues of {REPOSITORIES} repositories, share of the hourly quota"
    return Figure(
        name, 100 * spent / HOURLY_QUOTA, "%", 2, f"{spent} of {HOURLY_QUOTA:,} requests, for {polls} polls each"
    )


def _watch_until_stopped(settings: Settings, target: ItemTarget) -> None:
    with Session(settings, "operator") as session, suppress(RefusedError):
        watch.watch(session, Spec((target,), interval=timedelta(milliseconds=500)), print, print)
        raise RuntimeError(f"{target} woke its watcher, though nothing changed")
