"""Merge commits made in the object store alone, so that no checkout is touched and a crash leaves nothing to undo."""

from collections.abc import Mapping
from pathlib import Path

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.command import NOBODY, git, try_git
from workboard.core.errors import UnavailableError
from workboard.core.roster.model import MergeMethod


class _ConflictError(Exception):
    def __init__(self, files: list[str]) -> None:
        self.files = files


def join(clone: Path, onto: str, head: str, method: MergeMethod, message: str, *, sign: bool = False) -> str | None:
    """Make a commit on top of `onto` that has all of `head`. None if they conflict."""
    try:
        return _join(clone, onto, head, method, message, sign=sign)
    except _ConflictError:
        return None


def conflicting_files(clone: Path, onto: str, head: str, method: MergeMethod) -> list[str]:
    """The files that keep `head` from being joined. Empty if it can be, or if the two share no history."""
    try:
        _join(clone, onto, head, method, "trial", sign=False)
    except _ConflictError as conflict:
        return conflict.files
    return []


def signs_commits(clone: Path) -> bool:
    """Whether the user wants commits signed. `git commit-tree` doesn't read that setting by itself."""
    return try_git(clone, "config", "--type=bool", "commit.gpgSign").stdout.strip() == "true"


def _join(clone: Path, onto: str, head: str, method: MergeMethod, message: str, *, sign: bool) -> str:
    Clone(clone).deepen()
    tree = _merged_tree(clone, onto, head)
    if method == "merge":
        return _commit(clone, tree, [onto, head], message, {}, sign=sign)
    if method == "squash":
        author = {name: value for name, value in _author(clone, head).items() if name != "GIT_AUTHOR_DATE"}
        return _commit(clone, tree, [onto], message, author, sign=sign)
    rebased = _replay(clone, onto, head, sign=sign)
    # Replaying drops merge commits, and with them any edit that was made in one.
    if dropped := git(clone, "diff-tree", "-r", "--name-only", "--ignore-submodules=none", "-z", rebased, tree):
        raise _ConflictError(dropped.split("\0")[:-1])
    return rebased


def _merged_tree(clone: Path, base: str, head: str) -> str:
    done = try_git(clone, "merge-tree", "--write-tree", "--no-messages", "--name-only", "-z", base, head)
    tree, *files = done.stdout.split("\0")
    if done.ok:
        return tree
    if (done.code == 1 and tree) or "unrelated histories" in done.stderr:
        raise _ConflictError(list(filter(None, files)))
    raise UnavailableError("git_failed", f"git merge-tree failed: {done.complaint}", "It needs git 2.39 or later.")


def _replay(clone: Path, onto: str, head: str, *, sign: bool) -> str:
    is_on_top = not git(clone, "rev-list", "-1", f"{head}..{onto}")
    if is_on_top and not git(clone, "rev-list", "--merges", f"{onto}..{head}"):
        return head
    tip = onto
    for commit in git(clone, "rev-list", "--reverse", "--topo-order", "--no-merges", f"{onto}..{head}").split():
        # A cherry-pick is a merge whose base is the commit's parent; a stand-in for the tip gives it that base.
        stand_in = _commit(clone, f"{tip}^{{tree}}", [f"{commit}^"], "stand-in", {}, sign=False)
        tree = _merged_tree(clone, stand_in, commit)
        tip = _commit(clone, tree, [tip], _field(clone, commit, "%B"), _author(clone, commit), sign=sign)
    return tip


def _commit(clone: Path, tree: str, parents: list[str], message: str, author: Mapping[str, str], *, sign: bool) -> str:
    env = dict(author)
    if not try_git(clone, "var", "GIT_COMMITTER_IDENT").ok:  # a server that nobody commits from has no identity
        env = NOBODY | env
    options = [word for parent in parents for word in ("-p", parent)] + ["-S"] * sign
    return git(clone, "commit-tree", *options, tree, stdin=f"{message.strip()}\n", env=env)


def _author(clone: Path, commit: str) -> dict[str, str]:
    values = _field(clone, commit, "%an%x00%ae%x00%aI").split("\0")
    return dict(zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), values, strict=True))


def _field(clone: Path, commit: str, form: str) -> str:
    return git(clone, "log", "-1", f"--format={form}", commit)
