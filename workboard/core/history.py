"""A row's events in words: who did what. The page and `show --history` both tell it from here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from workboard.core.text import cut, one_line
from workboard.core.units import to_minute

_LONGEST_DETAIL = 300
_NOBODY = "workboard"  # the autopilot's workflows, and a command that was run with no seat
_AUTOPILOTS = ("autopilot", "alert_raised", "alert_cleared")
# The `seat` of these is whom they were for, and `by` is who acted.
_DONE_TO_A_SEAT = ("dispatch", "gate_waived")
_FIELD_NAMES = {"body": "brief", "repo": "repository", "after": "dependencies"}
_STEPS = {"clearing": "clearing its conversation", "pasting": "typing the line", "submitting": "submitting the line"}


class LoggedEvent(NamedTuple):
    """An event as the board logged it. `data` also has the `text` of its note or message."""

    at: datetime
    kind: str
    seat: str | None
    data: Mapping[str, Any]


@dataclass(frozen=True)
class HistoryLine:
    """`who` and `what` make a sentence. `state` is the one that the row was moved to, if it was."""

    at: datetime
    kind: str
    who: str
    what: str
    detail: str = ""
    state: str | None = None


class _Facts(dict[str, Any]):
    """An event's data. The board leaves out what is null, and older releases logged less."""

    def __missing__(self, key: str) -> str:
        return ""

    def phrase(self, template: str, key: str) -> str:
        """Fill in one fact, or say nothing if it is missing."""
        return template.format(_listed(self[key])) if self[key] else ""


def tell(events: Iterable[LoggedEvent]) -> list[HistoryLine]:
    """Put events into words, newest first as they are given."""
    return [_line(event) for event in _without_repeats(events)]


def _without_repeats(events: Iterable[LoggedEvent]) -> Iterator[LoggedEvent]:
    """Leave out what a later event repeats: a dispatch's earlier steps, and all but the last of a run of extensions."""
    dispatches, later = set(), None
    for event in events:
        dispatch = str(event.data.get("dispatch"))
        repeated = event.kind == "dispatch_step" and dispatch in dispatches
        if not (repeated or (event.kind == "extended" and later == (event.kind, event.seat))):
            yield event
        dispatches.add(dispatch)
        later = event.kind, event.seat


def _line(event: LoggedEvent) -> HistoryLine:
    facts = _Facts(event.data, seat=event.seat or "a seat")
    if event.kind in _AUTOPILOTS:
        who = "the autopilot"
        facts["seat"] = event.seat
    else:
        who = (facts["by"] if event.kind.startswith(_DONE_TO_A_SEAT) else event.seat) or _NOBODY
    said = [facts[key] for key in ("reason", "detail", "evidence", "text") if facts[key]]
    try:
        what = WORDS[event.kind](facts)
    except (KeyError, TypeError, ValueError, AttributeError):  # a later release's, or restored from an edited file
        what = event.kind.replace("_", " ")
        said = [f"{key}: {_listed(value)}" for key, value in event.data.items()]
    state = str(facts["to"]) if event.kind == "moved" else None
    return HistoryLine(event.at, event.kind, str(who), what, _cut("; ".join(map(str, said))), state)


def _cut(text: str) -> str:
    return cut(one_line(text[: 2 * _LONGEST_DETAIL]), _LONGEST_DETAIL)


def _listed(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _words(code: object) -> str:
    return _listed(code).replace("_", " ")


def _until(facts: _Facts) -> str:
    return f" until {to_minute(datetime.fromisoformat(facts['expires_at']))}" if facts["expires_at"] else ""


def _at_commit(facts: _Facts, key: str = "commit") -> str:
    return facts.phrase(" at {}", key)


def _edit(facts: _Facts) -> str:
    changes = [_change(field, facts["was"] or {}, facts.get("set")) for field in facts["fields"]]
    return f"changed {'; '.join(changes)}" if changes else "edited it, and changed no field"


def _change(field: str, old: Mapping[str, Any], new: Mapping[str, Any] | None) -> str:
    def shown(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "none" if value in (None, []) else f"“{value}”" if field == "title" else _cut(_listed(value))

    name, was = _FIELD_NAMES.get(field, _words(field)), old.get(field)
    if field == "body":
        return "the brief"
    if new is None:  # earlier releases logged only the old value
        return f"{name} from {shown(was)}"
    now = new.get(field)
    if isinstance(was, list) and isinstance(now, list) and (had := set(was)) != (has := set(now)):
        added, removed = [each for each in now if each not in had], [each for each in was if each not in has]
        parts = [f"{verb} {shown(items)}" for verb, items in (("added", added), ("removed", removed)) if items]
        return f"{name} ({', '.join(parts)})"
    return f"{name} from {shown(was)} to {shown(now)}"


def _import(facts: _Facts) -> str:
    if fields := [_FIELD_NAMES.get(field, field) for field in facts["fields"]]:
        return f"imported it again from {facts['source']}, which changed {_words(fields)}"
    return f"imported it from {facts['source']}{facts.phrase(' as {}', 'source_id')}"


def _send(facts: _Facts) -> str:
    return f"sent it to {facts['seat']}: {_words(facts['outcome'])}"


def _autopilot(facts: _Facts) -> str:
    return f"ran {_words(facts['action'])}{facts.phrase(' for {}', 'seat')}: {_words(facts['outcome'])}"


def _verdict(facts: _Facts) -> str:
    return ("approved it" if facts["verdict"] == "approve" else "asked for changes") + _at_commit(facts)


# Each kind of event that can name a row.
WORDS: dict[str, Callable[[_Facts], str]] = {
    "added": lambda f: "added it" + (", ready" if f["ready"] else " to the inbox"),
    "planned": lambda _: "wrote it from a plan",
    "imported": _import,
    "edited": _edit,
    "brief_waived": lambda _: "waived the brief check",
    "noted": lambda _: "wrote a note",
    "moved": lambda f: f"moved it from {_words(f['from'])} to {_words(f['to'])}{_at_commit(f, 'head_commit')}",
    "messaged": lambda f: f"sent {f['to']} a message",
    "permission_allowed": lambda f: f"allowed {f['to']} to run: {f['command']}",
    "permission_denied": lambda f: f"refused to let {f['to']} run: {f['command']}",
    "permission_missed": lambda f: f"answered {f['to']} too late, so nothing was done",
    "woken": lambda f: f"typed a line at {f['to']} ({_words(f['why'])}): {_words(f['outcome'])}",
    # Leases.
    "taken": lambda f: f"took it{f.phrase(' as unit {}', 'unit')}{_until(f)}",
    "resumed": lambda f: f"resumed it{_until(f)}",
    "extended": lambda f: f"extended its lease{_until(f)}",
    "worktree_ready": lambda f: f"made the worktree {f['worktree']} on {f['branch']}",
    "phase": lambda f: f"began the phase {f['phase']}",
    "released": lambda f: f"released it{_words(f.phrase(' to {}', 'to'))}",
    "expired": lambda _: "let its lease run out",
    "forced": lambda f: f"took it from {f['holder']} by force",
    "handed_over": lambda f: f"handed it on from {f['holder']}",
    "superseded": lambda _: "replaced its lease with another",
    "abandoned": lambda _: "gave up a take that had failed",
    "restarted": lambda f: f"restarted {f['holder']}{f.phrase(' in the phase {}', 'phase')}",
    "cleaned": lambda f: f"removed the worktree {f['worktree']}",
    # Dispatch.
    "dispatch_step": lambda f: f"began to send it to {f['seat']}: {_STEPS.get(f['step'], _words(f['step']))}",
    "dispatched": _send,
    "dispatch_confirmed": lambda f: f"heard from {f['seat']}'s hook: {_words(f['outcome'])}",
    "dispatch_settled": lambda f: f"gave up waiting for {f['seat']} to take it",
    "dispatch_stopped": lambda f: f"stopped sending it to {f['seat']}{f.phrase(', at the gate {}', 'gate')}",
    "dispatch_refused": lambda f: f"could not send it to {f['seat']}{f.phrase(', for the gate {}', 'gate')}",
    "gate_waived": lambda f: f"waived the gate {f['gate']} for {f['seat']}",
    # Review and merging.
    "verdict": _verdict,
    "returned": lambda f: f"sent it back to {f['to']}{_at_commit(f)}: {_words(f['causes'])}",
    "waived": lambda f: f"waived {_words(f['needs'])}{_at_commit(f)}",
    "human_needed": lambda f: f"found that it needs a person's review{f.phrase(', for the paths {}', 'paths')}",
    "merge_started": lambda f: f"began to merge it{_at_commit(f, 'head')}",
    "merge_queued": lambda _: "put it in the forge's merge queue",
    "merge_dequeued": lambda _: "found that it had left the merge queue",
    "merge_refused": lambda _: "could not merge it",
    # The autopilot.
    "autopilot": _autopilot,
    "alert_raised": lambda f: f"asked for the operator ({_words(f['kind'])})",
    "alert_cleared": lambda f: f"no longer needs the operator ({_words(f['kind'])})",
}
