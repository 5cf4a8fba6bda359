"""Read GitHub and Gitea issues: what `gh issue list --json` and `gh api` print, or the forge itself."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from workboard.core.answers import plain
from workboard.core.backlog import Record, Remark, Role, SourceComment, SourceLink
from workboard.core.forge import Comment, HostedForge, Issue
from workboard.core.text import MAX_BRIEF, MAX_LABEL, MAX_NOTE, MAX_PATH, MAX_TITLE
from workboard.workflows.transfer.readers.fields import (
    DEFAULT_PRIORITY,
    Fields,
    MappedStatus,
    kind_among,
    priority_named,
    status_of,
    unreadable,
)

_URL = re.compile(r"/(?P<repo>[\w.-]{1,100}/[\w.-]{1,100})/(?P<what>issues|pulls?)/(?P<number>[0-9]{1,20})/?$")
_PRIORITY_LABEL = re.compile(r"prio(?:rity)?\W+(.+)|(p[0-4])", re.IGNORECASE)
_LINKS = {"parent": Role.PARENT, "blockedBy": Role.AFTER}
_FIELDS = "number,title,body,state,stateReason,labels,comments,author,url,createdAt,updatedAt,closedAt"


def fetch_issues(forge: HostedForge) -> Iterator[Fields]:
    """Read a forge's issues in the shape that `gh` prints, so that a file and the forge give the same rows."""
    for issue in forge.all_issues():
        yield _fields(issue, forge.comments(issue.number) if issue.comment_count != 0 else [])


def issue_record(issue: Issue) -> Record:
    """Read one issue as an import would, but without its comments."""
    return _issue(_fields(issue, []), f"#{issue.number}", ())


def _fields(issue: Issue, comments: Iterable[Comment]) -> Fields:
    fields = plain(issue)
    del fields["is_pull"], fields["comment_count"]
    fields["comments"] = [plain({"author": x.author, "body": x.body, "createdAt": x.created_at}) for x in comments]
    return Fields(issue.url, fields)


def read_issues(records: Iterable[Fields]) -> Iterator[Record | Remark]:
    issues = list(records)
    # One repository's issues are plain `#7`, whether or not their URLs were asked for.
    repos = {_repo(fields) for fields in issues} - {None}
    home = repos.pop() if len(repos) == 1 else None
    # An export may name a relation from its other end alone.
    implied: dict[str, list[SourceLink]] = {}
    for fields in issues:
        for key, kind in (("subIssues", "parent"), ("blocking", "blockedBy")):
            for other in _related(fields, key):
                link = SourceLink(_LINKS[kind], kind, _name(fields, home, repos))
                implied.setdefault(_name(other, home, repos), []).append(link)
    for fields in issues:
        name = _name(fields, home, repos)
        if _is_pull(fields):
            yield Remark(name, fields.where, "it is a pull request, not an issue")
            continue
        links = [SourceLink(role, k, _name(x, home, repos)) for k, role in _LINKS.items() for x in _related(fields, k)]
        yield _issue(fields, name, tuple(dict.fromkeys(links + implied.get(name, []))))


def _url(fields: Fields) -> re.Match[str] | None:
    return _URL.search(fields.text("html_url", MAX_PATH, keep=True) or fields.text("url", MAX_PATH, keep=True))


def _repo(fields: Fields) -> str | None:
    url = _url(fields)
    return url["repo"].casefold() if url else None


def _is_pull(fields: Fields) -> bool:
    url = _url(fields)
    return bool(fields.peek("pull_request") or (url and url["what"] != "issues"))


def _name(fields: Fields, home: str | None, others: set[str | None]) -> str:
    number = fields.text("number", 20, keep=True).strip().removesuffix(".0")
    if not number and (url := _url(fields)):
        number = url["number"]
    if not number.isdecimal():
        hint = f"Export with: gh issue list --state all --limit 10000 --json {_FIELDS}"
        raise unreadable(fields.where, 'the issue has no "number"', hint)
    repo = _repo(fields)
    return f"{repo}#{number}" if repo and (home or others) and repo != home else f"#{number}"


def _nodes(fields: Fields, name: str) -> list[Any]:
    """A list, a GraphQL connection or a single item. The REST API gives only a count."""
    value = fields.peek(name)
    if isinstance(value, dict):
        return Fields(fields.where, value).items("nodes") if {"nodes", "totalCount"} & value.keys() else [value]
    return [] if isinstance(value, int) else fields.items(name)


def _related(fields: Fields, name: str) -> list[Fields]:
    where = f"{fields.where}, in {name}"
    return [Fields(where, x if isinstance(x, dict) else {"number": x}) for x in _nodes(fields, name) if x]


def _inner(fields: Fields, name: str, key: str) -> str:
    """A field that is text, or an object with the text under `key`."""
    value = fields.peek(name)
    return Fields(fields.where, value).text(key, MAX_TITLE) if isinstance(value, dict) else fields.text(name, MAX_TITLE)


def _author(fields: Fields) -> str | None:
    return _inner(fields, "author", "login") or _inner(fields, "user", "login") or None


def _issue(fields: Fields, name: str, links: tuple[SourceLink, ...]) -> Record:
    written = [x.get("name") if isinstance(x, dict) else x for x in _nodes(fields, "labels")]
    labels = Fields(fields.where, {"labels": written}).labels()
    status = _status(fields)
    fields.drop("labels")
    fields.drop("number")
    record = Record(
        source_id=name,
        where=fields.where,
        title=fields.title("title", MAX_BRIEF, fallback=name),
        body=fields.text("body", MAX_BRIEF),
        kind=kind_among([*labels, _inner(fields, "issueType", "name")]),
        priority=_priority(labels),
        labels=labels,
        created_by=_author(fields),
        created_at=fields.time("createdAt"),
        updated_at=fields.time("updatedAt"),
        finished_at=fields.time("closedAt") if status.state.finished else None,
        comments=_comments(fields),
        links=links,
        **status._asdict(),
    )
    return fields.finish(record)


def _status(fields: Fields) -> MappedStatus:
    state = fields.word("state") or ("closed" if fields.peek("closed") is True else "open")
    why = fields.text("stateReason", MAX_LABEL, keep=True).casefold().replace("_", " ")
    dropped = state == "closed" and why in ("not planned", "duplicate")
    return status_of(fields, why if dropped else state, "the issue tracker")


def _priority(labels: tuple[str, ...]) -> int:
    named = (priority_named(found[1] or found[2]) for label in labels if (found := _PRIORITY_LABEL.fullmatch(label)))
    return min((priority for priority in named if priority is not None), default=DEFAULT_PRIORITY)


def _comments(fields: Fields) -> tuple[SourceComment, ...]:
    count = fields.peek("comments")
    if isinstance(count, int) and count:
        fields.adjustments.append("the file has only the number of its comments")
        return ()
    comments = []
    all_dated = True
    for item in _nodes(fields, "comments"):
        each = Fields(f"{fields.where}, in a comment", item if isinstance(item, dict) else {"body": item})
        comments.append(SourceComment(each.text("body", MAX_NOTE), _author(each), each.time("createdAt")))
        fields.adjustments += each.adjustments
        all_dated &= not each.adjustments
    if not all(comment.text.strip() for comment in comments):
        fields.adjustments.append("a comment without text is no note; it is kept in extra")
    elif all_dated:
        fields.drop("comments")
    return tuple(comment for comment in comments if comment.text.strip())
