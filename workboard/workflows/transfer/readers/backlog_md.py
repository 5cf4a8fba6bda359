"""Read a Backlog.md folder: a Markdown file with front matter for each task."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from workboard.core.backlog import Record, Remark, Role, SourceComment, SourceLink
from workboard.core.rows import State
from workboard.core.text import MAX_BRIEF, MAX_LABEL, MAX_NOTE, MAX_TITLE, storable
from workboard.workflows.transfer.readers.fields import (
    Fields,
    MappedStatus,
    kind_of,
    priority_of,
    status_of,
    unreadable,
    with_distinct_ids,
)
from workboard.workflows.transfer.readers.files import MAX_DEPTH, TextFile, read_text

FOLDERS = ("tasks", "completed", "drafts", "archive")
MAX_FRONT_MATTER = 200_000

_NOT_TASKS = ("milestones", "docs", "decisions")
_MARKER = re.compile(r"^<!-- (?:SECTION:\w+|AC|DOD|COMMENTS?):(?:BEGIN|END) -->[ \t]*\n?", re.MULTILINE)
_COMMENTS_BEGIN, _COMMENTS_END = "<!-- COMMENTS:BEGIN -->", "<!-- COMMENTS:END -->"
_COMMENT_HEAD = re.compile(r"(author|created): *(.*)")
_NUMBERED = re.compile(r"(?:([^\W\d]+)-)?([0-9]+(?:\.[0-9]+)*)")
_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_PLAIN_LINE = re.compile(r"(?P<key>[\w-]+:[ \t]+|[ \t]*-[ \t]+)(?P<value>[^\s|>#].*)")
_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_RETRIES = 50


def is_backlog_md(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in FOLDERS) or folder.name in FOLDERS


def read_backlog_md(root: Path) -> Iterator[Record | Remark]:
    """Read the tasks in a backlog's folder, one of the folders in it, or one task's file."""
    records = []
    for path in _task_files(root):
        name = path.relative_to(root) if path != root else Path(path.name)
        file = read_text(path, str(name))
        if parts := _split_front_matter(file):
            folders = {*name.parts[:-1], path.parent.name, root.name}
            records.append(_task(*parts, path, folders))
        elif path == root:
            raise unreadable(file.where(1), "the file has no front matter, so it is no Backlog.md task", "Name a task.")
        else:
            yield Remark(file.name, file.where(1), "the file has no front matter, so it is not a task")

    # Backlog.md gives an archived task's id away. The oldest keeps it here, so that a later import numbers them alike.
    records.sort(key=lambda record: (_order(record.source_id), str(record.created_at), record.title))
    distinct = list(with_distinct_ids(records))
    find = _finder(records, distinct)
    for record in distinct:
        yield replace(record, links=tuple(dict.fromkeys(replace(x, target=find(x.target)) for x in record.links)))


def _task_files(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise unreadable(str(error.filename), error.strerror or "can't be read", "Check its permissions.")

    if not root.is_dir():
        yield root
        return
    for top in [root / name for name in FOLDERS if (root / name).is_dir()] or [root]:
        for folder, folders, names in os.walk(top, onerror=fail):
            folders[:] = sorted(name for name in folders if name not in _NOT_TASKS and not name.startswith("."))
            for name in sorted(names):
                if name.lower().endswith(".md") and name.lower() != "readme.md" and not name.startswith("."):
                    yield Path(folder, name)


def _task(fields: Fields, text: str, path: Path, folders: set[str]) -> Record:
    source_id = fields.text("id", MAX_LABEL).strip()
    if not source_id:
        source_id = path.stem.partition(" - ")[0].encode(errors="replace").decode()
        fields.adjustments.append("it has no id, so the one in its file's name is used")
    status = _status(fields, folders)
    text, comments = _split_comments(fields, text)
    fields.check_length("the brief", text, MAX_BRIEF)
    body = _MARKER.sub("", text).strip()
    links = [
        SourceLink(Role.PARENT, "parent", name) for key in ("parent_task_id", "parent") for name in fields.names(key)
    ]
    links += [SourceLink(Role.AFTER, "dependency", name, required=True) for name in fields.names("dependencies")]
    record = Record(
        source_id=source_id,
        where=fields.where,
        title=fields.title("title", MAX_BRIEF, fallback=source_id),
        body="\n\n".join(filter(None, (fields.text("description", MAX_NOTE).strip(), body))),
        kind=kind_of(fields, "type"),
        priority=priority_of(fields),
        labels=fields.labels(),
        created_by=", ".join(fields.names("reporter")) or None,
        created_at=fields.time("created_date"),
        updated_at=fields.time("updated_date"),
        finished_at=fields.time("completed_date") if status.state.finished else None,
        comments=comments,
        links=tuple(links),
        **status._asdict(),
    )
    fields.check_length("the brief", record.body, MAX_BRIEF)
    return fields.finish(record)


def _status(fields: Fields, folders: set[str]) -> MappedStatus:
    word = fields.word("status")
    if folders.isdisjoint(("archive", "drafts", "completed")):
        return status_of(fields, word, "Backlog.md")
    status = status_of(Fields(fields.where, {}), word, "Backlog.md")
    if status.state.finished:
        return status
    if "archive" in folders:
        fields.adjustments.append("it was archived unfinished, so it is cancelled")
        return MappedStatus(State.CANCELLED, "archived in Backlog.md")
    why = "it is a draft" if "drafts" in folders else "it is in completed/ without a finished status"
    fields.adjustments.append(f"{why}, so it waits in inbox")
    return MappedStatus(State.INBOX)


def _split_comments(fields: Fields, text: str) -> tuple[str, tuple[SourceComment, ...]]:
    """Take out the comments: each a head and a text, both ended by `---`. A section of another shape stays in."""
    before, _, rest = text.partition(_COMMENTS_BEGIN)
    section, ended, after = rest.partition(_COMMENTS_END)
    *parts, left_over = re.split(r"(?m)^---[ \t]*$", section)
    if not ended or left_over.strip() or len(parts) % 2:
        return text, ()
    comments = []
    for head, words in zip(parts[::2], parts[1::2], strict=True):
        lines = [_COMMENT_HEAD.fullmatch(line) for line in head.strip().splitlines()]
        each = Fields(f"{fields.where}, in a comment", {line[1]: line[2] for line in lines if line} | {"text": words})
        comment = SourceComment(
            each.text("text", MAX_NOTE).strip(), each.text("author", MAX_TITLE) or None, each.time("created")
        )
        if each.left or not all(lines) or not comment.text:
            return text, ()
        comments.append(comment)
    return before.rstrip().removesuffix("## Comments").rstrip() + after, tuple(comments)


def _order(name: str) -> tuple[str, tuple[int, ...]]:
    """An id's prefix and number, whatever its letter case and padding."""
    found = _NUMBERED.fullmatch(name)
    return ((found[1] or "").casefold(), tuple(map(int, found[2].split(".")))) if found else (name.casefold(), ())


def _finder(written: Sequence[Record], distinct: Sequence[Record]) -> Callable[[str], str]:
    """Make a lookup for links, which still say `task-7` once the prefix is `BACK`. It prefers a task not archived."""
    known: dict[tuple[str, tuple[int, ...]], str] = {}
    pairs = sorted(zip(written, distinct, strict=True), key=lambda pair: pair[0].where.startswith("archive"))
    for original, record in pairs:
        prefix, number = _order(original.source_id)
        known.setdefault((prefix, number), record.source_id)
        if number and prefix != "draft":
            known.setdefault(("", number), record.source_id)

    def find(name: str) -> str:
        prefix, number = _order(name)
        return known.get((prefix, number)) or (known.get(("", number), name) if prefix == "task" else name)

    return find


def _split_front_matter(file: TextFile) -> tuple[Fields, str] | None:
    """Split a file into front matter and text, if it has any. Scalars stay text, so the id 4.10 is not 4.1."""
    text = file.text()
    if not (opening := _OPENING.match(text)):
        return None
    first_line = text.count("\n", 0, opening.end()) + 1
    where = file.where(first_line - 1)
    if not (closing := _CLOSING.search(text, opening.end())):
        raise unreadable(where, "the front matter never ends", "Close it with a line of ---.")
    if closing.start() - opening.end() > MAX_FRONT_MATTER:
        raise unreadable(where, f"the front matter is over the limit of {MAX_FRONT_MATTER:,} characters", "Shorten it.")
    values = _load(file, text[opening.end() : closing.start()].split("\n"), first_line)
    if not isinstance(values, dict | None):
        raise unreadable(where, "the front matter is not a list of `key: value` lines", "Fix it.")
    return Fields(where, values or {}), text[closing.end() :]


def _load(file: TextFile, lines: list[str], first_line: int) -> Any:
    """Parse YAML, trying a line that fails again in quotes: people leave `@name` and titles with a colon bare."""
    tried: set[int] = set()
    while True:
        try:
            return _Builder("\n".join(lines)).document()
        except (yaml.YAMLError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            index = min(mark.line, len(lines) - 1) if mark else 0
            quoted = _quoted(lines[index]) if mark and not isinstance(error, _LimitError) else lines[index]
            if quoted == lines[index] or index in tried or len(tried) == _MAX_RETRIES:
                problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
                if any(line.startswith("<<<<<<<") for line in lines):
                    problem = "it has git conflict markers"
                raise unreadable(file.where(first_line + index), f"can't read the front matter: {problem}") from None
            lines[index] = quoted
            tried.add(index)


def _quoted(line: str) -> str:
    if not (found := _PLAIN_LINE.fullmatch(line.rstrip())):
        return line
    value = found["value"]
    if value.startswith("[") and not found["key"].startswith("title:"):
        return found["key"] + re.sub(r"([\[,] *)(@[^\s,\]']+)", r"\1'\2'", value)
    if value[0] in "'\"" and value[-1] == value[0]:
        value = value[1:-1]
    return found["key"] + "'" + value.replace("'", "''") + "'"


class _LimitError(yaml.MarkedYAMLError):
    """The YAML is valid, and refused all the same."""


class _Builder:
    """Builds plain values from the parser's events, so no tag makes an object, and limits hold before work is done."""

    def __init__(self, text: str) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def document(self) -> Any:
        values = [self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        return values[0] if values else None

    def _value(self, event: yaml.Event, depth: int) -> Any:
        if depth >= MAX_DEPTH - 1:
            raise _refusal(event, f"it is nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        before = self._size
        self._size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            is_null = not event.style and event.value in _NULLS
            value = None if is_null else storable(event.value)
        else:
            value = list(self._members(depth + 1))
            if isinstance(event, yaml.MappingStartEvent):
                value = dict(zip(map(str, value[::2]), value[1::2], strict=True))
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = value, self._size - before
        return value

    def _members(self, depth: int) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._value(event, depth)

    def _alias(self, event: yaml.AliasEvent) -> Any:
        if event.anchor not in self._anchors:
            raise _refusal(event, "an alias names no earlier value", yaml.MarkedYAMLError)
        value, size = self._anchors[event.anchor]
        # With no alias to a nest, no chain of aliases can be deeper than it was written.
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if any(isinstance(member, dict | list) for member in members):
            raise _refusal(event, "an alias may stand for a text or a flat list or mapping, and no more")
        self._size += size
        if self._size > 2 * MAX_FRONT_MATTER:
            raise _refusal(event, f"its aliases expand past the limit of {2 * MAX_FRONT_MATTER:,} characters")
        return value


def _refusal(event: Any, problem: str, kind: type[yaml.MarkedYAMLError] = _LimitError) -> yaml.MarkedYAMLError:
    return kind(problem=problem, problem_mark=event.start_mark)
