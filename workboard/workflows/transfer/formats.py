"""Find out what kind of backlog a path holds, and read it whole."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from workboard.core.backlog import Record, Remark
from workboard.workflows.transfer.beads import read_beads
from workboard.workflows.transfer.jsonl import unreadable

MAX_RECORDS = 1_000_000


@dataclass(frozen=True)
class Source:
    """`format` scopes the records' ids on the board, so it must never be renamed."""

    format: str
    path: Path
    read: Callable[[Path], Iterable[Record]]

    @property
    def name(self) -> str:
        """The file's name as text, even if its bytes are not UTF-8."""
        return self.path.name.encode(errors="replace").decode()


def detect(path: Path) -> Source:
    if not path.is_dir():
        return Source("beads", path, read_beads)
    for export in (path / "issues.jsonl", path / ".beads" / "issues.jsonl"):
        if export.is_file():
            return Source("beads", export, read_beads)
    raise unreadable(str(path), "the folder has no .beads/issues.jsonl", "Name the file to import.")


def latest_versions(records: Iterable[Record]) -> tuple[list[Record], list[Remark]]:
    """One record for each id, and the ones passed over: a merge in git can leave two versions of a record."""
    latest: dict[str, Record] = {}
    passed_over = []
    for count, record in enumerate(records, start=1):
        if count > MAX_RECORDS:
            raise unreadable(record.where, f"there are more records than the limit of {MAX_RECORDS:,}", "Split them.")
        other = latest.setdefault(record.source_id, record)
        if other is not record:
            stale = record.updated_at and other.updated_at and record.updated_at < other.updated_at
            older, newer = (record, other) if stale else (other, record)
            latest[record.source_id] = newer
            passed_over.append(Remark(older.source_id, older.where, f"{newer.where} has the same id, and is later"))
    return list(latest.values()), passed_over
