"""The words that trackers use for kinds, states and priorities."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from workboard.core.backlog import Record
from workboard.core.rows import Kind, State
from workboard.workflows.transfer.readers.fields import Fields

DEFAULT_PRIORITY = 2

T = TypeVar("T")


def _by_word(meanings: dict[T, str]) -> dict[str, T]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


def letters(text: str) -> str:
    """The same for "Won't Do", "wont_do" and "✖ Wont do"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


_KINDS = _by_word(
    {
        Kind.FIX: "bug fix defect bugfix",
        Kind.FEATURE: "task subtask feature newfeature story userstory enhancement improvement",
        Kind.CHORE: "chore docs documentation refactor maintenance",
        Kind.CAMPAIGN: "epic milestone campaign",
        Kind.RESEARCH: "spike decision research",
        Kind.QUESTION: "question",
    }
)
_STATES = _by_word(
    {
        State.READY: "open opened reopened todo pending ready new notstarted",
        State.DONE: "done closed complete completed resolved fixed finished shipped",
        State.CANCELLED: "cancelled canceled wontdo wontfix notplanned duplicate rejected obsolete abandoned",
        State.BLOCKED: "blocked",
        State.INBOX: "inbox",
    }
)
_PRIORITIES = _by_word(
    {
        0: "critical urgent blocker highest",
        1: "high major",
        2: "medium normal none nopriority",
        3: "low minor",
        4: "lowest trivial",
    }
)


class MappedStatus(NamedTuple):
    """A state with the reason or the evidence that the board requires for it."""

    state: State
    reason: str | None = None
    evidence: str | None = None


def status_of(fields: Fields, word: str, source: str) -> MappedStatus:
    """`source` completes the phrase "done in ..."."""
    state = _STATES.get(letters(word)) if word else State.READY
    if state is None:
        fields.adjustments.append(f'the status "{word}" has no state of its own, so it waits in inbox')
        return MappedStatus(State.INBOX)
    if state is State.DONE:
        return MappedStatus(state, evidence=f"{word} in {source}, and imported")
    return MappedStatus(state, reason=f"{word} in {source}" if state in (State.BLOCKED, State.CANCELLED) else None)


def kind_of(fields: Fields, name: str) -> Kind:
    word = fields.word(name)
    if word and letters(word) not in _KINDS:
        fields.adjustments.append(f'the type "{word}" has no kind of its own, so it is a feature')
    return _KINDS.get(letters(word), Kind.FEATURE)


def kind_among(labels: Iterable[str]) -> Kind:
    """The kind that labels such as `bug` and `type: chore` name. A label `question` is seldom one for the operator."""
    kinds = {_KINDS.get(letters(re.split("[:/]", label)[-1])) for label in labels}
    return next((kind for kind in (Kind.CAMPAIGN, Kind.FIX, Kind.CHORE) if kind in kinds), Kind.FEATURE)


def priority_named(text: str) -> int | None:
    found = re.fullmatch(
        r"[pP]?([0-4])(?:[.,]0+)?(?:\s*[-:]\s*[^\W\d].*)?", unicodedata.normalize("NFKC", text).strip()
    )
    return int(found[1]) if found else _PRIORITIES.get(letters(text))


def priority_of(fields: Fields, default: int = DEFAULT_PRIORITY) -> int:
    value = fields.peek("priority")
    if value is None or value == "":
        return default
    if (priority := priority_named(str(value))) is not None:
        fields.drop("priority")
        return priority
    nearest = min(max(int(value), 0), 4) if re.fullmatch("-?[0-9]{1,18}", str(value)) else default
    fields.adjustments.append(f"the priority is not 0 to 4, so it is {nearest}; the original is kept in extra")
    return nearest


def with_distinct_ids(records: Iterable[Record]) -> Iterator[Record]:
    """For formats in which one id can stand for two pieces of work."""
    seen: Counter[str] = Counter()
    for record in records:
        written = name = record.source_id
        while name in seen:
            seen[written] += 1
            name = f"{written}~{seen[written]}"
        seen[name] = 1
        if name == written:
            yield record
        else:
            why = "another record has the same id, so this one's is numbered"
            yield replace(record, source_id=name, adjustments=(*record.adjustments, why))
