"""Read the roster and check it whole. Every `take` comes through here, so the good path stays short."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workboard.core import state
from workboard.core.errors import InvalidError
from workboard.core.roster.decode import Decoder
from workboard.core.roster.model import Roster, shipped_vendors
from workboard.core.roster.source import Problem, described, located, parse, read_text
from workboard.core.settings import Settings
from workboard.core.text import suggestion

_NAMED_SECTIONS = ("repos", "hosts", "vendors", "seats", "schedules")

MAX_NAME = 64

_NAME = re.compile(r"[^\W_][\w-]*(?:\.[\w-]+)*")


def load_roster(path: Path) -> Roster:
    path = path.absolute()
    return parse_roster(read_text(path), path)


def last_good_roster(settings: Settings) -> Roster | None:
    """Read the copy that `keep_roster` made of the roster at this path, if there is one."""
    with suppress(OSError, UnicodeError, InvalidError):
        heading, _, text = state.last_good_roster(settings.home).read_bytes().decode().partition("\n")
        if heading == _heading(settings.roster_path):
            return parse_roster(text, settings.roster_path)
    return None


def keep_roster(home: Path, roster: Roster) -> None:
    """Keep a copy, which stays in force if the file is broken later."""
    from workboard.core.files import write_whole

    write_whole(state.last_good_roster(home), f"{_heading(roster.path)}\n{roster.text}")


def _heading(path: Path) -> str:
    return f"# The last good text of {str(path)!a}"


def parse_roster(text: str, path: Path) -> Roster:
    """Parse `text` as the roster that it would be if it stood at `path`."""
    document = parse(path, text)
    decoder = Decoder(path.parent)
    roster: Roster = decoder.value(Roster, document, (), path=path, text=text, warnings=())
    sections = {name: table if isinstance(table := document.get(name), dict) else {} for name in _NAMED_SECTIONS}
    problems = [
        *decoder.problems,
        *(problem for name, table in sections.items() for problem in name_problems(name, table)),
        *_reference_problems(sections),
        *_vendor_problems(sections["vendors"], path.parent),
    ]
    if faults := [problem for problem in problems if not _is_tolerated(problem)]:
        raise located(path, text, faults)
    return replace(roster, warnings=described(path, text, problems))


def _is_tolerated(problem: Problem) -> bool:
    """Whether this is a key that only a newer runner knows. Runners of different versions share one file."""
    return problem.is_unknown_key and len(problem.keys) > 1 and problem.keys[0] in ("claims", "runner")


def _reference_problems(sections: Mapping[str, Mapping[str, Any]]) -> Iterator[Problem]:
    """Check references in the raw tables, so that a host with a fault of its own isn't also reported as missing."""
    references = (
        ("seats", "vendor", shipped_vendors().union(sections["vendors"]), "is neither shipped nor under [vendors]"),
        ("seats", "host", frozenset(sections["hosts"]), "is not under [hosts]"),
        ("schedules", "repo", frozenset(sections["repos"]), "is not under [repos]"),
        ("vendors", "like", shipped_vendors(), "is not a shipped vendor"),
    )
    for section, key, known, fault in references:
        for name, table in sections[section].items():
            target = table.get(key) if isinstance(table, dict) else None
            if isinstance(target, str) and target.strip() and target not in known:
                yield Problem((section, name, key), f"{target[:80]!r} {fault}. {suggestion(target, known)}")


def _vendor_problems(tables: Mapping[str, object], folder: Path) -> list[Problem]:
    """Check the user's own vendor keys. The shipped profile under them is read only by `Roster.vendor`."""
    if not tables:
        return []
    from workboard.core.roster.vendor import Vendor

    decoder = Decoder(folder)
    decoder.value(Mapping[str, Vendor], tables, ("vendors",))
    misspelt = [name for name in tables if name not in shipped_vendors() and folded(name) in shipped_vendors()]
    return decoder.problems + [
        Problem(("vendors", name), f"the shipped vendor is spelt {folded(name)!r}") for name in misspelt
    ]


def name_problems(section: str, names: Iterable[str]) -> Iterator[Problem]:
    """Check the names of a section, which become tmux sessions, folders and parts of git refs."""
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(folded(name), name)
        if first != name:
            yield Problem((section, name), f"{first!r} and {name!r} are one name", first=(section, first))
        elif fault := _fault(section, name):
            yield Problem((section, name), fault)


def folded(name: str) -> str:
    """Give one spelling to names that a person, or a file system that ignores case, would take for the same."""
    if not name.isascii():
        import unicodedata  # slow to load, and most rosters never need it

        plain = unicodedata.normalize("NFKC", name).casefold()
        kinds = ((char, unicodedata.category(char)) for char in unicodedata.normalize("NFKC", plain))
        name = "".join("-" if kind == "Pd" else char for char, kind in kinds if kind != "Cf")
    return "-".join(name.lower().replace("_", "-").split())


def _fault(section: str, name: str) -> str | None:
    if len(name) > MAX_NAME:
        return f"the name is longer than {MAX_NAME} characters"
    if not _NAME.fullmatch(name) or name.endswith(".lock"):
        return f"{name!r} can't be a name. Use letters, digits, - and _, and start with a letter or digit"
    if section == "seats" and "." in name:
        return "a seat's name can't have a dot, which tmux reads as a pane number"
    return None


# What `workboard init` writes. [seats] comes last, so that a line appended to the file is a seat.
STARTER_ROSTER = """\
# The one place where seats, hosts and repositories are defined.
# After a change, run `workboard roster sync`. It checks the file first.

# [repos.api]
# path = "~/src/api"       # the shared clone; its remote is "origin"
# base = "main"
# forge = "none"           # github, gitea, or none: a pushed branch stands for the pull request
# max_units = 4            # rows held at once; leave it out for no cap
# max_reviews = 3          # rows in review at once; leave it out for no cap

# [hosts.second]           # another machine with seats on this board
# ssh = "me@second"

# One line a seat. Shipped vendors: claude, codex, copilot, gemini, opencode, grok, and scripted, a stand-in.
[seats]
operator = { vendor = "human" }
# claude-1 = { vendor = "claude", model = "opus", effort = "high" }
# codex-1 = { vendor = "codex", host = "second", can = ["gpu"] }
"""
