"""Read a Beads export, `.beads/issues.jsonl`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from workboard.core.backlog import Record, Role, SourceComment, SourceLink
from workboard.core.rows import Kind, State
from workboard.core.text import MAX_BRIEF, MAX_NOTE, MAX_TITLE
from workboard.core.titles import word_set
from workboard.workflows.transfer.readers.fields import Fields, kind_of, letters, priority_of, unreadable

# Beads and Gas Town keep their own machinery among the issues: as these types, or as tasks labelled `gt:TYPE`.
_NOT_WORK = word_set("agent convoy event gate memory merge-request message molecule rig role slot")
_NOT_WORK_FLAGS = {"is_template": "template", "pinned": "pinned"}
_WISP = "it is one step of another run (an ephemeral record), and may not stand alone"
_STATES = {"open": State.READY, "blocked": State.BLOCKED, "closed": State.DONE, "tombstone": State.CANCELLED}
_ROLES = {"blocks": Role.AFTER, "conditional-blocks": Role.AFTER, "waits-for": Role.AFTER, "parent-child": Role.PARENT}
_MAX_LINK_TYPE = 100  # with the longest target, it must fit an entry of a Postgres index
_SECTIONS = {"design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}


def read_beads(records: Iterable[Fields]) -> Iterator[Record]:
    """Make a record of each line. One that "waits-for" another waits for that one's children too."""
    read = [_memory(fields) if fields.peek("_type") == "memory" else _issue(fields) for fields in records]
    children = defaultdict(list)
    for record in read:
        for parent in (link.target for link in record.links if link.role is Role.PARENT):
            children[parent].append(record.source_id)
    for record in read:
        awaited = [child for link in record.links if link.kind == "waits-for" for child in children[link.target]]
        links = [SourceLink(Role.AFTER, "waits-for", child) for child in awaited if child != record.source_id]
        yield replace(record, links=tuple(dict.fromkeys([*record.links, *links]))) if links else record


def _issue(fields: Fields) -> Record:
    source_id = fields.text("id", MAX_TITLE).strip()
    if not source_id:
        raise unreadable(fields.where, 'the record has no "id"', "Is this a Beads export (.beads/issues.jsonl)?")
    labels = fields.labels()
    kind = Kind.CHORE if _type(fields) in _NOT_WORK else kind_of(fields, "issue_type")
    links = _links(fields, source_id)
    # Beads wakes a deferred record at its date, and never one that has none.
    until = Fields(fields.where, {"defer_until": fields.peek("defer_until")}).time("defer_until")
    status = fields.word("status") or "open"
    status = "open" if until and status == "deferred" else status
    state = _state(fields, status, _machinery(fields, labels), links)
    record = Record(
        source_id=source_id,
        where=fields.where,
        title=fields.title("title", MAX_BRIEF, fallback=source_id),
        body=fields.brief("description", _SECTIONS),
        kind=kind,
        state=state,
        priority=priority_of(fields),
        labels=labels,
        reason=_reason(fields, state),
        evidence=_ending(fields, "closed in Beads, and imported", "close_reason") if state is State.DONE else None,
        created_by=fields.text("created_by", MAX_TITLE) or None,
        created_at=fields.time("created_at"),
        updated_at=fields.time("updated_at"),
        finished_at=(fields.time("closed_at") or fields.time("deleted_at")) if state.finished else None,
        comments=_comments(fields),
        links=links,
        doubt=_WISP if fields.peek("ephemeral") is True else None,
        deferred=status == "deferred",
        not_before=None if state.finished else until,
    )
    return fields.finish(record)


def _memory(fields: Fields) -> Record:
    key = fields.title("key", MAX_BRIEF, fallback="")
    if not key:
        raise unreadable(fields.where, 'the memory has no "key"')
    body = fields.text("value", MAX_BRIEF)
    fields.adjustments.append("not work (memory), so it stays in inbox")
    return fields.finish(Record(f"memory:{key}", fields.where, key, body, Kind.CHORE, State.INBOX))


def _machinery(fields: Fields, labels: tuple[str, ...]) -> str | None:
    """What the record is, if it is not work."""
    names = [_type(fields), *(label[3:] for label in labels if label.startswith("gt:"))]
    flags = [what for flag, what in _NOT_WORK_FLAGS.items() if fields.peek(flag) is True]
    return next((name for name in names if name in _NOT_WORK), flags[0] if flags else None)


def _type(fields: Fields) -> str:
    return fields.word("issue_type").replace("_", "-")


def _state(fields: Fields, status: str, machinery: str | None, links: Iterable[SourceLink]) -> State:
    """Map a Beads status. A project's own is not guessed at: its "resolved" may mean that a test is still to come."""
    state = _STATES.get(letters(status))
    if state and state.finished:
        return state
    if machinery:
        fields.adjustments.append(f"not work ({machinery}), so it stays in inbox")
    elif state is None:
        fields.adjustments.append(f'the status "{status}" has no state of its own, so it waits in inbox')
    elif state is State.READY and any(link.kind == "conditional-blocks" for link in links):
        fields.adjustments.append("it is to run only if another record fails, so it waits in inbox")
    else:
        return state
    return State.INBOX


def _reason(fields: Fields, state: State) -> str | None:
    if state is State.CANCELLED:
        return _ending(fields, "deleted in Beads", "delete_reason")
    return "blocked in Beads" if state is State.BLOCKED else None


def _ending(fields: Fields, what: str, name: str) -> str:
    why = fields.text(name, MAX_NOTE).strip()
    return f"{what}: {why}" if why else what


def _comments(fields: Fields) -> tuple[SourceComment, ...]:
    comments = []
    all_mapped = True
    for item in fields.items("comments"):
        each = Fields(f"{fields.where}, in a comment", item if isinstance(item, dict) else {"text": item})
        comment = SourceComment(
            each.text("text", MAX_NOTE), each.text("author", MAX_TITLE) or None, each.time("created_at")
        )
        fields.adjustments += each.adjustments
        if comment.text.strip():
            comments.append(comment)
        else:
            fields.adjustments.append("a comment without text is no note; it is kept in extra")
        all_mapped &= bool(comment.text.strip()) and each.left.keys() <= {"id", "issue_id"}
    if all_mapped:
        fields.drop("comments")
    return tuple(comments)


def _links(fields: Fields, source_id: str) -> tuple[SourceLink, ...]:
    """Read the links. Their list stays in `extra`, since each entry also has an author, a time and metadata."""
    links = []
    for item in fields.items("dependencies"):
        each = Fields(f"{fields.where}, in a dependency", item if isinstance(item, dict) else {"depends_on_id": item})
        target = each.text("depends_on_id", MAX_TITLE).strip()
        kind = each.word("type").replace("_", "-") or "blocks"
        fields.check_length("a dependency's type", kind, _MAX_LINK_TYPE)
        if not target or each.text("issue_id", MAX_TITLE).strip() not in ("", source_id):
            fields.adjustments.append("a dependency names no target, or is another record's; it is kept in extra")
        else:
            role = _ROLES.get(kind, Role.PLAIN)
            links.append(SourceLink(role, kind, target, required=role is Role.AFTER and target.startswith("external:")))
    if parent := fields.text("parent", MAX_TITLE).strip():
        links.insert(0, SourceLink(Role.PARENT, "parent-child", parent))
    return tuple(dict.fromkeys(links))
