"""Names of seats, hosts, repositories and vendors. They become tmux sessions, folders and parts of git refs."""

import re
from collections.abc import Iterable, Iterator

from workboard.core.roster.problems import Problem

MAX_NAME = 64

_NAME = re.compile(r"[^\W_][\w-]*(?:\.[\w-]+)*")


def name_problems(section: str, names: Iterable[str]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(folded(name), name)
        if first != name:
            yield Problem((section, name), f"{first!r} and {name!r} are one name", first=(section, first))
        elif fault := _fault(section, name):
            yield Problem((section, name), fault)


def folded(name: str) -> str:
    """One spelling for names that a person, or a file system that ignores case, would take for the same."""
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
