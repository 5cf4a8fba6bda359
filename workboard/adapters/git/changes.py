"""Fetching and pushing a change's commits, and reading what they touch."""

import re
from collections.abc import Iterator

from workboard.adapters.git.clone import FETCH, REMOTE, Clone
from workboard.adapters.git.command import REMOTE_TIMEOUT, git, retry_git, try_git
from workboard.adapters.git.worktree import Worktree
from workboard.core.errors import RefusedError, UnavailableError

GITLINK = "160000"  # the mode of a submodule in a tree
_SYMLINK = "120000"


def remote_urls(clone: Clone) -> list[str]:
    """The remote's URL as written, then as rewritten by `url.<base>.insteadOf`."""
    asked = (("config", f"remote.{REMOTE}.url"), ("remote", "get-url", REMOTE))
    return [done.stdout.strip() for question in asked if (done := try_git(clone.path, *question)).ok]


def obtain(clone: Clone, commit: str, *refs: str) -> str:
    """Download a commit that one of the remote's `refs` has or had, unless the clone has it."""
    if clone.commit(commit):
        return commit
    with clone.lock():
        for wanted in (commit, *refs):  # a ref may have moved on, and a server may refuse a bare commit
            done = retry_git(clone.path, *FETCH, REMOTE, wanted)
            if clone.commit(commit):
                return commit
    cause = "the remote no longer has it" if done.ok else done.complaint
    raise UnavailableError("fetch_failed", f"can't fetch {commit[:12]} into {clone.path}: {cause}")


def new_commits(clone: Clone, base: str, head: str) -> list[str]:
    """The commits that `head` would bring into `base`: the newest 10,000."""
    return git(clone.path, "rev-list", "--max-count=10000", f"{base}..{head}").split()


def changed_paths(clone: Clone, base: str, head: str) -> list[str]:
    """What `head` changes since it left `base`. A renamed file counts under both its names."""
    return sorted({path for _, path in _changed_entries(clone, base, head)})


def symbolic_links(clone: Clone, commit: str) -> list[str]:
    """List the paths that are symbolic links in a commit."""
    entries = git(clone.path, "ls-tree", "-r", "-z", commit).split("\0")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith(_SYMLINK)]


def file_text(clone: Clone, commit: str, path: str) -> str | None:
    """Read a file as a checkout of the commit would have it. None unless it is a plain file that can be read."""
    if not try_git(clone.path, "ls-tree", commit, "--", path).stdout.startswith("100"):
        return None
    read = try_git(clone.path, "cat-file", "--filters", f"{commit}:./{path}")
    return read.stdout if read.ok else None


def changed_submodules(clone: Clone, base: str, head: str) -> dict[str, str]:
    """The submodules that `head` adds or moves, by path, each with its new commit."""
    return {path: entry[3] for entry, path in _changed_entries(clone, base, head) if entry[1] == GITLINK}


def _changed_entries(clone: Clone, base: str, head: str) -> Iterator[tuple[list[str], str]]:
    """Each changed path, after its old and new mode and its old and new object."""
    for fork in _forks(clone, base, head):
        diff = git(clone.path, "diff-tree", "-r", "--no-renames", "--ignore-submodules=none", "-z", fork, head)
        fields = diff.split("\0")[:-1]
        yield from zip(map(str.split, fields[::2]), fields[1::2], strict=True)


def patch(clone: Clone, base: str, head: str, most: int) -> str | None:
    """What `head` changes since it left `base`, as a patch. None if that is over `most` bytes."""
    # Plumbing, so that no diff tool, text converter or colour in the user's settings has a say.
    command = ("-c", "core.quotePath=false", "diff-tree", "-p", "-M", "--no-prefix", "--ignore-submodules=none")
    whole = ""
    for fork in _forks(clone, base, head):
        try:
            done = try_git(clone.path, *command, fork, head, max_output=most - len(whole))
        except UnavailableError as error:
            if error.code == "too_much_output":
                return None
            raise
        if not done.ok:
            raise UnavailableError("git_failed", f"can't read the diff of {head[:12]}: {done.complaint}")
        whole += done.stdout
    return whole


def _forks(clone: Clone, base: str, head: str) -> list[str]:
    """A branch can have several merge bases, and what it changes from any of them may end up in the merge."""
    clone.deepen()
    return try_git(clone.path, "merge-base", "--all", base, head).stdout.split()


def submodule_url(clone: Clone, commit: str, path: str) -> str | None:
    """Where a checkout of the commit would fetch the submodule at `path` from."""
    listed = try_git(clone.path, "config", "-z", "--blob", f"{commit}:.gitmodules", "--list").stdout
    keys = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    names = (key.removesuffix(".path") for key, value in keys.items() if key.endswith(".path") and value == path)
    url = next((keys.get(f"{name}.url") for name in names), None)
    if not (url and url.startswith(("./", "../"))):
        return url
    parent = remote_urls(clone)[0].rstrip("/") + "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        parent = re.sub("[^/:]+/$", "", parent) if step == ".." else parent
    return parent + url


def push_work(worktree: Worktree, branch: str, *, dry_run: bool = False) -> None:
    """Put the worktree's HEAD on a branch of the remote. Only commits that the worktree once had may be replaced."""
    ref = f"refs/heads/{branch}"
    theirs = worktree.clone.remote_branches().get(branch)
    if theirs and not _once_had(worktree, theirs):
        message = f"{branch} on the remote has commits that {worktree.path} lacks"
        raise RefusedError("behind", message, f"Bring them in first: git pull --rebase {REMOTE} {branch}")
    push = ("push", "--quiet", "--no-follow-tags", f"--force-with-lease={ref}:{theirs or ''}", REMOTE, f"HEAD:{ref}")
    done = try_git(worktree.path, *push, *["--dry-run"] * dry_run, timeout=5 * REMOTE_TIMEOUT)
    if not done.ok:
        # Git exits with 1 when a hook or the remote says no, and with 128 when it can't get through.
        failure = RefusedError if done.code == 1 else UnavailableError
        raise failure("push_failed", f"can't push to {branch}: {done.complaint}")


def delete_branch(clone: Clone, branch: str, head: str) -> bool:
    """Delete a branch of the remote if it is still at `head`, and say whether it was deleted."""
    ref = f"refs/heads/{branch}"
    push = ("push", "--quiet", "--no-follow-tags", f"--force-with-lease={ref}:{head}", REMOTE, f":{ref}")
    return try_git(clone.path, *push, timeout=REMOTE_TIMEOUT).ok


def _once_had(worktree: Worktree, commit: str) -> bool:
    if not worktree.clone.commit(commit):
        return False
    worktree.clone.deepen()
    earlier = {worktree.head(), *git(worktree.path, "rev-list", "--walk-reflogs", "HEAD").split()}
    return not git(worktree.path, "rev-list", "-1", commit, "--stdin", stdin="".join(f"^{tip}\n" for tip in earlier))
