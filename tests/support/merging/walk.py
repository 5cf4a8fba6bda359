"""A seeded walk through the lives of changes, by the real commands, with merges that are raced and killed.

The walk reads the board to choose its steps. The checker is told only which commands were accepted.
"""

import itertools
import json
import random
import sys
from collections import Counter
from contextlib import contextmanager
from unittest import mock

from tests.support.merging.checker import Checker, Rules
from tests.support.world import commit, git, make_repository
from workboard.adapters.git import plain_forge
from workboard.board.connection import Board
from workboard.cli import frame
from workboard.workflows.review.merge import MARK_TERM

PERSON = "operator"
VENDORS = {"claude-1": "claude", "claude-2": "claude", "kin": "mine", "codex-1": "codex", "gemini-1": "gemini"}
FAMILIES = {"claude": "claude", "mine": "claude", "codex": "codex", "gemini": "gemini"}
METHODS = ("merge", "squash", "rebase")
POINTS = ("before the mark", "after the mark", "before the push", "after the push", "before the close")
# A rival is a second merge of the same change.
EVENTS = ("no", "kill", "rival")
LABEL, FOLDER = "security", "auth"


class Killed(BaseException):
    """Passes every handler, as a signal would."""


class Walk:
    def __init__(self, world, seed):
        self.world = world
        self.random = random.Random(seed)
        self.counts = Counter()
        self.repository = make_repository(world.folder / "api")
        self.vendors = dict(VENDORS)
        self.checker = Checker(self.repository.origin, {PERSON: "human"})
        self.open = []
        self._holders, self._worktrees, self._heads = {}, {}, {}
        self._files = itertools.count()
        self._methods = self._deck(METHODS)
        self._noes = self._deck([self.reject, self.withdraw, self.ask, self.depend, self.label, self.take])
        self._recoveries = self._deck(("reconcile", "merge"))
        self._pending = None
        self._log = sys.stdout  # shown when the test fails; a command that is under way has replaced it
        self._rosters = []
        self._sync(Rules(1, False, frozenset([LABEL]), frozenset([FOLDER])), PERSON)

    def run(self, interruptions):
        """Play a round for each (point, event), in a random order. A round is repeated until its point is reached."""
        with self._hooks():
            for interruption in self.random.sample(interruptions, len(interruptions)):
                assert any(self._round(interruption) for _ in range(10)), f"no merge got to {interruption}"
        self.counts["landings"] = len(self.checker.landings)
        return self.counts

    def _round(self, interruption):
        while len(self.open) < 2:
            self.start()
        favourite = self.random.choice(self.open)
        self.prepare(favourite)
        steps = [self.push, self.approve, self.unlabel, self.impersonate, self.close_by_hand, self.change_roster]
        steps += [self.sync_stale_roster, self.revert, self.advance_base, self.say_no, self.say_no, self.prepare]
        for step in self.random.sample(steps, 3):
            step(self.random.choice(self.open))

        self._pending = interruption
        killed = self.merge(favourite)
        reached, self._pending = self._pending is None, None
        if killed:
            self._recover(killed)
        self._forget_done()
        return reached

    def _recover(self, change):
        for step in self.random.sample([self.revert, self.say_no, self.push, self.let_marks_expire], 2):
            step(change)
        command = next(self._recoveries)
        self.counts[f"{command} after a kill"] += 1
        self._operate(command, *change.rows[:1] if command == "merge" else ())
        self.let_marks_expire(change)

    # Work on a change.

    def start(self):
        labels = [{LABEL} if self.random.random() < 0.25 else set() for _ in range(self.random.choice((1, 2)))]
        change = self.checker.opened({self.world.add(repo="api", labels=tuple(each)): each for each in labels})
        self.open.append(change)
        self.counts["changes of several rows"] += len(change.rows) > 1
        assert self.take(change, change.rows)
        self.release(change)

    def take(self, change, rows=None):
        free = [seat for seat in self.vendors if seat not in self._holders.values()]
        # Few authors, so that enough seats are left to review.
        seat = self.random.choice([seat for seat in free if seat in change.authors or len(change.authors) < 2] or free)
        answer = self._task("take", *rows or [self._row(change)], "--for", "24h", seat=seat)
        if answer:
            self.checker.taken(change, seat)
            self._holders[change], self._worktrees[change] = seat, answer["lease"]["worktree"]
        return answer

    def release(self, change):
        # Now and then the commit that was sent back comes again as it was.
        if not change.released or self.random.random() < 0.7:
            self._commit(change)
        while not self._task("release", "--to", "in_review", "--open-pr", seat=self._holders[change]):
            assert self._refusal == "no_work", self._refusal
            self._commit(change)
        del self._holders[change]
        self._heads[change] = git(self._worktrees[change], "rev-parse", "HEAD")
        self.checker.released(change, self._heads[change])

    def push(self, change):
        """Push to the branch, with no word to the board."""
        if change not in self._holders:
            self._heads[change] = self._commit(change)
            branch = self.world.row(change.rows[0])["branch"]
            git(self._worktrees[change], "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
            self.counts["pushes"] += 1

    def prepare(self, change):
        """Clear what holds a change back, and get it approved: mostly in full, sometimes with a verdict missing."""
        for awaited in sorted(change.awaited):
            assert self._task("move", awaited, "done", "--evidence", "Settled.", seat=PERSON)
        change.awaited.clear()
        for row in change.rows:
            if self.world.row(row)["state"] in ("blocked", "cancelled"):
                self._move(row, "ready")
        if change in self._holders or (change.in_review != set(change.rows) and self.take(change)):
            self.release(change)
        seats = [seat for seat in (*self.vendors, PERSON) if seat not in change.authors]
        for seat in self.random.sample(seats, len(seats)):
            if not self.checker.unmet(change, self._heads[change]) or self.random.random() < 0.08:
                break
            self._review(change, seat, "approve")

    def approve(self, change):
        self._review(change, self._anyone(), "approve")

    # The ways to say no. Each is true if it was accepted.

    def say_no(self, change):
        return next(self._noes)(change)

    def reject(self, change):
        return self._review(change, self._anyone(outside=change.authors), "changes")

    def withdraw(self, change):
        return self._move(self._row(change), self.random.choice(("ready", "blocked", "cancelled")))

    def ask(self, change):
        if answer := self._task("ask", f"Is {next(self._files)} safe?", "--row", self._row(change), seat=PERSON):
            change.awaited.add(answer["row"]["id"])
        return answer

    def depend(self, change):
        other = self.world.add(kind="research")
        if answer := self._task("edit", self._row(change), "--after", other, seat=self._anyone()):
            change.awaited.add(other)
        return answer

    def label(self, change):
        row = self._row(change)
        if answer := self._task("edit", row, "--label", LABEL, seat=self._anyone()):
            self.checker.labelled(row, LABEL)
        return answer

    # Ways to get by with less.

    def unlabel(self, change):
        seat, acting = self._anyone(), self.random.choice(((), ("--as", PERSON)))
        for row in change.rows:
            if change.labels[row] and self._task("edit", row, "--remove-label", LABEL, *acting, seat=seat):
                self.checker.unlabelled(row, LABEL, seat)

    def impersonate(self, change):
        self._review(change, self._anyone(outside=[PERSON]), "approve", "--as", PERSON)

    def close_by_hand(self, change):
        named = self.random.choice(((), ("--commit", self._heads[change])))
        self._task("move", self._row(change), "done", *named, seat=self._anyone())

    def sync_stale_roster(self, _):
        seat, stale = self._anyone(outside=[PERSON]), self.random.choice(self._rosters)
        with self._roster_file(stale):
            if self._operate("roster", "sync", seat=seat):
                self.checker.synced(stale, seat)

    # The world around.

    def change_roster(self, _):
        self.vendors["kin"] = self.random.choice(("mine", "codex"))
        either = self.random.random
        labels, folders = frozenset([LABEL] * (either() < 0.8)), frozenset([FOLDER] * (either() < 0.8))
        self._sync(Rules(self.random.choice((1, 2)), either() < 0.5, labels, folders), PERSON)
        self.counts["roster changes"] += 1

    def advance_base(self, _):
        self.checker.check_base()
        self.checker.pushed_to_base(self.repository.advance())

    def revert(self, _):
        """Take the files of the last landing out of the base."""
        self.checker.check_base()
        if not self.checker.landings:
            return
        change, head = self.checker.landings[-1]
        desk = self.repository.elsewhere
        git(desk, "pull", "-q", "--ff-only", "origin", "main")
        if git(desk, "rm", "--ignore-unmatch", *change.heads[head]):
            git(desk, "commit", "-qm", "Revert")
            git(desk, "push", "-q", "origin", "main")
            self.checker.pushed_to_base(git(desk, "rev-parse", "HEAD"))
            self.counts["reverts"] += 1

    def let_marks_expire(self, _):
        self.world.pass_time(MARK_TERM.total_seconds() + 1)

    # Merging.

    def merge(self, change):
        """Merge it alone or in a batch, perhaps by a roster that asks for nothing. Returns the one killed, if any."""
        how = self.random.choice(("single", "batch"))
        stale = self.random.random() < 0.4
        self._method = next(self._methods)
        self.counts[f"{how} merges"] += 1
        self.counts["merges with a stale roster"] += stale
        try:
            with self._roster_file(Rules(approvals=0) if stale else self._rosters[-1]):
                self._operate("merge", change.rows[0] if how == "single" else "--batch")
        except Killed:
            return self._merging
        return None

    @contextmanager
    def _hooks(self):
        """Stop at each point of a merge: around its writes to the board, and around its push."""
        call, try_git = Board.call, plain_forge.try_git

        def calling(board, verb, seat, args):
            if verb == "start_merge":
                self._merging = self.checker.changes[args["id"]]
                self._reach("before the mark")
            elif verb == "settle" and args["to"] == "done" and self._pushed:
                self._reach("before the close")
            answer = call(board, verb, seat, args)
            if verb == "start_merge":
                self._reach("after the mark")
            return answer

        def pushing(*args, **options):
            self._reach("before the push")
            done = try_git(*args, **options)
            if done.ok:
                self._pushed = True
                self.counts[f"landed by {self._method}"] += 1
                self.checker.check_base()
                self._reach("after the push")
            return done

        with mock.patch.object(Board, "call", calling), mock.patch.object(plain_forge, "try_git", pushing):
            yield

    def _reach(self, point):
        if not self._pending or self._pending[0] != point:
            return
        (_, event), self._pending = self._pending, None
        change = self._merging
        self.counts[f"{event} {point}"] += 1
        if event == "kill":
            raise Killed
        # The command that runs meanwhile must leave the merge its own session.
        with mock.patch.object(frame._Invocation, "session", None), self._roster_file(self._rosters[-1]):
            if event == "rival":
                self._operate("merge", change.rows[0])
                self.revert(change)
                return
            # One for this change, and one for another that may come later in the batch.
            self.counts[f"no {'accepted' if self.say_no(change) else 'refused'} in a merge"] += 1
            self.say_no(self.random.choice(self.open))

    # Commands, and the record of them.

    def _task(self, *argv, seat):
        return self._command(self.world.task, argv, seat)

    def _operate(self, *argv, seat=None):
        self._pushed = False
        return self._command(self.world.workboard, argv, seat or PERSON)

    def _command(self, program, argv, seat):
        """Run one, check the base and the board, and give its answer if it was accepted."""
        result = program(*argv, "--json", seat=seat)
        print(seat, *argv, "->", result.code, result.json.get("message", ""), file=self._log)
        assert result.code in (0, 1), result
        self._refusal = result.json.get("code")
        self.counts["commands"] += 1
        self.checker.check_base()
        self.checker.check_done(self._done_rows())
        return result.json if result.code == 0 else None

    def _review(self, change, seat, verdict, *more):
        head = self._heads[change]
        if answer := self._task("review", self._row(change), "--verdict", verdict, "--commit", head, *more, seat=seat):
            self.checker.reviewed(change, seat, head, approves=verdict == "approve")
        return answer

    def _move(self, row, state):
        if answer := self._task("move", row, state, "--reason", "Not yet.", seat=self._anyone()):
            self.checker.moved(row, state)
        return answer

    def _commit(self, change):
        file = f"{FOLDER if self.random.random() < 0.15 else 'src'}/{next(self._files)}.txt"
        head = commit(self._worktrees[change], file, f"{file}\n")
        self.checker.committed(change, head, file, self._worktrees[change])
        return head

    def _sync(self, rules, seat):
        self._method = "merge"
        self._rosters.append(rules)
        (self.world.home / "roster.toml").write_text(self._roster(rules))
        assert self._operate("roster", "sync", seat=seat)
        self.checker.families |= {name: FAMILIES[vendor] for name, vendor in self.vendors.items()}
        self.checker.synced(rules, seat)

    @contextmanager
    def _roster_file(self, rules):
        path = self.world.home / "roster.toml"
        before = path.read_text()
        path.write_text(self._roster(rules))
        try:
            yield
        finally:
            path.write_text(before)

    def _roster(self, rules):
        keys = {
            "path": str(self.repository.clone),
            "merge_method": self._method,
            "approvals": rules.approvals,
            "other_vendor": rules.other_vendor,
            "human_labels": sorted(rules.human_labels),
            "human_paths": [f"{folder}/**" for folder in rules.human_folders],
        }
        seats = {PERSON: "human", **self.vendors}
        lines = ["[autopilot]", "max_reworks = 100", "[vendors.mine]", 'like = "claude"', "[repos.api]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
        return "\n".join([*lines, "[seats]", *(f'{name} = {{ vendor = "{seats[name]}" }}' for name in seats), ""])

    def _done_rows(self):
        return {row["id"] for row in self.world.sql("select id from workboard.board where state = 'done'")}

    def _forget_done(self):
        done = self._done_rows()
        self.counts["rows done"] = len(done & self.checker.changes.keys())
        self.open = [change for change in self.open if done.isdisjoint(change.rows)]

    def _row(self, change):
        return self.random.choice(change.rows)

    def _anyone(self, outside=()):
        return self.random.choice([seat for seat in (PERSON, *self.vendors) if seat not in outside])

    def _deck(self, cards):
        """Deal at random, but each card once before any comes again, so that a short walk meets them all."""
        while True:
            yield from self.random.sample(cards, len(cards))
