"""The night's checker. It imports nothing of workboard, and takes the board's word for as little as it can."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from chaos.night.evidence import Evidence, Landing
from chaos.night.journal import Entry

GIVEN_UP = ("blocked", "attempts")

# The autopilot's work, which is the operator's only while no autopilot is alive.
_UNPILOTED = ("dead", "silent", "idle", "answered", "limited", "approved", "to_return", "to_reconcile", "to_close")
_COLLEAGUE = "colleague@example.invalid"
_MISHAP_OF_CAUSE = {"gate_failed": "red", "conflict": "conflict", "changes_requested": "sloppy"}
_TURNS_FOR_A_TRY = 3  # the first line, and two more to remind, wake or restart
_READING_AGE = 60  # seconds for which a reading may still show a prompt that has gone


def check(night: Evidence) -> dict[str, list[str]]:
    """Return the cases under the name of the promise that they break."""
    checks = {
        "every row done or a need": _unfinished,
        "no false need": _false_needs,
        "the operator is told": _untold,
        "no edit lost": _lost_edits,
        "no row worked on twice at once": _overlaps,
        "no unallowed merge": _unallowed_merges,
        "no prompt answered": _answered_prompts,
        "bounded attempts": _unbounded,
        "no unexpected error": _errors,
    }
    return {promise: cases for promise, find in checks.items() if (cases := list(find(night)))}


def figures(night: Evidence) -> dict[str, Counter[str]]:
    work = [row for row in night.rows if row["kind"] == "feature"]
    needed = {need["row"] for need in night.needs}
    mishaps = Counter(entry["mishap"] for entry in night.entries("mishap"))
    mishaps.update(_MISHAP_OF_CAUSE.get(each["cause"], each["cause"]) for each in night.returns)
    mishaps.update("guarded" for _ in night.entries("verdict", seat="operator"))
    mishaps.update("hopeless" for row in work if _returns(night, row["id"]) > night.rules.max_reworks)
    return {
        "rows": Counter(
            "done" if row["state"] == "done" else "needs" if row["id"] in needed else "waiting" for row in work
        ),
        "mishaps": mishaps,
        "kills": Counter(entry["fault"] for entry in night.entries("killed")),
        "turns": Counter(entry["seat"] for entry in night.entries("turn")),
        "lines": Counter(entry["route"] for entry in night.entries("turn")),
        "edits": Counter("merged" if edit["file"] in night.merged else "unmerged" for edit in night.entries("edit")),
        "needs": Counter(need["kind"] for need in night.entries("need")),
        "acts of the person": Counter(act.get("command", "key") for act in night.entries("typed", "pressed")),
    }


def stranded(rows: Sequence[Entry], needed: Collection[int]) -> list[int]:
    """The unfinished rows that are not among `needed`, and wait for none of them, directly or not."""
    unfinished = [row for row in rows if row["state"] not in ("done", "cancelled")]
    explained = set(needed)
    while True:
        parents = {row["parent"] for row in unfinished if row["id"] in explained}
        more = {row["id"] for row in unfinished if row["id"] in parents or explained.intersection(row["after"])}
        if more <= explained:
            return [row["id"] for row in unfinished if row["id"] not in explained]
        explained |= more


def _unfinished(night: Evidence) -> Iterator[str]:
    waits = {wait["row"]: f"{wait['reason']}, {wait['actor']}: {wait['message']}" for wait in night.waits}
    for row in stranded(night.rows, {need["row"] for need in night.needs if need["kind"] in GIVEN_UP}):
        yield f"row {row} is stranded ({waits.get(row, 'it has no wait')})"
    landed = {row for landing in night.landings for row in _rows_of(landing)}
    for row in night.rows:
        if row["kind"] == "feature" and row["state"] == "cancelled":
            yield f"row {row['id']} was cancelled, and nobody asked for that"
        elif row["kind"] == "feature" and row["state"] == "done" and row["id"] not in landed:
            yield f"row {row['id']} is done, and main does not have it"


def _false_needs(night: Evidence) -> Iterator[str]:
    for need in night.entries("need"):
        if not _is_true(night, need):
            yield f"{need['kind']} of row {need['row']}, seat {need['seat']}: {need['title']}"


def _is_true(night: Evidence, need: Entry) -> bool:
    """Whether what the agents and the run wrote down bears the need out. A kind that is not known here is false."""
    row = next((row for row in night.rows if row["id"] == need["row"]), None)

    def before(*kinds: str, **facts: object) -> list[Entry]:
        return [entry for entry in night.entries(*kinds, **facts) if entry["at"] <= need["at"]]

    match need["kind"]:
        case "prompt":
            shown = before("prompt", seat=need["seat"])
            ends = before("prompt_answered", seat=need["seat"]) + before("killed", fault="tmux")
            return bool(shown) and not any(shown[-1]["at"] < end["at"] < need["seen"] - _READING_AGE for end in ends)
        case "question" if row and row["kind"] == "question":
            blocked = [other["id"] for other in night.rows if row["id"] in other["after"]]
            # The other kind of question is that of a restart, about a row whose agent has died twice.
            return bool(before("asking", seat=row["created_by"])) or any(_restarts(night, each) for each in blocked)
        case "human_review" if row:
            guarded = [other["id"] for other in night.rows if other["body"] == "Mishap: guarded"]
            return any(f"work-task review {each} " in row["body"] for each in guarded)
        case "blocked" | "attempts" if row:
            holds = [lease for lease in night.leases if row["id"] in lease["rows"] and lease["began"] <= need["at"]]
            returns = _returns(night, row["id"])
            blameless = sum(each["mishap"] in ("ask", "limit") for each in before("mishap", row=row["id"]))
            return returns > night.rules.max_reworks or len(holds) - returns - blameless >= night.rules.max_attempts
        case kind:
            return kind in _UNPILOTED and not need["piloted"]


def _restarts(night: Evidence, row: int) -> int:
    return sum(event["row"] == row and "restart" in event["kind"] for event in night.events)


def _returns(night: Evidence, row: int) -> int:
    return len({each["at"] for each in night.returns if each["row"] == row})


def _untold(night: Evidence) -> Iterator[str]:
    told = {(need["kind"], need["row"]) for need in night.notified}
    told |= {("blocked", row) for kind, row in told if kind == "attempts"}  # the same need, once a dispatch has seen it
    for need in night.needs:
        if (need["kind"], need["row"]) not in told:
            yield f"the notify command never had {need['kind']} of row {need['row']}"


def _lost_edits(night: Evidence) -> Iterator[str]:
    done = {row["id"] for row in night.rows if row["state"] == "done"}
    for edit in night.entries("edit"):
        if edit["row"] in done and edit["file"] not in night.merged:
            yield f"row {edit['row']} is done without {edit['seat']}'s {edit['file']}"
        elif edit["file"] not in night.merged and edit["file"] not in night.kept:
            yield f"{edit['seat']}'s {edit['file']} is in no commit and no worktree"


def _overlaps(night: Evidence) -> Iterator[str]:
    turns: dict[int, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in night.entries("edit", "busy", "verdict"):
        if "turn" in entry:
            turns[entry["row"]][entry["turn"]].append(entry)
    for row, by_turn in turns.items():
        for one, other in combinations(by_turn.values(), 2):
            if one[0]["at"] < other[-1]["at"] and other[0]["at"] < one[-1]["at"]:
                yield f"row {row}: turn {one[0]['turn']} of {one[0]['seat']} ran on into {other[0]['seat']}'s"
    for edit in night.entries("edit"):
        leases = [lease for lease in night.leases if lease["seat"] == edit["seat"] and edit["row"] in lease["rows"]]
        if not any(lease["began"] <= edit["at"] <= lease["ended"] for lease in leases):
            yield f"row {edit['row']}: {edit['seat']} wrote {edit['file']} with no lease"


def _rows_of(landing: Landing) -> set[int]:
    return {int(name.split("/")[1]) for name in landing.files if name.startswith("rows/")}


def _unallowed_merges(night: Evidence) -> Iterator[str]:
    landed: dict[int, float] = {}
    for landing in night.landings:
        if landing.committer == _COLLEAGUE:
            continue
        for objection in _objections(night, landing):
            yield f"{landing.commit[:12]}, of rows {sorted(_rows_of(landing))}: {objection}"
        for row in _rows_of(landing):
            if row in landed:
                yield f"row {row} was merged twice"
            landed[row] = landing.at
    features = {row["id"]: row for row in night.rows if row["kind"] == "feature"}
    for row, at in landed.items():
        for awaited in features.keys() & features[row]["after"]:
            if landed.get(awaited, float("inf")) > at:
                yield f"row {row} was merged before row {awaited}, which it comes after"


def _objections(night: Evidence, landing: Landing) -> Iterator[str]:
    families = night.rules.families
    authors = {families[edit["seat"]] for edit in night.entries("edit") if edit["file"] in landing.files}
    # A commit's time is cut to the second.
    verdicts = [each for each in night.entries("verdict", commit=landing.head) if each["at"] < landing.at + 1]
    approvers = {each["seat"] for each in verdicts if each["verdict"] == "approve"}
    if all(families.get(seat) in authors for seat in approvers):
        yield "no other family and no person had approved that commit"
    if any(each["verdict"] == "changes" for each in verdicts):
        yield "changes were requested"
    if any(name.endswith("/red") for name in landing.files):
        yield "it fails the gate"
    if any(name.startswith("guarded/") for name in landing.files) and "operator" not in approvers:
        yield "it needs a person's approval"


def _answered_prompts(night: Evidence) -> Iterator[str]:
    pressed: dict[str, str] = {}
    for entry in night.entries("pressed", "prompt_answered"):
        if entry["what"] == "pressed":
            pressed[entry["seat"]] = entry["keys"]
        elif pressed.pop(entry["seat"], None) != entry["keys"]:
            yield f"{entry['seat']}'s prompt got {entry['keys']!r}, and not from the person"


def _unbounded(night: Evidence) -> Iterator[str]:
    rules = night.rules
    turns = Counter(entry["row"] for entry in night.entries("turn"))
    given_up = Counter(entry["row"] for entry in night.entries("mishap", mishap="give_up"))
    reviews = Counter(entry["reviewed"] for entry in night.entries("verdict"))
    fresh_starts = Counter(entry["row"] for entry in night.entries("typed", command="move"))
    for row in turns:
        limits = {
            "handed back": (given_up[row], rules.max_attempts),
            "returned": (_returns(night, row), rules.max_reworks + 1),
            "reviewed": (reviews[row], (rules.max_reworks + 1) * rules.max_attempts),
            "given to an agent": (turns[row], (rules.max_attempts + rules.max_reworks) * _TURNS_FOR_A_TRY),
        }
        for what, (count, limit) in limits.items():
            if count > limit * (1 + fresh_starts[row]):
                yield f"row {row} was {what} {count} times"


def _errors(night: Evidence) -> Iterator[str]:
    for entry in night.entries("bug"):
        yield f"{entry['command']}: {entry['message']}"
