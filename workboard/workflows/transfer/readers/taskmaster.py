"""Read Task Master's `tasks.json`: `{tag: {tasks}}`, or the older `{tasks}`."""

from collections.abc import Iterator, Set
from typing import Any

from workboard.core.backlog import Record, Role, SourceLink
from workboard.core.rows import State
from workboard.core.text import MAX_BRIEF, MAX_LABEL
from workboard.workflows.transfer.readers.fields import (
    DEFAULT_PRIORITY,
    Fields,
    check_count,
    priority_of,
    status_of,
    unreadable,
    with_distinct_ids,
)
from workboard.workflows.transfer.readers.files import JsonDocument, repaired

# Task Master moves the tasks of an older file under this tag, so its ids carry no prefix.
_DEFAULT_TAG = "master"
_SECTIONS = {"details": "Details", "acceptanceCriteria": "Acceptance criteria", "testStrategy": "Test strategy"}


def is_taskmaster(value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(task, dict) and {"subtasks", "testStrategy"} & task.keys() for task in value)
    return isinstance(value, dict) and not {"id", "title"} <= value.keys() and bool(_tags(value))


def read_taskmaster(document: JsonDocument) -> Iterator[Record]:
    return with_distinct_ids(record for value in document.values for record in _file(document, value))


def _tasks_in(value: object) -> Any:
    return Fields("", value).peek("tasks") if isinstance(value, dict) else None


def _tags(value: Any) -> list[tuple[str, Any]]:
    """List the tags with their content. A file that a model wrote may be a bare list, or have them under "tags"."""
    if isinstance(value, list):
        return [(_DEFAULT_TAG, {"tasks": value})]
    nested = value["tags"] if isinstance(value.get("tags"), dict) else {}
    older = [(_DEFAULT_TAG, value)] if isinstance(_tasks_in(value), list) else []
    return older + [
        (tag, content) for tag, content in (*value.items(), *nested.items()) if _tasks_in(content) is not None
    ]


def _file(document: JsonDocument, value: object) -> Iterator[Record]:
    if not is_taskmaster(value):
        raise unreadable(document.where(value), "something else follows the tasks", "Remove it.")
    for tag, content in _tags(value):
        where, tasks = document.where(content), _tasks_in(content)
        if len(tag) > MAX_LABEL or not tag.isprintable():
            raise unreadable(where, f"a tag's name must be printable, and at most {MAX_LABEL} characters", "Rename it.")
        if not isinstance(tasks, list):
            raise unreadable(where, '"tasks" should be a list')
        check_count(where, len(tasks))
        for task in tasks:
            yield from _family(document, document.fields(task, where), task, tag)


def _family(
    document: JsonDocument,
    fields: Fields,
    task: Any,
    tag: str,
    parent: Record | None = None,
    siblings: Set[str] = frozenset(),
) -> Iterator[Record]:
    """A task and all that is under it."""
    # From `task` and not `fields`, which may be a repaired copy: the document knows lines by the objects themselves.
    subtasks = Fields(fields.where, task).items("subtasks")
    fields.drop("subtasks")
    record = _task(fields, tag, parent, siblings)
    yield record
    children = [(_subtask(document, each, fields.where, place), each) for place, each in enumerate(subtasks, start=1)]
    numbers = {_number(child) for child, _ in children}
    for child, subtask in children:
        yield from _family(document, child, subtask if isinstance(subtask, dict) else {}, tag, record, numbers)


def _subtask(document: JsonDocument, value: object, where: str, place: int) -> Fields:
    """Read a subtask. Models write these files, and sometimes give one no id, or nothing but its title."""
    fields = repaired(where, {"title": value}) if isinstance(value, str) else document.fields(value, where)
    if fields.peek("id") is None:
        fields.left["id"] = place
        fields.adjustments.append("it has no id, so it goes by its place among the subtasks")
    return fields


def _id(fields: Fields) -> str:
    if not (written := fields.text("id", MAX_LABEL, keep=True).strip()):
        raise unreadable(fields.where, 'the task has no "id"', "Give it one.")
    return written.removesuffix(".0")


def _number(fields: Fields) -> str:
    """Read a subtask's own number. Its id is sometimes written in full, as "3.2"."""
    return _id(fields).rpartition(".")[2]


def _task(fields: Fields, tag: str, parent: Record | None, siblings: Set[str]) -> Record:
    prefix = "" if tag == _DEFAULT_TAG else f"{tag}/"
    source_id = f"{parent.source_id}.{_number(fields)}" if parent else prefix + _id(fields)
    fields.check_length("the id", source_id, 2 * MAX_LABEL)
    fields.drop("id")

    links = [SourceLink(Role.PARENT, "parent", parent.source_id)] if parent else []
    for written in fields.names("dependencies", MAX_LABEL):
        name = written.removesuffix(".0")
        # In a subtask, a bare number means a sibling if there is one.
        target = f"{parent.source_id}.{name}" if parent and name in siblings else prefix + name
        links.append(SourceLink(Role.AFTER, "dependency", target, required=True))

    status = status_of(fields, fields.word("status"), "Task Master")
    if parent and parent.state.finished and not status.state.finished:
        status = status._replace(state=State.INBOX, reason=None)
        fields.adjustments.append("its task is finished but it is not, so it waits in inbox")
    record = Record(
        source_id=source_id,
        where=fields.where,
        title=fields.title("title" if fields.peek("title") else "name", MAX_BRIEF, fallback=source_id),
        body=fields.brief("description", _SECTIONS),
        priority=priority_of(fields, parent.priority if parent else DEFAULT_PRIORITY),
        labels=(f"tag:{tag}"[:MAX_LABEL],) if prefix else (),
        created_at=fields.time("createdAt"),
        updated_at=fields.time("updatedAt"),
        links=tuple(dict.fromkeys(links)),
        deferred=fields.word("status") in ("deferred", "blocked"),
        **status._asdict(),
    )
    return fields.finish(record)
