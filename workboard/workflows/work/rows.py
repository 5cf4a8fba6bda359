"""The verbs for rows: list, show, add, edit, note and move.

`ls` and `show` must start fast, so what only the other verbs need is imported by them.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar

from workboard.board import rows, waits
from workboard.board.rows import Filter
from workboard.core import text
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.rows import Draft, FullRow, Kind, Listing, Note, Proof, Row, State
from workboard.core.waits import Reason
from workboard.workflows.work.next_step import holders_step, step_for
from workboard.workflows.work.session import Session

_Item = TypeVar("_Item")

_LONGEST_DELAY = timedelta(days=36_500)


class ShownRow(NamedTuple):
    """A row in full, and the command that carries it on."""

    row: FullRow
    next: str | None


def ls(session: Session, wanted: Filter, *, mine: bool = False) -> Listing:
    words = text.checked("search", wanted.words or "", text.MAX_SEARCH).strip() or None
    return rows.ls(session.board, wanted._replace(words=words, holder=session.seat.name if mine else wanted.holder))


def default_states(*, finished: bool) -> Sequence[State]:
    """Say which states to list when none is asked for."""
    return tuple(State) if finished else rows.UNFINISHED


def show(session: Session, row: int) -> ShownRow:
    found = rows.show(session.board, row)
    # A holder that asks is at work, whatever was last read of it.
    if found.holder and found.holder == session.settings.seat and found.state is not State.BLOCKED:
        return ShownRow(found, holders_step(found))
    wait = [] if found.state.finished else waits.waits(session.board, [row])
    return ShownRow(found, step_for(wait[0]) if wait else None)


def add(
    session: Session, draft: Draft, *, ready: bool = False, waiver: str | None = None, allow_duplicate: bool = False
) -> Row:
    from workboard.core import titles
    from workboard.workflows.work import briefs

    seat = session.seat.name
    draft = tidied(draft)
    if draft.repo is not None:
        session.roster.repo(draft.repo)
    if ready:
        briefs.require_usable(session, draft, waiver)
    elif waiver is not None:
        raise InvalidError("usage", "--waive-brief goes with --ready")
    similar = None
    if not allow_duplicate:
        candidates = rows.similar_titles(session.board, draft.title, titles.search_words(draft.title))
        similar = [row for row, title in candidates.items() if titles.near_duplicate(draft.title, title)]
    key = titles.title_key(draft.title)
    return rows.add(session.board, seat, draft, title_key=key, ready=ready, waiver=waiver, similar=similar)


def edit(
    session: Session,
    row: int,
    change: Callable[[Draft], Draft],
    *,
    revision: int | None = None,
    waiver: str | None = None,
) -> Row:
    """Apply `change` to the row's fields. Refused if the row is past `revision`, or changes while this runs."""
    from workboard.core import titles
    from workboard.workflows.work import briefs

    seat = session.seat.name
    seen = rows.show(session.board, row)
    if revision is not None and revision != seen.revision:
        message = f"row {row} is at revision {seen.revision}, not {revision}: someone edited it"
        raise RefusedError("conflict", message, f"Read it again: work-task show {row}")
    before = Draft(*(getattr(seen, name) for name in Draft._fields))
    after = tidied(change(before), before)
    changes = {name: new for name, old, new in zip(Draft._fields, before, after, strict=True) if new != old}
    if _lowers_the_bar(seen, after):
        from workboard.workflows.work.people import require_own_word

        require_own_word(session, "edit")
    if after.repo is not None and "repo" in changes:
        session.roster.repo(after.repo)
    if waiver is not None or (seen.state == State.READY and _needs_check(seen, changes)):
        briefs.require_usable(session, after, waiver)
    if not changes and waiver is None:
        return rows.summary(seen)
    return rows.edit(session.board, seat, seen, changes, title_key=titles.title_key(after.title), waiver=waiver)


def edited_list(
    items: Sequence[_Item],
    added: Sequence[_Item] | None,
    removed: Sequence[_Item] | None,
    key: Callable[[_Item], object],
) -> tuple[_Item, ...]:
    """Add to and remove from a row's labels, dependencies or paths. Items with the same `key` are the same."""
    gone = set(map(key, removed or ()))
    return tuple(item for item in (*items, *(added or ())) if key(item) not in gone)


def note(session: Session, row: int, words: str) -> Note:
    return rows.note(session.board, session.seat.name, row, text.filled("note", words, text.MAX_NOTE))


def move(session: Session, row: int, to: State, given: Proof = Proof(), *, seen: FullRow | None = None) -> Row:
    """Change the state of a row that nobody holds, under the same checks as a release. It must still be as `seen`."""
    from workboard.workflows.work import evidence, triage

    seat = session.seat.name
    if not seen:
        seen = rows.show(session.board, row)
        if to is State.READY:
            triage.require_as_shown(session, seen)
    if seen.holder:
        hint = "Its holder moves it, with work-task release."
        raise RefusedError("held", f"row {row} is held by {seen.holder}", hint, holder=seen.holder)
    if to == seen.state and given == Proof() and not _is_out_of_attempts(session, seen):
        return rows.summary(seen)
    triage.require_person(session, seen)
    return rows.move(session.board, seat, seen, to, evidence.proof(session, seen, to, given))


def _is_out_of_attempts(session: Session, row: FullRow) -> bool:
    """Whether only a move, which starts the count of failures afresh, can let the row be sent again."""
    return row.state is State.READY and bool(waits.waits(session.board, [row.id], reasons=[Reason.ATTEMPTS]))


def _lowers_the_bar(seen: FullRow, after: Draft) -> bool:
    """Whether the edit, as a person's, may free a change of a label or a question, or give up its work."""
    if (seen.change or seen.lease or seen.attempts) and not set(seen.labels) <= set(after.labels):
        return True
    if seen.kind is Kind.QUESTION:
        return after.kind != seen.kind
    recast = (seen.repo, seen.kind.changes_code) != (after.repo, after.kind.changes_code)
    return bool(seen.head_commit) and (recast or not set(seen.after) <= set(after.after))


def _needs_check(seen: FullRow, changes: Mapping[str, object]) -> bool:
    return "body" in changes or (seen.brief_waiver is None and not changes.keys().isdisjoint({"title", "kind"}))


def tidied(draft: Draft, before: Draft | None = None) -> Draft:
    """Check and normalise a row's fields.

    `before` is the row that is being edited: an import may have given it more dependencies than the limit.
    """
    title = text.one_line(text.filled("title", draft.title, text.MAX_TITLE))
    if not 0 <= draft.priority <= 4:
        raise InvalidError("bad_priority", "a priority runs from 0, the most urgent, to 4")
    if (draft.paths or draft.shared) and not draft.repo:
        raise InvalidError("needs_repo", "paths and --shared reserve files in a repository", "Add --repo NAME.")
    if isinstance(draft.not_before, timedelta) and draft.not_before > _LONGEST_DELAY:
        raise InvalidError("bad_time", f"a row can be put off by at most {_LONGEST_DELAY.days:,} days")
    after = () if before and len(draft.after) <= len(before.after) else draft.after
    for what, items in (("labels", draft.labels), ("paths", draft.paths), ("dependencies", after)):
        if len(items) > text.MAX_LIST:
            raise InvalidError("too_long", f"a row has at most {text.MAX_LIST:,} {what}")
    return draft._replace(
        title=title,
        body=text.checked("brief", draft.body, text.MAX_BRIEF),
        labels=_without_twins([text.one_line(text.filled("label", label, text.MAX_LABEL)) for label in draft.labels]),
        after=tuple(sorted(set(draft.after))),
        paths=tuple(dict.fromkeys(map(repo_path, draft.paths))),
    )


def repo_path(path: str) -> str:
    """Normalise a path in a repository, so that two reservations of it are seen to overlap."""
    parsed = PurePosixPath(text.checked("path", path, text.MAX_PATH))
    if not path.strip() or parsed.is_absolute() or ".." in parsed.parts:
        raise InvalidError("bad_path", f"{path!r} is not a path inside the repository", "Write it like src/api.")
    if "*" in path:
        raise InvalidError("bad_path", f"{path!r} is a pattern", "Name the files, or the folder that holds them.")
    return str(parsed)


def _without_twins(labels: Sequence[str]) -> tuple[str, ...]:
    """Keep the first spelling of each label, since their case is ignored."""
    first: dict[str, str] = {}
    for label in labels:
        first.setdefault(label.lower(), label)
    return tuple(first.values())
