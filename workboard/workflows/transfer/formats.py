"""Find out what kind of backlog a path holds, and read it whole."""

import itertools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from workboard.core.backlog import Record, Remark
from workboard.workflows.transfer.export import VERSION_KEY, Export, read_export
from workboard.workflows.transfer.readers import backlog_md
from workboard.workflows.transfer.readers.beads import read_beads
from workboard.workflows.transfer.readers.fields import MAX_RECORDS, check_count, unreadable
from workboard.workflows.transfer.readers.files import JsonDocument, TextFile, is_wrapper, read_lines, read_text
from workboard.workflows.transfer.readers.issues import fetch_issues, read_issues
from workboard.workflows.transfer.readers.spreadsheet import read_spreadsheet
from workboard.workflows.transfer.readers.taskmaster import is_taskmaster, read_taskmaster
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

FORGE = "forge:"

_FILES = (".beads/issues.jsonl", "issues.jsonl", ".taskmaster/tasks/tasks.json", "tasks/tasks.json", "tasks.json")
_BACKLOG_FOLDERS = ("backlog", ".backlog")
_LINES = (".jsonl", ".ndjson")
_FILLED_LINE = re.compile(rb"\S.*")
_JSON_START = re.compile(rb'\s*+(?:\{|\[\s*+[\[\]{"])')


@dataclass(frozen=True)
class Backlog:
    """A source's records, with a remark for each that is skipped. `format` scopes their ids, so is never renamed."""

    format: str
    name: str
    records: Iterable[Record | Remark]
    repo: str | None = None

    @property
    def ids_are_local(self) -> bool:
        """Whether every project counts from 1, so that an id says little about whose record it is."""
        return self.format != "beads"


def from_forge(session: Session, name: str) -> Backlog:
    """Read the issues of a repository of the roster, or of `owner/repo` on the roster's forge."""
    repo = None if "/" in name else session.roster.repo(name)
    forge = forges.hosted_forge(session, repo) if repo else forges.forge_named(session, name)
    return Backlog("issues", FORGE + name, read_issues(fetch_issues(forge)), repo.name if repo else None)


def detect(path: Path) -> Backlog | Export:
    try:
        path = _backlog_in(path) if path.is_dir() else path
        is_markdown = path.is_dir() or path.suffix.lower() == ".md"
    except OSError as error:
        raise unreadable(str(path), error.strerror or "can't be read", "Check the path.") from None
    if is_markdown:
        return Backlog("backlog.md", "Backlog.md", backlog_md.read_backlog_md(path.resolve()))
    suffix = path.suffix.lower()
    file = read_text(path, may_be_csv=suffix not in (".json", *_LINES))
    if not _FILLED_LINE.search(file.data):
        if path.name == "issues.jsonl":  # as `bd init` leaves it
            return Backlog("beads", file.name, [])
        raise unreadable(file.name, "the file is empty", "Did the command that wrote it fail?")
    if suffix in (".json", *_LINES) or _JSON_START.match(file.data):
        return _from_json(file, named_lines=suffix in _LINES)
    return Backlog("csv", file.name, read_spreadsheet(file))


def _backlog_in(folder: Path) -> Path:
    found = [folder / name for name in _FILES if (folder / name).is_file()]
    found += [folder / name for name in _BACKLOG_FOLDERS if backlog_md.is_backlog_md(folder / name)]
    if len(found) > 1:
        names = " and ".join(str(path.relative_to(folder)) for path in found)
        raise unreadable(str(folder), f"the folder holds {names}", "Name the one to import.")
    if found:
        return found[0]
    if backlog_md.is_backlog_md(folder.resolve()):
        return folder
    raise unreadable(str(folder), "the folder holds no Beads, Backlog.md or Task Master backlog", "Name the file.")


def _from_json(file: TextFile, *, named_lines: bool) -> Backlog | Export:
    if is_lines := _is_lines(file, named_lines=named_lines):
        records = read_lines(file)
    else:
        document = JsonDocument(file)
        if is_taskmaster(document.values[0]):
            return Backlog("taskmaster", file.name, read_taskmaster(document))
        records = document.records()
    if (first := next(records, None)) is None:
        return Backlog("issues", file.name, [])
    if first.peek(VERSION_KEY) is not None:
        return read_export(file, first, records)
    if is_lines:
        check_count(file.name, sum(1 for _ in itertools.islice(_FILLED_LINE.finditer(file.data), MAX_RECORDS + 1)))
    records = itertools.chain([first], records)
    if first.peek("type") == "row" and first.peek("state"):
        raise unreadable(first.where, "this is part of a workboard export, without its first line", "Export again.")
    has_forge_words = any(first.peek(name) is not None for name in ("body", "state", "url"))
    if first.peek("number") is not None or (has_forge_words and first.peek("status") is None):
        return Backlog("issues", file.name, read_issues(records))
    return Backlog("beads", file.name, read_beads(records))


def _is_lines(file: TextFile, *, named_lines: bool) -> bool:
    found = _FILLED_LINE.search(file.data)
    if not found or file.data.startswith(b"[", found.start()) or (first_line := found[0].rstrip()) == b"{":
        return False
    try:
        value = json.loads(first_line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return named_lines
    return not (is_taskmaster(value) or is_wrapper(value))


def latest_versions(records: Iterable[Record | Remark]) -> tuple[list[Record], list[Remark]]:
    """One record for each id, and the ones passed over: a merge in git can leave two versions of a record."""
    latest: dict[str, Record] = {}
    passed_over = []
    for count, record in enumerate(records, start=1):
        check_count(record.where, count)
        if isinstance(record, Remark):
            passed_over.append(record)
            continue
        other = latest.setdefault(record.source_id, record)
        if other is not record:
            stale = record.updated_at and other.updated_at and record.updated_at < other.updated_at
            older, newer = (record, other) if stale else (other, record)
            latest[record.source_id] = newer
            passed_over.append(Remark(older.source_id, older.where, f"{newer.where} has the same id, and is later"))
    return list(latest.values()), passed_over
