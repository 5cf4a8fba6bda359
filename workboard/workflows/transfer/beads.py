"""Read a Beads export, `.beads/issues.jsonl`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from workboard.core.backlog import Comment, Link, Record, Role
from workboard.core.rows import Kind, State
from workboard.core.text import MAX_BRIEF, MAX_LABEL, MAX_NOTE, MAX_TITLE, one_line
from workboard.core.words import word_set
from workboard.workflows.transfer.fields import Fields
from workboard.workflows.transfer.jsonl import read_objects, unreadable

_KINDS = {
    "bug": Kind.FIX,
    "task": Kind.FEATURE,
    "feature": Kind.FEATURE,
    "story": Kind.FEATURE,
    "chore": Kind.CHORE,
    "docs": Kind.CHORE,
    "epic": Kind.CAMPAIGN,
    "milestone": Kind.CAMPAIGN,
    "spike": Kind.RESEARCH,
    "decision": Kind.RESEARCH,
    "question": Kind.QUESTION,
}
# Beads and Gas Town keep their own machinery among the issues: as these types, or as tasks labelled `gt:TYPE`.
_NOT_WORK = word_set("agent convoy event gate memory merge-request message molecule rig role slot")
_STATES = {"open": State.READY, "blocked": State.BLOCKED, "closed": State.DONE, "tombstone": State.CANCELLED}
_ROLES = {"blocks": Role.AFTER, "conditional-blocks": Role.AFTER, "waits-for": Role.AFTER, "parent-child": Role.PARENT}
_SECTIONS = {"design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}
_DEFAULT_PRIORITY = 2


def read_beads(path: Path) -> Iterator[Record]:
    for line in read_objects(path):
        fields = Fields(line.where, line.fields)
        if line.repaired:
            fields.adjustments.append("a NUL or half a surrogate pair, which Postgres can't store, became U+FFFD")
        yield _memory(fields) if fields.peek("_type") == "memory" else _issue(fields)


def _issue(fields: Fields) -> Record:
    source_id = fields.text("id", MAX_TITLE).strip()
    if not source_id:
        raise unreadable(fields.where, 'the record has no "id"', "Is this a Beads export (.beads/issues.jsonl)?")
    labels = _labels(fields)
    kind, is_work = _kind(fields, labels)
    state = _state(fields, is_work)
    record = Record(
        source_id=source_id,
        where=fields.where,
        title=fields.title("title", MAX_BRIEF, fallback=source_id),
        body=_body(fields),
        kind=kind,
        state=state,
        priority=_priority(fields),
        labels=labels,
        reason=_reason(fields, state),
        evidence=_ending(fields, "closed in Beads, and imported", "close_reason") if state is State.DONE else None,
        created_by=fields.text("created_by", MAX_TITLE) or None,
        created_at=fields.time("created_at"),
        updated_at=fields.time("updated_at"),
        finished_at=(fields.time("closed_at") or fields.time("deleted_at")) if state.finished else None,
        comments=_comments(fields),
        links=_links(fields, source_id),
    )
    return replace(record, extra=fields.left, adjustments=tuple(dict.fromkeys(fields.adjustments)))


def _memory(fields: Fields) -> Record:
    key = fields.title("key", MAX_BRIEF, fallback="")
    if not key:
        raise unreadable(fields.where, 'the memory has no "key"')
    body = fields.text("value", MAX_BRIEF)
    adjustments = (*fields.adjustments, "not work (memory), so it stays in inbox")
    return Record(
        f"memory:{key}", fields.where, key, body, Kind.CHORE, State.INBOX, extra=fields.left, adjustments=adjustments
    )


def _word(fields: Fields, name: str) -> str:
    """A status or a type. Several map to one state or kind, so the original stays in `extra`."""
    return fields.text(name, MAX_LABEL, keep=True).strip().casefold()


def _kind(fields: Fields, labels: tuple[str, ...]) -> tuple[Kind, bool]:
    name = _word(fields, "issue_type").replace("_", "-") or "task"
    if name in _NOT_WORK:
        return Kind.CHORE, False
    if name not in _KINDS:
        fields.adjustments.append(f'the type "{name}" has no kind of its own, so it is a feature')
    machinery = any(label.startswith("gt:") and label[3:] in _NOT_WORK for label in labels)
    return _KINDS.get(name, Kind.FEATURE), not (machinery or fields.peek("is_template") is True)


def _state(fields: Fields, is_work: bool) -> State:
    status = _word(fields, "status") or "open"
    state = _STATES.get(status, State.INBOX)
    if not (is_work or state.finished):
        fields.adjustments.append(f"not work ({_word(fields, 'issue_type') or 'template'}), so it stays in inbox")
        return State.INBOX
    if state is State.INBOX:
        fields.adjustments.append(f'the status "{status}" has no state of its own, so it waits in inbox')
    return state


def _reason(fields: Fields, state: State) -> str | None:
    if state is State.CANCELLED:
        return _ending(fields, "deleted in Beads", "delete_reason")
    return "blocked in Beads" if state is State.BLOCKED else None


def _ending(fields: Fields, what: str, name: str) -> str:
    why = fields.text(name, MAX_NOTE).strip()
    return f"{what}: {why}" if why else what


def _body(fields: Fields) -> str:
    parts = [fields.text("description", MAX_BRIEF)]
    for name, heading in _SECTIONS.items():
        if text := fields.text(name, MAX_BRIEF).strip():
            parts.append(f"## {heading}\n\n{text}")
    body = "\n\n".join(filter(None, parts))
    fields.check_length("the brief", body, MAX_BRIEF)
    return body


def _priority(fields: Fields) -> int:
    value = fields.peek("priority")
    if value is None:
        return _DEFAULT_PRIORITY
    if found := re.fullmatch(r"[pP]?([0-4])(?:\.0)?", str(value).strip()):
        fields.drop("priority")
        return int(found[1])
    nearest = min(max(value, 0), 4) if type(value) is int else _DEFAULT_PRIORITY
    fields.adjustments.append(f"the priority is not 0 to 4, so it is {nearest}; the original is kept in extra")
    return nearest


def _labels(fields: Fields) -> tuple[str, ...]:
    written = fields.peek("labels")
    items = written.split(",") if isinstance(written, str) else fields.items("labels")
    labels = set()
    for item in items:
        labels.add(one_line(Fields(fields.where, {"label": item}).text("label", MAX_LABEL)))
    fields.drop("labels")
    return tuple(sorted(labels - {""}))


def _comments(fields: Fields) -> tuple[Comment, ...]:
    comments = []
    all_mapped = True
    for item in fields.items("comments"):
        each = Fields(f"{fields.where}, in a comment", item if isinstance(item, dict) else {"text": item})
        comment = Comment(each.text("text", MAX_NOTE), each.text("author", MAX_TITLE) or None, each.time("created_at"))
        fields.adjustments += each.adjustments
        if comment.text.strip():
            comments.append(comment)
        else:
            fields.adjustments.append("a comment without text is no note; it is kept in extra")
        all_mapped &= bool(comment.text.strip()) and each.left.keys() <= {"id", "issue_id"}
    if all_mapped:
        fields.drop("comments")
    return tuple(comments)


def _links(fields: Fields, source_id: str) -> tuple[Link, ...]:
    """The list itself stays in `extra`, since each entry also has an author, a time and metadata."""
    links = []
    for item in fields.items("dependencies"):
        each = Fields(f"{fields.where}, in a dependency", item if isinstance(item, dict) else {"depends_on_id": item})
        target = each.text("depends_on_id", MAX_TITLE).strip()
        kind = _word(each, "type").replace("_", "-") or "blocks"
        if not target or each.text("issue_id", MAX_TITLE).strip() not in ("", source_id):
            fields.adjustments.append("a dependency names no target, or is another record's; it is kept in extra")
        else:
            links.append(Link(_ROLES.get(kind, Role.PLAIN), kind, target))
    if parent := fields.text("parent", MAX_TITLE).strip():
        links.insert(0, Link(Role.PARENT, "parent-child", parent))
    return tuple(dict.fromkeys(links))
