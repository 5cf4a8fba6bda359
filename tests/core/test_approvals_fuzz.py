"""Seeded fuzzing of the verdict's parser, against the handbook's rule written another way."""

from random import Random

from workboard.core.reviews import Decision, Verdict, parse_verdict

ROUNDS = 3000
HEAD, OLD = "a" * 40, "b" * 64
SEATS = ("claude-1", "claude-2", "codex-1", "human")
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
