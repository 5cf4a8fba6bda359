"""What the checker goes by: the public views, the journal, the remotes and the disk, and no workboard code."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from chaos.night import journal
from chaos.night.journal import Entry

_VIEWS = {
    "rows": "select id, kind, state, repo, body, after, parent, created_by, "
    "extract(epoch from finished_at)::float8 as finished_at from workboard.board order by id",
    "leases": "select fence, seat, rows, extract(epoch from granted_at)::float8 as began, "
    "coalesce(extract(epoch from ended_at)::float8, 'infinity') as ended from workboard.lease_history order by fence",
    "events": "select extract(epoch from at)::float8 as at, kind, row_id as row, seat, data "
    "from workboard.events order by seq",
    "returns": "select extract(epoch from at)::float8 as at, row_id as row, commit, cause from workboard.returns",
    "needs": "select need as kind, row_id as row, seat, title from workboard.operator_queue",
    "waits": "select row_id as row, reason, actor, message from workboard.waits",
}


@dataclass(frozen=True)
class Rules:
    """What the roster says, as far as the checker needs it. `families` is by seat."""

    families: Mapping[str, str]
    max_attempts: int
    max_reworks: int


@dataclass(frozen=True)
class Landing:
    """A commit on the first-parent line of a remote's main. `head` is what it merged, and `files` what it brought."""

    commit: str
    at: float
    committer: str
    head: str | None
    files: Sequence[str]


@dataclass
class Evidence:
    """`needs` and `waits` are the morning's. `merged` files are on main, and `kept` ones in a ref or a worktree."""

    rules: Rules
    journal: list[Entry]
    notified: list[Entry]
    landings: list[Landing]
    merged: set[str]
    kept: set[str]
    rows: list[Entry]
    leases: list[Entry]
    events: list[Entry]
    returns: list[Entry]
    needs: list[Entry]
    waits: list[Entry]

    def entries(self, *kinds: str, **facts: object) -> list[Entry]:
        """The journal's entries of these kinds that have these facts."""
        return [each for each in self.journal if each["what"] in kinds and facts.items() <= each.items()]


def gather(url: str, stage: Path, repos: Sequence[str], rules: Rules) -> Evidence:
    entries = journal.read(stage)
    with psycopg.connect(url, row_factory=dict_row) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        views = {name: connection.execute(statement).fetchall() for name, statement in _VIEWS.items()}
    landed, merged = [], set()
    # Unlike a glob, a walk outlasts a worktree that the autopilot is still removing.
    files = (Path(folder, name) for folder, _, names in os.walk(stage / "worktrees") for name in names)
    kept = {"/".join(path.parts[-3:]) for path in files if path.match("rows/*/*")}
    for repo in repos:
        origin = stage / repo / "origin.git"
        landed += landings(origin)
        merged.update(_git(origin, "ls-tree", "-r", "--name-only", "main"))
        for folder in (origin, stage / repo / "clone"):
            kept.update(_git(folder, "log", "--all", "--format=", "--name-only"))
    return Evidence(rules, entries, notified(stage), landed, merged, kept, **views)


def landings(origin: Path) -> Iterator[Landing]:
    """Everything that reached main after its first commit, oldest first."""
    for line in _git(origin, "log", "--first-parent", "--reverse", "--format=%H %ct %ce %P", "main")[1:]:
        commit, at, committer, base, *heads = line.split()
        files = _git(origin, "diff", "--name-only", "--no-renames", base, commit)
        yield Landing(commit, float(at), committer, heads[0] if heads else None, files)


def notified(stage: Path) -> list[Entry]:
    """The needs that the roster's notify command was given."""
    return [need for line in (stage / "notified").read_text().split("\n")[:-1] for need in json.loads(line)["needs"]]


def _git(folder: Path, *words: str) -> list[str]:
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout.splitlines()
