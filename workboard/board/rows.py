"""Typed calls for rows and their states."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.leases import Claimant, to_lease
from workboard.core.leases import Attempt
from workboard.core.rows import Draft, FullRow, Kind, Link, Listing, Note, Proof, Row, State

UNFINISHED = tuple(state for state in State if not state.finished)


class Filter(NamedTuple):
    """Which rows to list. A row must have all of `labels`. `limit` is None for every match."""

    words: str | None = None
    states: Sequence[State] = UNFINISHED
    repo: str | None = None
    kind: Kind | None = None
    labels: Sequence[str] = ()
    free: bool = False
    holder: str | None = None
    limit: int | None = 50


class Released(NamedTuple):
    """`outside_paths` are changed files that the rows did not declare, or None if the worktree can't be read."""

    rows: tuple[Row, ...]
    still_held: tuple[int, ...]
    outside_paths: tuple[str, ...] | None = ()


def ls(board: Board, wanted: Filter) -> Listing:
    answer = board.read("ls", None, wanted._asdict() | {"states": set(wanted.states)})
    return Listing(tuple(map(to_row, answer["rows"])), answer["total"])


def show(board: Board, row: int) -> FullRow:
    data = board.read("show", None, {"id": row})["row"]
    as_they_are = ("body", "revision", "shared", "evidence", "branch", "head_commit", "pr_url", "brief_waiver", "extra")
    return FullRow(
        **_row_fields(data),
        **{name: data[name] for name in as_they_are},
        paths=tuple(data["paths"]),
        after=tuple(other["id"] for other in data["after"]),
        before=tuple(data["before"]),
        children=tuple(data["children"]),
        dependencies=tuple(map(to_row, data["after"])),
        links=tuple(Link(link["kind"], link["target"], link["target_id"]) for link in data["links"]),
        notes=tuple(map(_to_note, data["notes"])),
        attempts=tuple(map(_to_attempt, data["attempts"])),
        lease=data["lease"] and to_lease(data["lease"]),
        created_by=data["created_by"],
        created_at=datetime.fromisoformat(data["created_at"]),
        finished_at=data["finished_at"] and datetime.fromisoformat(data["finished_at"]),
    )


def missing(board: Board, ids: Iterable[int]) -> list[int]:
    return list(board.read("missing_rows", None, {"rows": list(ids)})["missing"])


def similar_titles(board: Board, title: str, words: Sequence[str]) -> dict[int, str]:
    """Unfinished rows whose titles share telling words with this one."""
    answer = board.read("similar_titles", None, {"words": words, "length": len(title)})
    return {row["id"]: row["title"] for row in answer["rows"]}


def add(
    board: Board,
    seat: str | None,
    draft: Draft,
    *,
    title_key: str,
    ready: bool,
    waiver: str | None,
    similar: Sequence[int] | None,
) -> Row:
    """`similar` are the rows that this one would duplicate, or None to allow duplicates."""
    checks = {"title_key": title_key, "similar": similar, "allow_duplicate": similar is None}
    return to_row(board.call("add", seat, draft._asdict() | checks | {"ready": ready, "waiver": waiver})["row"])


def edit(
    board: Board, seat: str | None, seen: FullRow, changes: Mapping[str, object], *, title_key: str, waiver: str | None
) -> Row:
    args = {"id": seen.id, "revision": seen.revision, "set": changes, "title_key": title_key, "waiver": waiver}
    return to_row(board.call("edit", seat, args)["row"])


def note(board: Board, seat: str | None, row: int, text: str) -> Note:
    return _to_note(board.call("note", seat, {"id": row, "text": text})["note"])


def move(board: Board, seat: str | None, seen: FullRow, to: State, proof: Proof) -> Row:
    """Refused if the row is held, or is no longer as it was `seen`."""
    judged = {"revision": seen.revision, "state": seen.state, "head_commit": seen.head_commit}
    return to_row(board.call("move", seat, {"id": seen.id, "to": to, "proof": proof, "seen": judged})["row"])


def release(
    board: Board,
    who: Claimant,
    to: State | None,
    proofs: Mapping[int, Proof],
    *,
    reason: str | None = None,
    force: bool = False,
) -> Released:
    """With `to` None, the rows keep their state. A forced release names the other holder's lease by its fence."""
    args = who.args | {"to": to, "proofs": proofs, "reason": reason}
    answer = board.call("force_release" if force else "release", who.seat, args)
    return Released(tuple(map(to_row, answer["rows"])), tuple(answer["still_held"]))


def summary(row: FullRow) -> Row:
    return Row(**{field.name: getattr(row, field.name) for field in fields(Row)})


def to_row(data: Answer) -> Row:
    return Row(**_row_fields(data))


def _row_fields(data: Answer) -> dict[str, Any]:
    as_they_are = ("id", "title", "priority", "repo", "holder", "source_id", "parent", "reason")
    return {name: data[name] for name in as_they_are} | {
        "kind": Kind(data["kind"]),
        "state": State(data["state"]),
        "labels": tuple(data["labels"]),
        "waiting_for": tuple(data["waiting_for"]),
        "updated_at": datetime.fromisoformat(data["updated_at"]),
    }


def _to_note(data: Answer) -> Note:
    return Note(data["id"], datetime.fromisoformat(data["at"]), data["author"], data["text"])


def _to_attempt(data: Answer) -> Attempt:
    as_they_are = ("seat", "fence", "outcome", "left_in", "reason", "machine", "branch")
    return Attempt(
        **{name: data[name] for name in as_they_are},
        started_at=datetime.fromisoformat(data["started_at"]),
        ended_at=datetime.fromisoformat(data["ended_at"]),
        worktree=data["worktree"] and Path(data["worktree"]),
    )
