"""The checker. It imports nothing of workboard: it has the public views, the clients' journals and the disk."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import dict_row

Record = dict[str, Any]

_GRANTS = ("taken", "resumed")
_ENDS = ("released", "forced", "expired", "superseded", "abandoned")


@dataclass
class Findings:
    """`violations` has the cases under the name of the promise that they break."""

    violations: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    events: Counter[str] = field(default_factory=Counter)
    answers: Counter[str] = field(default_factory=Counter)
    files: int = 0
    drops: int = 0

    @property
    def untried(self) -> list[str]:
        """What never happened. A run without these would pass by doing nothing."""
        counts = {kind: self.events[kind] for kind in ("taken", "extended", "released", "expired")}
        return [name for name, count in (counts | {"uncommitted edit": self.files}).items() if not count]


def check(url: str, journals: Path, max_units: int, max_reviews: int) -> Findings:
    with psycopg.connect(url, row_factory=dict_row) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        events = connection.execute("select * from workboard.events order by seq").fetchall()
        rows = {row["id"]: row for row in connection.execute("select * from workboard.board")}
        notes = Counter(note["text"] for note in connection.execute("select text from workboard.notes"))
    # A line that a kill cut short has no newline.
    entries = [json.loads(line) for path in journals.iterdir() for line in path.read_text().split("\n")[:-1]]
    writes = [entry for entry in entries if entry["verb"] == "write"]
    answers = [entry for entry in entries if entry["verb"] not in ("write", "drop")]

    findings = Findings(events=Counter(event["kind"] for event in events), files=len(writes))
    findings.drops = sum(entry["verb"] == "drop" for entry in entries)
    findings.answers.update(key for answer in answers for key in ("told", "refused", "failed", "bug") if key in answer)
    for found in (_replay(events, rows, max_units, max_reviews), _answers(answers, events, notes), _disk(writes)):
        for promise, case in found:
            findings.violations[promise].append(case)
    return findings


def _replay(
    events: list[Record], rows: dict[int, Record], max_units: int, max_reviews: int
) -> Iterator[tuple[str, str]]:
    held: dict[int, tuple[int, datetime]] = {}
    in_review: set[int] = set()
    states: dict[int, str] = {}
    leased: dict[int, set[int]] = defaultdict(set)
    for event in events:
        if event["kind"] == "taken":
            leased[event["data"]["fence"]].add(event["row_id"])
    for number, event in enumerate(events, 1):
        row, kind, data, where = event["row_id"], event["kind"], event["data"], f"event {event['seq']}"
        if event["seq"] != number:
            yield "no gap in events", f"{where} is number {number}"
        fence, until = held.get(row, (None, None))

        if kind in _GRANTS:
            if fence:
                yield "one holder", f"{where} grants row {row}, which fence {fence} holds"
            held[row] = data["fence"], datetime.fromisoformat(data["expires_at"])
        elif kind in (*_ENDS, "extended", "worktree_ready") and data["fence"] != fence:
            yield "no stale fence", f"{where} acts on row {row} with fence {data['fence']}, and it is at {fence}"
        elif kind == "expired" and event["at"] < until:
            yield "one holder", f"{where} expires row {row} before its time"
        elif kind in ("extended", "released") and event["at"] >= until:
            yield "no stale fence", f"{where} acts on row {row} after its lease ran out"
        if kind == "extended" and fence:
            held[row] = fence, datetime.fromisoformat(data["expires_at"])
        elif kind in _ENDS:
            held.pop(row, None)
        elif kind == "moved":
            states[row] = data["to"]
            in_review = in_review | {row} if data["to"] == "in_review" else in_review - {row}

        if kind in (*_GRANTS, "moved"):
            if len(held) > max_units or len(in_review) > max_reviews:
                yield "caps", f"after {where}, {len(held)} rows are held and {len(in_review)} in review"
            if kind == "taken":
                others = (held.keys() | in_review) - leased[data["fence"]]  # rows of one lease may overlap each other
                for other in (other for other in others if _collide(rows[row], rows[other])):
                    yield "reservations", f"{where} grants row {row} while row {other} is in flight"
    for row, state in states.items():
        if rows[row]["state"] != state:
            yield "no acknowledged write lost", f"row {row} is {rows[row]['state']}, and the log says {state}"


def _collide(one: Record, other: Record) -> bool:
    segments = product(*([path.split("/") for path in row["paths"]] for row in (one, other)))
    return one["shared"] or other["shared"] or any(a[: len(b)] == b[: len(a)] for a, b in segments)


def _answers(answers: list[Record], events: list[Record], notes: Counter[str]) -> Iterator[tuple[str, str]]:
    grants, endings, titles = defaultdict(list), defaultdict(list), Counter[str]()
    extensions = set()
    for event in events:
        data = event["data"]
        if event["kind"] in _GRANTS:
            grants[data["fence"]].append(event)
        elif event["kind"] in ("released", "forced"):
            endings[data["reason"]].append(event)
        elif event["kind"] == "extended":
            extensions.add((data["fence"], datetime.fromisoformat(data["expires_at"])))
        elif event["kind"] == "added":
            titles[data["title"]] += 1

    for answer in answers:
        verb, token, told = answer["verb"], answer["token"], answer.get("told")
        what = f"{answer['seat']}'s {verb} {token}"
        effects = notes[token] + titles[token] + len({event["data"]["fence"] for event in endings[token]})
        if "bug" in answer:
            yield "no unexpected error", f"{what}: {answer['bug']}"
        if effects > 1 or (effects and "refused" in answer):
            yield "once, and not if refused", f"{what} took effect {effects} times"
        if told is None:
            continue

        if verb in ("take", "resume"):
            logged = {(event["row_id"], event["seat"], event["data"]["instance"]) for event in grants[told["fence"]]}
            kept = {(row, answer["seat"], answer["instance"]) for row in told["rows"]} <= logged
        elif verb == "extend":
            kept = (told["fence"], datetime.fromisoformat(told["expires_at"])) in extensions
        elif verb in ("release", "force"):
            kept = sorted(event["row_id"] for event in endings[token]) == sorted(told)
        else:
            kept = effects == 1
        if not kept:
            yield "no acknowledged write lost", f"{what} was acknowledged, and the log does not have it"

        if verb in ("extend", "release"):
            used = {told["fence"]} if verb == "extend" else {event["data"]["fence"] for event in endings[token]}
            if used - {answer["asked"]["fence"]}:
                yield "no stale fence", f"{what} named fence {answer['asked']['fence']}, and acted on {used}"


def _disk(writes: list[Record]) -> Iterator[tuple[str, str]]:
    for write in writes:
        path = Path(write["path"])
        if not (path.exists() and write["text"] in path.read_text()):
            yield "no uncommitted file destroyed", f"{path} has lost {write['text']}"
