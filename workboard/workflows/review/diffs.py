"""A change laid out for a person to judge: its diff and checks at one commit, and what keeps it from merging."""

from collections.abc import Sequence
from typing import NamedTuple

from workboard.adapters.git.changes import patch
from workboard.board import reviews
from workboard.core.forge import Check
from workboard.workflows.review.readiness import Readiness, assess
from workboard.workflows.work.session import Session

MAX_BYTES = 1_000_000
MAX_LINES = 10_000


class FileDiff(NamedTuple):
    name: str
    text: str


class ChangeDiff(NamedTuple):
    """`head` is None if there is no commit to read, and `files` is None if the diff is over the limits."""

    readiness: Readiness
    head: str | None = None
    checks: Sequence[Check] = ()
    paths: Sequence[str] = ()
    files: Sequence[FileDiff] | None = ()


def read(session: Session, row: int) -> ChangeDiff:
    """Read a row's change at the head that the forge has now. Nothing is written to the board."""
    (change,) = reviews.changes(session.board, [row])
    readiness = assess(session, change, dry_run=True)
    if not (submission := readiness.submission):
        return ChangeDiff(readiness)
    head = submission.pull.head
    whole = patch(submission.clone, submission.base, head, MAX_BYTES)
    files = None if whole is None or whole.count("\n") > MAX_LINES else _by_file(whole)
    return ChangeDiff(readiness, head, submission.checks, submission.paths, files)


def _by_file(whole: str) -> list[FileDiff]:
    # No line of a file can pass for this header, since each of them has a sign or a space in front.
    parts = (part.partition("\n") for part in f"\n{whole}".split("\ndiff --git ")[1:])
    return [FileDiff(_name(names), _without_names(text)) for names, _, text in parts]


def _without_names(text: str) -> str:
    """Drop the lines before the first hunk that only name the file again. Its modes and renames stay."""
    header, mark, hunks = f"\n{text}".partition("\n@@")
    kept = [line for line in header.split("\n") if not line.startswith(("index ", "--- ", "+++ "))]
    return ("\n".join(kept) + mark + hunks).removeprefix("\n")


def _name(names: str) -> str:
    """The path in a header, which has it twice; or both paths of a file that was renamed."""
    half = names[: len(names) // 2]
    return half if names == f"{half} {half}" else names
