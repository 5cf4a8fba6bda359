"""Typed calls for rows and their states."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.board.leases import Claimant, to_lease
from workboard.core.decoding import convert
from workboard.core.rows import Draft, FullRow, Kind, Listing, Note, Proof, Row, State

DEFAULT_LIMIT = 50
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
    limit: int | None = DEFAULT_LIMIT
    parent: int | None = None


class Released(NamedTuple):
    """What a release did. `outside_paths` are changed files that no row declared; None if they can't be read."""

    rows: tuple[Row, ...]
    still_held: tuple[int, ...]
    outside_paths: tuple[str, ...] | None = ()


def ls(board: Board, wanted: Filter) -> Listing:
    answer = board.read("ls", None, wanted._asdict() | {"states": set(wanted.states)})
    return Listing(convert(answer["rows"], tuple[Row, ...]), answer["total"])


def show(board: Board, row: int) -> FullRow:
    data = board.read("show", None, {"id": row})["row"]
    after = {"after": [other["id"] for other in data["after"]], "dependencies": data["after"]}
    return convert(data | after | {"lease": data["lease"] and to_lease(data["lease"])}, FullRow)


def missing(board: Board, ids: Iterable[int]) -> list[int]:
    return board.read_as(list[int], "missing_rows", None, {"rows": list(ids)}, key="missing")


def similar_titles(board: Board, title: str, words: Sequence[str]) -> dict[int, str]:
    """Find the unfinished rows whose titles have some of these words, by id."""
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
    """Add a row. `similar` are the rows that this one would duplicate, or None to allow duplicates."""
    checks = {"title_key": title_key, "similar": similar, "allow_duplicate": similar is None}
    return board.call_as(Row, "add", seat, draft._asdict() | checks | {"ready": ready, "waiver": waiver}, key="row")


def edit(
    board: Board, seat: str | None, seen: FullRow, changes: Mapping[str, object], *, title_key: str, waiver: str | None
) -> Row:
    args = {"id": seen.id, "revision": seen.revision, "set": changes, "title_key": title_key, "waiver": waiver}
    return board.call_as(Row, "edit", seat, args, key="row")


def note(board: Board, seat: str | None, row: int, text: str) -> Note:
    return board.call_as(Note, "note", seat, {"id": row, "text": text}, key="note")


def move(board: Board, seat: str | None, seen: FullRow, to: State, proof: Proof) -> Row:
    """Change a row's state. Refused if it is held, or is no longer as it was `seen`."""
    judged = {"revision": seen.revision, "state": seen.state, "head_commit": seen.head_commit}
    return board.call_as(Row, "move", seat, {"id": seen.id, "to": to, "proof": proof, "seen": judged}, key="row")


def release(
    board: Board,
    who: Claimant,
    to: State | None,
    proofs: Mapping[int, Proof],
    *,
    reason: str | None = None,
    force: bool = False,
) -> Released:
    """End a lease on some rows. With `to` None they keep their state. A forced release names the lease by its fence."""
    args = who.args | {"to": to, "proofs": proofs, "reason": reason}
    return board.call_as(Released, "force_release" if force else "release", who.seat, args)


def summary(row: FullRow) -> Row:
    return Row(**{field.name: getattr(row, field.name) for field in fields(Row)})
