"""Seeded fuzzing of the verdict's parser and of the count, each against the handbook's rule written another way."""

from random import Random

from workboard.core.reviews import Decision, Subject, Verdict, parse_verdict, tally
from workboard.core.roster.model import ReviewPolicy, Seat

ROUNDS = 3000
HEAD, OLD = "a" * 40, "b" * 64
SEATS = {name: Seat(name, name.partition("-")[0]) for name in ("claude-1", "claude-2", "codex-1", "human")}
PIECES = [
    *"\n\r\t\v\f\0\x1b\x85\xa0\u2028\u202e\ufeff\udcff >`*#.-aAé7",
    *("\r\n", "```", "<!--", " by ", "approve", "changes", "a" * 24, f"\nworkboard review: approve {HEAD} by human\n"),
]


def any_verdict(random):
    remarks = "".join(random.choices(PIECES, k=random.randrange(4))).strip()
    decision = random.choice([Decision.APPROVE, *Decision])
    return Verdict(random.choice([*SEATS, "ghost"]), decision, random.choice([HEAD, HEAD, OLD]), remarks)


def damaged(random, text):
    for _ in range(random.randint(1, 3)):
        at = random.choice([0, len(text), random.randint(0, len(text))])
        text = text[:at] + random.choice(["", *PIECES]) + text[at + random.choice([0, 0, 1, 9]) :]
    return text


def read_by_words(comment):
    line = comment.lstrip("\r\n").replace("\r\n", "\n").partition("\n")[0]
    match line.rstrip(" \t").split(" "):
        case ["workboard", "review:", "approve" | "changes" as decision, commit, "by", name]:
            is_commit = len(commit) in (40, 64) and not commit.strip("0123456789abcdef")
            is_name = 0 < len(name) <= 64 and all(each.isalnum() or each in "_.-" for each in name)
            return (name, decision, commit) if is_commit and is_name else None
    return None


def test_only_a_whole_first_line_is_a_verdict_whatever_else_a_comment_says():
    random = Random(1)
    for _ in range(ROUNDS):
        verdict = any_verdict(random)
        assert parse_verdict(verdict.comment) == verdict
        comment = damaged(random, verdict.comment)
        read = parse_verdict(comment)
        assert (read and (read.reviewer, read.decision, read.commit)) == read_by_words(comment), comment


def test_an_approval_counts_only_if_nothing_after_it_withdraws_it():
    random = Random(2)
    for _ in range(ROUNDS):
        verdicts = [any_verdict(random) for _ in range(random.randrange(7))]
        requests = [(place, each) for place, each in enumerate(verdicts) if each.decision is Decision.CHANGES]
        approvals = [
            (place, each.reviewer)
            for place, each in enumerate(verdicts)
            if (each.decision, each.commit) == (Decision.APPROVE, HEAD)
        ]
        independent = SEATS.keys() - {"claude-1"}
        approvers = independent & {
            name
            for place, name in approvals
            if not any(at > place and (each.commit == HEAD or each.reviewer == name) for at, each in requests)
        }
        objectors = independent & {
            each.reviewer
            for at, each in requests
            if each.commit == HEAD and not any(place > at and name == each.reviewer for place, name in approvals)
        }
        wanted = random.randrange(3)
        count = tally(verdicts, Subject(HEAD, ["claude-1"]), ReviewPolicy(approvals=wanted), SEATS)
        assert set(count.approvers) == approvers, verdicts
        assert bool(count.obstacles) == (bool(objectors) or len(approvers) < wanted), verdicts
