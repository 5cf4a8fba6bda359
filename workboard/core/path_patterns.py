"""Which files a path selects: one that a row has reserved, or a pattern in the roster."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def covers(reserved: Iterable[str], file: str) -> bool:
    """Whether the file is one of these paths, or lies under one. There are no globs, as in SQL's `paths_overlap`."""
    return any(path == "." or f"{file}/".startswith(f"{path}/") for path in reserved)


def selected(files: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Keep the files that match a pattern: a file, a folder or a glob, from the root. As in git, `*` matches `/`."""
    forms = {form for pattern in patterns for form in _forms(pattern)}
    globs = forms | {f"{form}/*" for form in forms}
    return [file for file in files if covers(forms, file) or any(fnmatchcase(file, glob) for glob in globs)]


def _forms(pattern: str) -> set[str]:
    plain = pattern.removeprefix("./").strip("/") or "."
    return {plain, plain.removeprefix("**/").replace("/**/", "/")}  # `**/` also stands for no folder at all
