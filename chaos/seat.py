"""One seat's process: it does random things to the board, and writes down what it asked and what it was told."""

import json
import os
import random
import signal
import subprocess
import time
from collections.abc import Callable, MutableSequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import psycopg
import time_machine

from tests.support.proxy import Proxy
from workboard.adapters.host import processes
from workboard.board import rows as board_rows
from workboard.core.answers import plain
from workboard.core.errors import InvalidError, LeaseLostError, RefusedError, WorkboardError
from workboard.core.leases import Lease
from workboard.core.rows import Draft, Kind, Proof, State
from workboard.core.settings import Settings
from workboard.workflows.work import launch_tokens, leases, release, rows
from workboard.workflows.work.session import Session

DROP_BEFORE, DROP_AFTER, SKEW = signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP

_PATHS = [f"src/{folder}{file}" for folder in ("a", "ab", "b", "c", "d") for file in ("", "/x.py", "/y.py", "/z/z.py")]
_OPEN_ROWS = 40


@dataclass(frozen=True)
class Orders:
    home: Path
    url: str
    seat: str
    number: int
    seed: str


@dataclass(frozen=True)
class Gauges:
    """Shared memory with a slot for each seat. It has no locks, which a killed process would keep."""

    operations: MutableSequence[int]
    pid: MutableSequence[int]
    holding: MutableSequence[int]


class Seat:
    def __init__(self, orders: Orders, gauges: Gauges) -> None:
        self.orders = orders
        self.gauges = gauges
        self.random = random.Random(orders.seed)
        token = launch_tokens.launch_token(processes.find(os.getpid()))
        self.settings = Settings(orders.home, orders.home / "roster.toml", instance=token)
        self.session = Session(self.settings, orders.seat)
        self.journal = os.open(orders.home / "journals" / orders.seed, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.lease: Lease | None = None
        self.old_fences: list[int] = []
        self.drop: str | None = None

    def work(self) -> None:
        self.ask("resume", lambda session, _: self.hold(leases.resume(session)[0].lease))
        while True:
            if self.lease:
                actions = {self.extend: 30, self.release: 35, self.write: 10, self.take_again: 5, self.dawdle: 0.3}
            else:
                actions = {self.take: 50, self.force: 1, self.add: 4, self.dawdle: 0.3}
            actions |= {self.note: 10, self.use_old_fence: 8}
            self.random.choices(list(actions), list(actions.values()))[0]()

    def ask(self, verb: str, action: Callable[[Session, str], object], **asked: object) -> None:
        """Each request carries a token, by which the checker finds it in the log."""
        token = os.urandom(8).hex()
        entry: dict[str, Any] = {"verb": verb, "token": token, "seat": self.orders.seat, "asked": asked}
        entry["instance"] = self.settings.instance
        try:
            entry["told"] = plain(self.through_any_fault(lambda session: action(session, token)))
        except (RefusedError, LeaseLostError) as error:
            entry["refused"] = error.code
            if verb in ("extend", "release") and self.lease and asked["fence"] == self.lease.fence:
                self.lease = self.lease if error.code == "max_reviews" else None
        except WorkboardError as error:
            unexpected = isinstance(error, InvalidError) or type(error) is WorkboardError
            entry["bug" if unexpected else "failed"] = f"{error.code}: {error.message}"
            time.sleep(0.1)
        except Exception as error:
            entry["bug"] = repr(error)
        self.record(entry)
        self.gauges.operations[self.orders.number] += 1
        self.gauges.holding[self.orders.number] = self.lease is not None

    def through_any_fault(self, action: Callable[[Session], object]) -> object:
        when, self.drop = self.drop, None
        try:
            proxy = Proxy(self.orders.url) if when else None
        except psycopg.OperationalError:
            proxy, self.drop = None, when  # the server is down, so the drop waits for the next request
        if proxy is None:
            return action(self.session)
        with closing(proxy), Session(self.settings._replace(url=proxy.url), self.orders.seat) as session:
            proxy.drop(when)
            try:
                return action(session)
            finally:
                if proxy.drops:
                    self.record({"verb": "drop"})
                else:
                    self.drop = when  # no write was made, so it waits for the next

    def record(self, entry: dict[str, Any]) -> None:
        os.write(self.journal, json.dumps(entry).encode() + b"\n")

    def hold(self, lease: Lease) -> Lease:
        if not self.lease or self.lease.fence != lease.fence:
            self.old_fences = [*self.old_fences[-3:], lease.fence]
        self.lease = lease
        return lease

    def term(self) -> timedelta:
        return timedelta(seconds=self.random.choice([1, 2, 5, 20]))

    def open_rows(self, session: Session) -> list[int]:
        return [row.id for row in board_rows.ls(session.board, board_rows.Filter()).rows]

    def take(self) -> None:
        def take(session: Session, _: str) -> Lease:
            choices = self.open_rows(session)
            ids = self.random.sample(choices, min(len(choices), self.random.choice([0, 0, 1, 1, 2])))
            try:
                return self.hold(leases.take(session, ids, term=self.term(), worktree=self.random.random() < 0.1).lease)
            except RefusedError as error:
                if error.code in ("one_claim", "other_instance"):  # a take or a resume whose answer never came
                    return self.hold(leases.resume(session)[0].lease)
                raise

        self.ask("take", take)

    def take_again(self) -> None:
        held, worktree = self.lease.rows, self.lease.worktree is not None
        self.lease = None
        self.ask(
            "take", lambda session, _: self.hold(leases.take(session, held, term=self.term(), worktree=worktree).lease)
        )

    def extend(self, fence: int | None = None) -> None:
        fence = fence or self.lease.fence
        self.ask("extend", lambda session, _: leases.extend(session, term=self.term(), fence=fence), fence=fence)

    def release(self, fence: int | None = None) -> None:
        fence = fence or self.lease.fence
        to = self.random.choices([State.READY, State.IN_REVIEW, State.DONE], [7, 1, 2])[0]

        def let_go(session: Session, token: str) -> object:
            released = release.release(session, to, given=Proof(token, evidence=token), fence=fence)
            self.lease = None
            return [row.id for row in released.rows]

        self.ask("release", let_go, fence=fence)

    def use_old_fence(self) -> None:
        if self.old_fences:
            self.random.choice([self.extend, self.release])(self.random.choice(self.old_fences))

    def force(self) -> None:
        def force(session: Session, token: str) -> object:
            held = [row.id for row in board_rows.ls(session.board, board_rows.Filter()).rows if row.holder]
            return [row.id for row in release.force_release(session, None, held[:1], Proof(token)).rows]

        self.ask("force", force)

    def add(self) -> None:
        def add(session: Session, token: str) -> object:
            if len(self.open_rows(session)) >= _OPEN_ROWS:
                raise RefusedError("enough", "the board has enough rows")
            paths = tuple(self.random.sample(_PATHS, self.random.choice([0, 1, 1])))
            draft = Draft(token, kind=Kind.RESEARCH, repo="sample", paths=paths, shared=self.random.random() < 0.02)
            return rows.add(session, draft, ready=True, waiver="No agent reads it.", allow_duplicate=True).id

        self.ask("add", add)

    def note(self) -> None:
        self.ask("note", lambda session, token: rows.note(session, 1, token).id)

    def write(self) -> None:
        """Leave a file in the worktree, and sometimes push a commit for a later holder to start from."""
        if not (worktree := self.lease.worktree):
            return
        text = os.urandom(8).hex()
        if self.random.random() < 0.2:
            identity_flags = ["-c", "user.name=chaos", "-c", "user.email=chaos@example.invalid"]
            for args in ([*identity_flags, "commit", "--allow-empty", "-m", text], ["push", "origin", "HEAD"]):
                subprocess.run(["git", "-C", worktree, "-c", "gc.auto=0", *args], capture_output=True)
        for path in (worktree / text, worktree / "README.md"):  # a new file, and an edit to a tracked one
            with path.open("a") as file:
                file.write(text + "\n")
            self.record({"verb": "write", "path": str(path), "text": text})

    def dawdle(self) -> None:
        time.sleep(self.random.uniform(0.5, 2.5))


def sit(orders: Orders, gauges: Gauges) -> None:
    os.setsid()  # so that a kill or a freeze takes in the git commands that it runs
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    seat = Seat(orders, gauges)
    clock = time_machine.travel(time.time()).start()
    signal.signal(SKEW, lambda *_: clock.shift(seat.random.uniform(-3 * 3600, 3 * 3600)))
    signal.signal(DROP_BEFORE, lambda *_: setattr(seat, "drop", "before"))
    signal.signal(DROP_AFTER, lambda *_: setattr(seat, "drop", "after"))
    gauges.pid[orders.number] = os.getpid()
    seat.work()
