"""Take a record's fields as text, dates, states, kinds and priorities. What is never taken is kept in `extra`."""

import contextlib
import functools
import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from dateutil import parser

from workboard.core.backlog import Record
from workboard.core.errors import InvalidError
from workboard.core.rows import Kind, State
from workboard.core.text import MAX_BRIEF, MAX_LABEL, MAX_LIST, MAX_TITLE, cut, one_line
from workboard.core.titles import word_set

MAX_RECORDS = 1_000_000
MAX_ITEMS = 100 * MAX_LIST
DEFAULT_PRIORITY = 2

_LONGEST_DATE = 100
_NUMERIC = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d\d")
# JavaScript writes "GMT+0100 (Central European Time)". dateutil would take that for an hour behind, as POSIX does.
_ZONE_NAME = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$")
# A date cell that lost its format shows as days since Excel's epoch. These are the years 1982 to 2064.
_SERIAL = re.compile(r"[345][0-9]{4}(?:[.,][0-9]{1,20})?")
_EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)

# The words that trackers use, as `letters` spells them.
_KINDS = {
    **dict.fromkeys(word_set("bug fix defect bugfix"), Kind.FIX),
    **dict.fromkeys(word_set("task subtask feature newfeature story userstory enhancement improvement"), Kind.FEATURE),
    **dict.fromkeys(word_set("chore docs documentation refactor maintenance"), Kind.CHORE),
    **dict.fromkeys(word_set("epic milestone campaign"), Kind.CAMPAIGN),
    **dict.fromkeys(word_set("spike decision research"), Kind.RESEARCH),
    "question": Kind.QUESTION,
}
_DROPPED = word_set("cancelled canceled wontdo wontfix notplanned duplicate rejected obsolete abandoned")
_STATES = {
    **dict.fromkeys(word_set("open opened reopened todo pending ready new notstarted"), State.READY),
    **dict.fromkeys(word_set("done closed complete completed resolved fixed finished shipped"), State.DONE),
    **dict.fromkeys(_DROPPED, State.CANCELLED),
    "blocked": State.BLOCKED,
    "inbox": State.INBOX,
}
_PRIORITIES = {
    **dict.fromkeys(word_set("critical urgent blocker highest"), 0),
    **dict.fromkeys(word_set("high major"), 1),
    **dict.fromkeys(word_set("medium normal none nopriority"), 2),
    **dict.fromkeys(word_set("low minor"), 3),
    **dict.fromkeys(word_set("lowest trivial"), 4),
}

_ENCODER = json.JSONEncoder(sort_keys=True)  # ASCII, since one emoji would make every character take four bytes


def unreadable(where: str, why: str, hint: str = "Fix or remove that line.") -> InvalidError:
    return InvalidError("bad_import", f"{where}: {why}", f"Nothing was imported. {hint}")


def check_count(where: str, records: int) -> None:
    if records > MAX_RECORDS:
        raise unreadable(where, f"there are more records than the limit of {MAX_RECORDS:,}", "Split them.")


@functools.lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    """The same for `createdAt`, `created_at` and `Created At`."""
    return re.sub(r"(?<=.)[\s_-]+", "", name.strip().casefold())


@functools.lru_cache(maxsize=64)
def _spellings(keys: tuple[str, ...]) -> Mapping[str, str]:
    """Map folded keys to their spellings. Cached, since most of a file's records have the same keys."""
    return {_folded(key): key for key in keys}


def _is_text(value: object) -> bool:
    return all(isinstance(item, str) for item in value) if isinstance(value, list) else not isinstance(value, dict)


class Fields:
    """A record's fields, found whatever their letter case and spacing."""

    def __init__(self, where: str, values: Mapping[str, Any]) -> None:
        self.where = where
        self.left = dict(values)
        self.adjustments: list[str] = []
        self._spelling = _spellings(tuple(values))

    def peek(self, name: str) -> Any:
        return self.left.get(self._key(name))

    def drop(self, name: str) -> None:
        self.left.pop(self._key(name), None)

    def text(self, name: str, limit: int, *, keep: bool = False) -> str:
        value = self.peek(name)
        if isinstance(value, str):
            text = value
        elif not _is_text(value):
            raise unreadable(self.where, f'"{name}" should be text')
        else:
            text = "\n".join(value) if isinstance(value, list) else "" if value is None else str(value)
        self.check_length(f'"{name}"', text, limit)
        if not keep:
            self.drop(name)
        return text

    def title(self, name: str, limit: int, *, fallback: str) -> str:
        written = self.text(name, limit, keep=True)
        title = one_line(written)
        if not title:
            self.adjustments.append("it has no title, so its id is the title")
        elif len(title) > MAX_TITLE:
            self.adjustments.append(f"the title was cut to {MAX_TITLE} characters; the whole is kept in extra")
            return cut(title, MAX_TITLE)
        elif title != written.strip():
            self.adjustments.append("the title was put on one line, with single spaces")
        self.drop(name)
        return title or one_line(fallback)

    def word(self, name: str) -> str:
        """Read a status or a type. Several map to one state or kind, so the original stays in `extra`."""
        return one_line(self.text(name, MAX_LABEL, keep=True)).casefold()

    def brief(self, name: str, sections: Mapping[str, str]) -> str:
        """A field's text, followed by that of each section under its heading."""
        parts = [self.text(name, MAX_BRIEF)]
        for section, heading in sections.items():
            # A section that a model wrote may be a structure, which stays among the leftovers.
            if _is_text(self.peek(section)) and (text := self.text(section, MAX_BRIEF).strip()):
                parts.append(f"## {heading}\n\n{text}")
        body = "\n\n".join(filter(None, parts))
        self.check_length("the brief", body, MAX_BRIEF)
        return body

    def names(self, name: str, limit: int = MAX_TITLE) -> list[str]:
        """A list of words or numbers, which may also be written as one text with commas."""
        written = self.peek(name)
        if isinstance(written, str | int | float):
            self.left[self._key(name)] = self.text(name, MAX_BRIEF).split(",")
        names = [one_line(Fields(self.where, {name: item}).text(name, limit)) for item in self.items(name)]
        self.drop(name)
        return list(dict.fromkeys(filter(None, names)))

    def labels(self) -> tuple[str, ...]:
        labels = self.names("labels", MAX_LABEL)
        if len(labels) > MAX_LIST:
            raise unreadable(self.where, f"the record has {len(labels):,} labels; the limit is {MAX_LIST:,}")
        return tuple(sorted(labels))

    def finish(self, record: Record) -> Record:
        """The record with all that was not taken, and with all that had to be changed."""
        adjustments = tuple(map(sys.intern, dict.fromkeys(self.adjustments)))
        return replace(record, extra_json=_ENCODER.encode(self.left), adjustments=adjustments)

    def items(self, name: str) -> list[Any]:
        """A list, which stays among the leftovers unless the caller drops it."""
        value = self.peek(name) or []
        if not isinstance(value, list):
            raise unreadable(self.where, f'"{name}" should be a list')
        if len(value) > MAX_ITEMS:
            raise unreadable(self.where, f'"{name}" has {len(value):,} items; the limit is {MAX_ITEMS:,}')
        return value

    def time(self, name: str, day_first: bool | None = None) -> datetime | None:
        """Take a time. One that can't be read for certain is reported, and stays in `extra`."""
        if not (value := self.peek(name)):
            return None
        try:
            moment = read_date(str(value), day_first)
        except ValueError as why:
            self.adjustments.append(f'the "{name}" date {why}; it is kept in extra. Write dates as 2025-01-31')
            return None
        self.drop(name)
        return moment if moment.year > 1 else None  # Go writes a time that was never set as the year 1

    def check_length(self, what: str, text: str, limit: int) -> None:
        if len(text) > limit:
            raise unreadable(self.where, f"{what} has {len(text):,} characters; the limit is {limit:,}")

    def _key(self, name: str) -> str:
        return name if name in self.left else self._spelling.get(_folded(name), name)


def read_date(text: str, day_first: bool | None = None) -> datetime:
    """Read a date as trackers and spreadsheets write it, in UTC. Raises ValueError, with why, unless it is certain."""
    text = text.strip().upper()
    try:
        if _SERIAL.fullmatch(text):
            return _EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        moment = _parsed(text, day_first)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except _AmbiguousError:
        raise ValueError("is ambiguous, as day and month could be either way round") from None
    except (ValueError, ArithmeticError):
        raise ValueError("is not a date that can be read") from None


def day_comes_first(written: Iterable[str]) -> bool | None:
    """Prove the order from a file's dates: None unless some can be read in only one order, and none in the other."""
    pairs = ((int(found[1]), int(found[3])) for text in written if (found := _NUMERIC.search(text[:_LONGEST_DATE])))
    proofs = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}
    return proofs.pop() if len(proofs) == 1 else None


class _AmbiguousError(Exception):
    """Either number could be the month."""


def _parsed(text: str, day_first: bool | None) -> datetime:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    if text.isdecimal() or len(text) > _LONGEST_DATE:
        raise ValueError(text)
    numeric = _NUMERIC.search(text)
    if numeric and day_first is None:
        first, second = int(numeric[1]), int(numeric[3])
        if numeric[2] != "." and first != second and max(first, second) <= 12:
            raise _AmbiguousError
        day_first = True  # as it always is with dots
    # dateutil fills what is missing from a default, and would apply `dayfirst` to 2025/01/02 too.
    one, other = (
        parser.parse(_ZONE_NAME.sub("", text), default=default, dayfirst=bool(numeric and day_first), tzinfos=_zone)
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
    )
    if one != other:
        raise ValueError(text)
    return one


def _zone(name: str | None, offset: int | None) -> int:
    """A name without an offset is refused, since CST alone stands for three zones."""
    if name and offset is None:
        raise ValueError(name)
    return offset or 0


def letters(text: str) -> str:
    """The same for "Won't Do", "wont_do" and "✖ Wont do"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


class MappedStatus(NamedTuple):
    """A state with the reason or the evidence that the board requires for it."""

    state: State
    reason: str | None = None
    evidence: str | None = None


def is_status(word: str) -> bool:
    return letters(word) in _STATES


def status_of(fields: Fields, word: str, source: str) -> MappedStatus:
    """Map a tracker's status to a state. `source` completes the phrase "done in ..."."""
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
    """Number repeated ids, in formats where one id can stand for two pieces of work."""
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
