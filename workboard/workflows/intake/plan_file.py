"""Read a plan: fill in its values, check it whole, and put its rows in an order that their dependencies allow."""

import graphlib
import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from workboard.core import text
from workboard.core.errors import InvalidError
from workboard.core.roster.decode import Decoder
from workboard.core.roster.model import Roster
from workboard.core.roster.source import FileKind, Keys, Problem, located, parse
from workboard.core.rows import Draft, Kind, is_id
from workboard.core.units import parse_when
from workboard.workflows.work.rows import tidied

PLAN = FileKind("plan", 2_000_000, "Nothing was filed.", "Check the path.")
MAX_ROWS = 1_000
MAX_KEY = 100

_MOST_HINTS = 20  # each compares a word with every key
_NAME = r"[\w-]+"
_PLACEHOLDER = re.compile(rf"\$\$|\$\{{(?:({_NAME})\}})?")


class PlanSource(NamedTuple):
    """A plan's text, and the file that it is from, if any."""

    file: Path | None
    text: str

    @property
    def path(self) -> Path:
        """What errors call it."""
        return self.file or Path("text")

    def error(self, problems: Sequence[Problem]) -> InvalidError:
        return located(self.path, self.text, list(dict.fromkeys(problems)), PLAN)


@dataclass(frozen=True)
class _RowTable:
    title: str
    body: str = ""
    kind: Kind = Kind.FEATURE
    repo: str | None = None
    priority: int = 2
    labels: tuple[str, ...] = ()
    after: tuple[object, ...] = ()
    paths: tuple[str, ...] = ()
    shared: bool = False
    not_before: object = None


@dataclass(frozen=True)
class _PlanTable:
    title: str | None = None
    body: str = ""
    repo: str | None = None
    rows: Mapping[str, _RowTable] = field(default_factory=dict)


class PlanEntry(NamedTuple):
    """A row of a plan. It comes `after` these keys of the plan, and after the board's rows in `draft.after`."""

    key: str
    draft: Draft
    after: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """`values` are those that it uses, and `title` is as written. Each entry stands behind those it comes after."""

    source: PlanSource
    title: str | None
    campaign: Draft
    entries: tuple[PlanEntry, ...]
    values: Mapping[str, str]


def parse_values(assignments: Sequence[str]) -> dict[str, str]:
    """Parse each NAME=VALUE of `--set`."""
    values: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (equals and re.fullmatch(_NAME, name)):
            raise InvalidError("usage", f"--set takes NAME=VALUE, not {assignment[:80]!r}")
        if values.setdefault(name, value) != value:
            raise InvalidError("usage", f"--set gives {name[:80]} two values")
    return values


def read_plan(source: PlanSource, roster: Roster, values: Mapping[str, str], repo: str | None) -> Plan:
    """Read a plan, or list all that is wrong with it by line. `repo` is for the rows that name none."""
    document = parse(source.path, text.checked("plan", source.text, PLAN.max_bytes), PLAN)
    if isinstance(rows := document.get("rows"), dict) and len(rows) > MAX_ROWS:
        message = f"the plan {source.path} has {len(rows):,} rows; the limit is {MAX_ROWS:,}"
        raise InvalidError(PLAN.code, message, "Split it, or use: workboard import")
    reader = _PlanReader(roster, values)
    table: _PlanTable = reader.decoder.value(_PlanTable, reader.filled(document, ()), ())
    if not (source.file or "title" in document):
        reader.problems.append(Problem(("title",), "a plan that is no file needs one, to be known by"))
    if not reader.problems:
        title, repo = table.title or source.path.stem, roster.repo(repo).name if repo else table.repo
        campaign = reader.draft((), _RowTable(title, table.body, Kind.CAMPAIGN, repo))
        entries = reader.in_order({key: reader.entry(key, table, repo) for key in table.rows})
        if not reader.problems:
            return Plan(source, table.title, campaign, entries, reader.used)
    raise source.error(reader.problems)


class _PlanReader:
    def __init__(self, roster: Roster, values: Mapping[str, str]) -> None:
        self.decoder = Decoder(roster.path.parent)
        self.problems = self.decoder.problems
        self.used: dict[str, str] = {}
        self._roster = roster
        self._values = {name: text.checked("value", value, text.MAX_BRIEF) for name, value in values.items()}
        self._room = PLAN.max_bytes
        self._repos: set[str] = set()

    def filled(self, raw: object, keys: Keys) -> Any:
        """Fill in the parsed text, so that no value is read as TOML, or filled in again. A blank brief is none."""
        if isinstance(raw, str):
            return _PLACEHOLDER.sub(lambda found: self._value(found, keys), raw)
        if len(keys) > 3:  # deeper than any key of a plan, which the decoder will say
            return raw
        if isinstance(raw, list):
            return [self.filled(item, (*keys, at)) for at, item in enumerate(raw)]
        if isinstance(raw, dict):
            table = {key: self.filled(item, (*keys, key)) for key, item in raw.items()}
            return {key: item for key, item in table.items() if key != "body" or str(item).strip()}
        return raw

    def _value(self, found: re.Match[str], keys: Keys) -> str:
        name = found[1]
        if found[0] == "$$":
            return "$"
        if name not in self._values:
            fault = f"${{{name[:80]}}} has no value. Add --set {name[:80]}=VALUE" if name else "${ begins no ${NAME}"
            self.problems.append(Problem(keys, f"{fault}. For a dollar sign, write $$", quote=found[0]))
            return found[0]
        self.used[name] = self._values[name]
        self._room -= len(self.used[name])
        if self._room < 0:
            raise InvalidError(PLAN.code, f"its values make the plan larger than the limit of {PLAN.max_bytes:,}")
        return self.used[name]

    def entry(self, key: str, plan: _PlanTable, repo: str | None) -> PlanEntry:
        keys, table = ("rows", key), plan.rows[key]
        if not 0 < len(key) <= MAX_KEY or not key.isprintable():
            self.problems.append(Problem(keys, f"a key has 1 to {MAX_KEY} printable characters"))
        after, rows = [], []
        for at, other in enumerate(table.after):
            if isinstance(other, str) and other in plan.rows:
                after.append(other)
            elif is_id(str(other)):
                rows.append(int(str(other)))
            else:
                fault = f"{str(other)[:80]!r} is neither a key of this plan nor a row's id"
                hint = text.suggestion(str(other), plan.rows) if len(self.problems) < _MOST_HINTS else ""
                self.problems.append(Problem((*keys, "after", at), f"{fault}. {hint}"))
        draft = self.draft(keys, replace(table, repo=table.repo or repo, after=tuple(rows)))
        return PlanEntry(key, draft, tuple(dict.fromkeys(after)))

    def draft(self, keys: Keys, table: _RowTable) -> Draft:
        """Check a row by the rules of `add`, a key at a time, so that a fault is put at its own line."""
        draft = Draft("untitled")
        for name in Draft._fields:
            try:
                value: Any = getattr(table, name, None)
                value = _when(value) if name == "not_before" else value
                if name == "repo" and value and value not in self._repos:
                    self._repos.add(value)  # so that the plan's own is not a fault of every row
                    self._roster.repo(value)
                draft = tidied(draft._replace(**{name: value}))
            except InvalidError as error:
                self.problems.append(Problem((*keys, name), error.with_hint))
        return draft

    def in_order(self, entries: Mapping[str, PlanEntry]) -> tuple[PlanEntry, ...]:
        if not entries:
            self.problems.append(Problem(("rows",), "the plan has no rows. Give each a table: [rows.KEY]"))
        try:
            return tuple(entries[key] for key in _ordered({key: entry.after for key, entry in entries.items()}))
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            fault = f"a cycle: {text.cut(' after '.join(cycle), 300)}"
            self.problems.append(Problem(("rows", cycle[0], "after"), fault))
            return ()


def _when(value: object) -> datetime | timedelta | None:
    return None if value is None else parse_when(value.isoformat() if isinstance(value, date) else str(value))


def _ordered(after: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Order the keys as the file does, as far as their dependencies allow, since the older row is taken first."""
    places = {key: place for place, key in enumerate(after)}
    sorter, ready = graphlib.TopologicalSorter(after), list[tuple[int, str]]()
    sorter.prepare()
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(ready, (places[key], key))
        _, key = heapq.heappop(ready)
        sorter.done(key)
        yield key
