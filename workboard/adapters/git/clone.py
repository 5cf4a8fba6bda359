"""A shared clone. Its refs and objects change; its files and its checked-out branch never do."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from workboard.adapters.git.command import REMOTE_TIMEOUT, git, retry_git, try_git
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.files import locked

REMOTE = "origin"
# The empty --refmap keeps a mirror's own branches from following the remote's.
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")

_ALL_BRANCHES = f"+refs/heads/*:refs/remotes/{REMOTE}/*"
_MOST_PATHS = 1000  # on one command line


def tracking_ref(branch: str) -> str:
    """Name the ref that has a branch of the remote as it was last fetched."""
    return f"refs/remotes/{REMOTE}/{branch}"


class Clone:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._deepened = False

    @cached_property
    def git_dir(self) -> Path:
        # Without the ceiling, git would take a plain folder for whichever repository lies above it.
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.path.resolve().parent)}
        found = try_git(self.path, "rev-parse", "--git-common-dir", env=ceiling)
        if not found.ok:
            message = f"{self.path} is not a usable git clone: {found.complaint}"
            raise InvalidError("bad_clone", message, "Clone it, or correct its path in the roster.")
        return (self.path / found.stdout.removesuffix("\n")).resolve()

    def lock_file(self, name: str) -> Path:
        return self.git_dir / "workboard" / f"{name}.flock"

    @contextmanager
    def lock(self, name: str = "clone") -> Iterator[None]:
        """Keep other fetches and new worktrees out. The lock is in the clone, so every board shares it."""
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.lock_file(name), wait=1800))
            except OSError as error:
                raise UnavailableError("bad_clone", f"can't write to {self.git_dir}: {error.strerror}") from None
            yield

    def fetch(self, branch: str) -> str:
        """Fetch one branch and return the commit that it is at."""
        tracking = tracking_ref(branch)
        with self.lock():
            done = retry_git(self.path, *FETCH, REMOTE, f"+refs/heads/{branch}:{tracking}", timeout=5 * REMOTE_TIMEOUT)
            if done.ok:
                return git(self.path, "rev-parse", "--verify", tracking)
        if "couldn't find remote ref" in done.stderr:
            raise InvalidError(
                "no_branch", f"{REMOTE} of {self.path} has no branch {branch}", "Check the roster's base."
            )
        raise UnavailableError("fetch_failed", f"can't fetch {branch} into {self.path}: {done.complaint}")

    def fetch_all(self) -> None:
        """Download what it can of every branch. One that fails, say for a clash of names, is just left out."""
        with self.lock():
            retry_git(self.path, *FETCH, REMOTE, _ALL_BRANCHES)

    def deepen(self) -> bool:
        """Download the history that a shallow clone lacks, and say whether any was asked for.

        One `git fetch --depth` in any worktree cuts the history of all, and related commits then look unrelated.
        """
        shallow = self.git_dir / "shallow"
        if self._deepened or not shallow.exists():
            return False
        with self.lock():
            done = retry_git(self.path, *FETCH, "--unshallow", REMOTE, _ALL_BRANCHES, timeout=30 * REMOTE_TIMEOUT)
        if not done.ok and shallow.exists():
            message = f"{self.path} is shallow, and its history can't be fetched: {done.complaint}"
            raise UnavailableError("fetch_failed", message, "Run there: git fetch --unshallow")
        self._deepened = True  # it stays shallow if the remote is
        return True

    def last_fetched(self, branch: str) -> str | None:
        return self.commit(tracking_ref(branch))

    def remote_branches(self) -> dict[str, str]:
        """Each branch on the remote as it is now, with its commit."""
        done = try_git(self.path, "ls-remote", "--heads", REMOTE, timeout=REMOTE_TIMEOUT)
        if not done.ok:
            raise UnavailableError("fetch_failed", f"can't read {REMOTE} of {self.path}: {done.complaint}")
        pairs = (line.split("\t", 1) for line in done.stdout.splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}

    def commit(self, name: str) -> str | None:
        found = try_git(self.path, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return found.stdout.strip() if found.ok else None

    def contains(self, tip: str, commit: str) -> bool:
        if try_git(self.path, "merge-base", "--is-ancestor", commit, tip).ok:
            return True
        return self.deepen() and self.contains(tip, commit)

    def merged_at(self, base: str, head: str) -> str | None:
        """The commit of `base` that shows `head` merged: itself, or where a squash or rebase brought in all of it."""
        if self.contains(base, head):
            return head
        # Later commits may have changed the same lines again, so look for the first to which `head` adds nothing.
        trees = self._possible_merges(base, head)
        if not trees:
            return None
        trial = ("merge-tree", "--stdin", "--no-messages", "--name-only", "--allow-unrelated-histories")
        results = git(self.path, *trial, stdin="".join(f"{commit} {head}\n" for commit in trees)).split("\0\0")
        pairs = zip(trees.items(), results, strict=False)
        return next((commit for (commit, tree), result in pairs if result == f"1\0{tree}"), None)

    def _possible_merges(self, base: str, head: str) -> dict[str, str]:
        """The commits of `base` that may have brought in `head`, oldest first, each with its tree."""
        diff = try_git(self.path, "diff", "--name-only", "--no-renames", "-z", f"{base}...{head}")
        if not (paths := diff.stdout.split("\0")[:-1][:_MOST_PATHS]):
            return {}
        log = ("log", "--reverse", "--format=%H %T", "--no-patch", "--no-renames", "--no-follow", f"{head}..{base}")
        literal = {"GIT_LITERAL_PATHSPECS": "1"}
        if git(self.path, *log, "--diff-filter=D", "--", *paths, env=literal):
            paths = []  # the base may have renamed one, and then the merge touched a name that `head` never had
        return dict(line.split() for line in git(self.path, *log, "--", *paths, env=literal).splitlines())
