"""What a seat's machine keeps of one conversation or headless run: how far it has read, and what it has counted."""

import hashlib
import json
import math
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from workboard.board.usage import LeaseUsage, RecentLease
from workboard.core import state
from workboard.core.decoding import convert
from workboard.core.files import write_whole
from workboard.core.text import storable
from workboard.core.usage import Usage
from workboard.vendors.program import find_program, is_plain_id, programs
from workboard.vendors.transcripts import (
    ModelRequest,
    Piece,
    RunningCost,
    RunTotals,
    TranscriptFormat,
    read_pieces,
    written_at,
)
from workboard.workflows.usage.marks import COST, START, TURN_END, Mark, size_of
from workboard.workflows.usage.timeline import LeaseSpan, Timeline

_CLOCK_GRAIN = 2  # seconds by which a file's time may lag


@dataclass
class Source:
    """A file that has been read as far as `offset`, where the time was `at`."""

    subagent: bool = False
    offset: int = 0
    at: float = 0


@dataclass(frozen=True)
class Counted:
    at: float
    model: str
    usage: Usage


@dataclass
class Conversation:
    """`reported` is a headless run's own account: the totals by model, for each of the vendor's conversations in it."""

    name: str
    marks: list[Mark] = field(default_factory=list)
    leases: list[LeaseSpan] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    requests: dict[str, Counted] = field(default_factory=dict)
    costs: list[tuple[float, float]] = field(default_factory=list)  # when, and the dollars until then
    reported: dict[str, dict[str, Usage]] = field(default_factory=dict)
    speaking: str = ""  # the vendor's conversation that the run's output last named
    searched_at: float = 0  # for subagents
    written_at: float = 0

    @property
    def run(self) -> str | None:
        return self.marks[0].run

    def add(self, mark: Mark) -> None:
        if mark in self.marks:
            return
        if mark.kind == COST and mark.usd is not None:
            self.costs.append((mark.at, mark.usd))
        if mark.kind != COST or not self.marks:
            self.marks = sorted([*self.marks, mark], key=lambda each: each.at)
        for path in filter(None, (mark.run, mark.transcript)):
            self.sources.setdefault(path, Source())

    def note_leases(self, leases: Sequence[RecentLease], now: float) -> None:
        """Keep those of the seat's leases that can be this conversation's. Their ages were taken at `now`."""
        known = {(span.fence, span.granted_at): span for span in self.leases}
        instances = {mark.instance for mark in self.marks}
        fences = {mark.fence for mark in self.marks}
        for lease in leases:
            if lease.fence in fences if self.run else instances & {None, lease.instance}:
                new = LeaseSpan(lease.fence, lease.granted_at, now - lease.age)
                span = known.setdefault((lease.fence, lease.granted_at), new)
                if span.end is None and lease.ended_ago is not None:
                    known[span.fence, span.granted_at] = replace(span, end=span.start + lease.age - lease.ended_ago)
        self.leases = list(known.values())

    def formats(self) -> list[TranscriptFormat]:
        """For a program that is like no shipped one, every format is tried: it may be a wrapper around one."""
        own = find_program(self.marks[0].program)
        return [found for each in ([own] if own else programs().values()) if (found := each.transcript_format())]

    def ownership(self) -> Callable[[float], LeaseSpan | None]:
        """Make the function that says which lease a moment belongs to. All of a run is its lease's."""
        if self.run:
            return lambda at: self.leases[0] if self.leases and at >= self.marks[0].at else None
        return Timeline(self.marks, self.leases, self.written_at).owner

    def dated(self, path: str, source: Source) -> Iterator[tuple[float, Piece]]:
        """Read on in one of its files, moving `source` along. A file that is gone has nothing more."""
        if (size := size_of(path)) is None:
            return
        if size < source.offset:  # it was rewritten, and the ids keep what is read again from counting twice
            source.offset = 0
        marks = [mark for mark in self.marks if mark.transcript == path]
        timeline, began = Timeline(marks, (), 0), self.marks[0]
        with suppress(OSError):
            modified = Path(path).stat().st_mtime
            self.written_at = max(self.written_at, modified)
            for piece in read_pieces(Path(path), source.offset):
                at = written_at(piece.record or {}) or source.at
                if path == self.run:
                    at = max(at, began.at)
                elif marks:
                    at = timeline.time_at(piece.start, at)
                elif source.subagent and at < began.at and began.kind == START and not self.run:
                    at = modified  # a new conversation's subagent can't be older than it
                source.at, source.offset = at, piece.end
                yield at, piece

    def read(self, home: Path, deadline: float = math.inf) -> bool:
        """Count what has been written since the last reading. False if the deadline came first."""
        formats = self.formats()
        if self.run and not self._read_file(home, self.run, formats, deadline):
            return False
        self._find_subagents(formats)
        return all(self._read_file(home, path, formats, deadline) for path in list(self.sources))

    def _find_subagents(self, formats: Sequence[TranscriptFormat]) -> None:
        since, self.searched_at = (self.searched_at or self.marks[0].at) - _CLOCK_GRAIN, time.time()
        parents = [path for path, source in self.sources.items() if not source.subagent and path != self.run]
        for parent in (Path(path) for path in parents if size_of(path) is not None):
            with suppress(OSError):
                for path in (path for each in formats for path in each.subagents(parent, since)):
                    self.sources.setdefault(str(path), Source(subagent=True))

    def _read_file(self, home: Path, path: str, formats: Sequence[TranscriptFormat], deadline: float) -> bool:
        for at, piece in self.dated(path, self.sources[path]):
            for each in formats if piece.record else ():
                record = piece.record or {}
                if path == self.run:
                    self._follow(each, each.conversation(record))
                for found in each.usage(record):
                    self._count(home, at, found, in_output=path == self.run)
            if time.monotonic() > deadline:
                return False
        return True

    def _follow(self, format: TranscriptFormat, conversation: str | None) -> None:
        """Read the transcript of a conversation that the run's output names, since only that has its subagents."""
        if conversation is None or conversation == self.speaking:
            return
        self.speaking = conversation
        folder = next((mark.config_folder for mark in self.marks if mark.config_folder), None)
        if folder and is_plain_id(conversation) and (path := format.transcript(Path(folder), conversation)):
            self.sources.setdefault(str(path), Source())

    def _count(self, home: Path, at: float, found: ModelRequest | RunningCost | RunTotals, *, in_output: bool) -> None:
        match found:
            case ModelRequest(id, model, usage):
                first = self.requests.setdefault(id, Counted(at, _model_name(model), usage))
                if usage.tokens > first.usage.tokens:  # it was first written while its answer was still coming
                    self.requests[id] = replace(first, usage=usage)
            case RunningCost(usd):
                self.costs.append((at, usd))
            case RunTotals(conversation, models, includes_earlier_runs) if in_output:
                conversation = conversation or self.speaking
                totals = {_model_name(model): usage for model, usage in models.items()}
                if includes_earlier_runs and conversation:
                    totals = _less_earlier_runs(home, self.name, conversation, totals)
                self.reported[conversation] = totals

    def usage(self) -> list[LeaseUsage]:
        """Total the usage under each lease that it has worked under. Of one with no count, say only that."""
        owner = self.ownership()
        owned = [(each, owner(each.at)) for each in sorted(self.requests.values(), key=lambda each: each.at)]
        # A mark's own moment begins a turn, so one that ends a turn is asked about just before it.
        present = (owner(mark.at - 1e-3 if mark.kind == TURN_END else mark.at) for mark in self.marks)
        totals: dict[LeaseSpan, dict[str, Usage]] = {lease: {} for lease in present if lease}
        for each, lease in owned:
            if lease:
                models = totals.setdefault(lease, {})
                models[each.model] = models.get(each.model, Usage()) + each.usage
        for lease, usd in self._dollars(owned).items():
            main, _ = max(totals[lease].items(), key=lambda pair: pair[1].output_tokens or 0)
            totals[lease][main] += Usage(cost_usd=usd)
        return [
            LeaseUsage(lease.fence, lease.granted_at, self._with_reported(models) or {"": Usage()})
            for lease, models in totals.items()
        ]

    def _dollars(self, owned: Sequence[tuple[Counted, LeaseSpan | None]]) -> dict[LeaseSpan, float]:
        """Give each rise in the running cost to the lease that caused it. One that shares a rise gets none."""
        paid: dict[LeaseSpan | None, float] = defaultdict(float)
        shared: set[LeaseSpan | None] = set()
        payers: list[LeaseSpan | None] = []
        times, before, counted = [each.at for each, _ in owned], 0.0, 0
        for at, usd in sorted(self.costs):
            until = bisect_right(times, at)
            if usd > before and until:
                payers = [lease for _, lease in owned[counted:until]] or payers[-1:]
                paid[payers[0]] += usd - before
                shared.update(payers if len(set(payers)) > 1 else ())
                before, counted = usd, until
        return {lease: usd for lease, usd in paid.items() if lease and lease not in shared}

    def _with_reported(self, counted: dict[str, Usage]) -> dict[str, Usage]:
        """Choose between a run's own totals and the sum of its requests. Each may lack some, so the larger wins."""
        # The totals of a resumed conversation may include runs that were never reported.
        if not self.reported or (counted and any(each.at < self.marks[0].at for each in self.requests.values())):
            return counted
        reported: dict[str, Usage] = defaultdict(Usage)
        for model, usage in (pair for totals in self.reported.values() for pair in totals.items()):
            reported[model] += usage
        stated, summed = (sum(each.values(), Usage()) for each in (reported, counted))
        if not counted or stated.tokens > summed.tokens or (stated.tokens == summed.tokens and "" not in reported):
            return reported
        if stated.cost_usd is not None and summed.cost_usd is None:
            counted[next(iter(counted))] += Usage(cost_usd=stated.cost_usd)
        return counted


def name_of(mark: Mark) -> str:
    return _digest(mark.run or mark.transcript or "")


def load(home: Path, seat: str, name: str) -> Conversation | None:
    """None if this machine has no record of it, or a damaged one."""
    try:  # msgspec's parser refuses the surrogates of a path that isn't UTF-8
        return convert(json.loads(state.usage_conversation(home, seat, name).read_bytes()), Conversation)
    except (OSError, ValueError):
        return None


def save(home: Path, seat: str, conversation: Conversation) -> None:
    write_whole(state.usage_conversation(home, seat, conversation.name), json.dumps(msgspec.to_builtins(conversation)))


def _less_earlier_runs(home: Path, run: str, conversation: str, totals: dict[str, Usage]) -> dict[str, Usage]:
    """Take off what the last run of a resumed conversation reported."""
    path = state.usage_run_totals(home, _digest(conversation))
    runs: dict[str, dict[str, Usage]] = {}
    with suppress(OSError, ValueError):
        runs = convert(json.loads(path.read_bytes()), dict[str, dict[str, Usage]])
    runs[run] = totals
    write_whole(path, json.dumps(msgspec.to_builtins(runs)))
    place = list(runs).index(run)
    earlier = list(runs.values())[place - 1] if place else {}
    if sum(each.tokens for each in totals.values()) <= sum(each.tokens for each in earlier.values()):
        return totals  # a total that goes on from another is larger
    return {model: usage - earlier.get(model, Usage()) for model, usage in totals.items()}


def _model_name(model: str | None) -> str:
    """Leave off a context size, as in `[1m]`, which a run's totals have and its requests don't."""
    return storable((model or "").partition("[")[0][:100])


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:24]
