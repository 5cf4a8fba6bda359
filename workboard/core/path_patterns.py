"""Which changed files a roster's path pattern selects."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def selected(paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """A pattern is a file, a folder or a glob, from the repository's root. `*` crosses folders, as in git."""
    forms = {form for pattern in patterns for form in _forms(pattern)}
    return [path for path in paths if any(_covers(form, path) for form in forms)]


def _forms(pattern: str) -> set[str]:
    plain = pattern.removeprefix("./").strip("/")
    # `**/` also stands for no folder at all.
    return {"*"} if plain in ("", ".") else {plain, plain.removeprefix("**/").replace("/**/", "/")}


def _covers(form: str, path: str) -> bool:
    return f"{path}/".startswith(f"{form}/") or fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*")
