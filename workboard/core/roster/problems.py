"""What is wrong with a TOML file, and the one error that lists it all by line."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from workboard.core.errors import InvalidError
from workboard.core.text import inert

Keys = tuple[str | int, ...]

_MOST_LISTED = 50


class Problem(NamedTuple):
    keys: Keys
    message: str
    first: Keys | None = None  # where the same name was defined before


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib  # only a faulty roster pays for it

    options = sorted(known)
    close = difflib.get_close_matches(word[:100].lower(), options, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(options[:40]) or 'none'}."


def dotted(keys: Keys) -> str:
    return "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key[:80]}" for key in keys).removeprefix(".")


def located(path: Path, text: str, problems: Sequence[Problem]) -> InvalidError:
    from workboard.core.roster.lines import KeyLines  # only a faulty roster pays for it

    lines = KeyLines(text)
    faults = []
    for problem in problems:
        line = lines.of(problem.keys)
        message = defined_twice(lines.of(problem.first), line, problem.message) if problem.first else problem.message
        faults.append((line, f"{dotted(problem.keys)}: {message}"))
    return faulty(path, sorted(faults))


def defined_twice(first: int, second: int, detail: str = "") -> str:
    return f"defined twice, on line {first} and line {second}. {detail}".strip()


def faulty(path: Path, faults: Sequence[tuple[int, str]]) -> InvalidError:
    listed = faults[:_MOST_LISTED]
    report = [f"{path}, line {line}: {inert(message)}" for line, message in listed]
    if len(faults) > len(listed):
        report.append(f"and {len(faults) - len(listed):,} more")
    return InvalidError(
        "bad_roster",
        "\n".join(report),
        "Mend the file, then run: workboard roster check",
        problems=[{"line": line, "message": message} for line, message in listed],
    )
