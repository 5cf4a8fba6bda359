"""Short messages kept in a remote's refs, and changed by compare-and-swap pushes. No clone is needed."""

import hashlib
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self, TypeVar

from workboard.adapters.git.command import git, try_git
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.process import Finished
from workboard.core.text import masked, one_line

T = TypeVar("T")

# Anyone who can fetch the remote reads these commits, so they name no user, host or time zone.
_AUTHOR = "workboard <workboard@invalid>"
_TRIES = 3
_OTHER_HASH = ("mismatched algorithms", "does not support this repository's hash algorithm")
_SHA1_DIGITS = 40


class StoredMessage(NamedTuple):
    commit: str
    message: str


class RefMovedError(Exception):
    """The ref was not where the caller expected it. `found` is what it holds now, if it exists."""

    def __init__(self, found: StoredMessage | None) -> None:
        self.found = found


class RefRejectedError(UnavailableError):
    """The remote was reached, and would not take the ref."""


class _OtherHashError(UnavailableError):
    """The remote names its objects by another hash than the scratch repository."""


@dataclass(frozen=True)
class RemoteRefs:
    """The refs of one remote. `configs` are the configuration files of a clone whose credentials apply."""

    url: str
    configs: tuple[Path, ...] = ()
    timeout: float = 60

    @classmethod
    def named(cls, remote: str, folder: Path) -> Self:
        """Find `remote`: a URL, a path, or the name of a remote of the clone at `folder`."""
        if not remote.strip() or remote.startswith("-") or not remote.isprintable():
            raise InvalidError("bad_remote", f"{remote[:80]!r} is not a git remote", "Give a URL or a remote's name.")
        known = try_git(folder, "remote", "get-url", "--push", remote)
        url, start = (known.stdout.removesuffix("\n"), folder.absolute()) if known.ok else (remote, Path.cwd())
        is_path = ":" not in url.partition("/")[0]
        # Git expands ~ itself. Any other path must hold from the scratch repository too.
        if is_path and not url.startswith("~"):
            url = str(start / url)
        return cls(url, own_configs(folder) if known.ok else ())

    @property
    def shown(self) -> str:
        return masked(self.url)

    def read(self, ref: str) -> StoredMessage | None:
        return self.read_all(ref).get("")

    def read_all(self, prefix: str) -> dict[str, StoredMessage]:
        """Every ref whose name starts with `prefix`, by the rest of its name."""

        def fetch(scratch: Path, _hash: str) -> str:
            # A pattern, since fetching an absent ref by name fails just as an unreachable remote does.
            for _ in range(_TRIES):
                done = self._remote(scratch, "fetch", "--no-tags", "--", self.url, f"+{prefix}*:refs/read/_*")
                if "not our ref" not in done.stderr:  # else a ref moved between the listing and the download
                    break
            if not done.ok:
                raise self._unreachable(done)
            form = "%(refname)%00%(objectname)%00%(objecttype)%00%(contents)%00"
            return git(scratch, "for-each-ref", f"--format={form}", "refs/read")

        fields = _in_scratch(fetch).split("\0")[:-1]
        entries = (fields[at : at + 4] for at in range(0, len(fields), 4))
        return {
            name.lstrip().removeprefix("refs/read/_"): StoredMessage(commit, message if kind == "commit" else "")
            for name, commit, kind, message in entries
        }

    def put(self, ref: str, message: str, *, expected: str | None) -> StoredMessage:
        """Point `ref` at a new commit, if it is at `expected` (None: if it doesn't exist).

        Make each message unique: git tells everyone who pushes the commit that is already there that they succeeded.
        """
        stamp = f"{_AUTHOR} {int(time.time())} +0000"

        def push(scratch: Path, hash_name: str) -> str:
            empty_tree = hashlib.new(hash_name, b"tree 0\0").hexdigest()
            text = f"tree {empty_tree}\nauthor {stamp}\ncommitter {stamp}\n\n{message}\n"
            commit = git(scratch, "hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
            self._swap(scratch, ref, expected, commit)
            return commit

        return StoredMessage(_in_scratch(push, like=expected), f"{message}\n")

    def delete(self, ref: str, *, expected: str) -> None:
        _in_scratch(lambda scratch, _: self._swap(scratch, ref, expected, None), like=expected)

    def has(self, commit: str) -> bool:
        """Whether anyone could fetch the commit from the remote."""

        def fetch(scratch: Path, _hash: str) -> bool:
            done = self._remote(scratch, "fetch", "--no-tags", "--depth=1", "--", self.url, commit)
            if "unadvertised object" in done.stderr or "does not support shallow" in done.stderr:  # an old server
                done = self._remote(scratch, "fetch", "--", self.url, "+refs/heads/*:refs/read/*")
            if not done.ok and "not our ref" not in done.stderr:
                raise self._unreachable(done)
            return try_git(scratch, "cat-file", "-e", commit).ok

        return _in_scratch(fetch, like=commit)

    def _swap(self, scratch: Path, ref: str, expected: str | None, commit: str | None) -> None:
        # The expected commit is spelt out. A bare --force-with-lease trusts whatever was fetched last.
        push = ("push", "--porcelain", "--no-verify", "--no-signed", f"--force-with-lease={ref}:{expected or ''}")
        for attempt in range(_TRIES):
            time.sleep(attempt * random.uniform(0.05, 0.25))
            done = self._remote(scratch, *push, "--", self.url, f"{commit or ''}:{ref}")
            if done.ok:
                return
            # Hosts word a lost race in many ways, and an answer can be lost after the push landed: look instead.
            found = self.read(ref)
            current = found.commit if found else None
            if current == commit and "stale info" not in done.stdout:
                return
            if current != expected:
                raise RefMovedError(found)
            # Unchanged: a rival may have held the ref's lock just then, or come and gone.
        if "rejected]" not in done.stdout:
            raise self._unreachable(done)
        said = [line.rpartition("\t")[2] for line in done.stdout.splitlines() if line.startswith("!")]
        said += [one_line(line) for line in done.stderr.splitlines() if line.startswith("remote:")]
        raise RefRejectedError("ref_rejected", f"{self.shown} rejected {ref}: {' '.join(said)[:600]}")

    def _remote(self, scratch: Path, *args: str) -> Finished:
        # The timeout ends git but not its HTTP helper, which has to give up by itself.
        options = ["-c", "http.lowSpeedLimit=1", "-c", f"http.lowSpeedTime={int(self.timeout) + 1}"]
        for config in self.configs:
            options += ["-c", f"include.path={config}"]
        try:
            done = try_git(scratch, *options, "-c", "core.hooksPath=/dev/null", *args, timeout=self.timeout)
        except UnavailableError as error:
            if error.code != "timeout":
                raise
            raise self._unreachable(Finished(1, "", f"no answer in {self.timeout:g}s")) from None
        if any(words in done.stderr for words in _OTHER_HASH):
            raise _OtherHashError("remote_unavailable", f"can't use the remote {self.shown}: {done.complaint}")
        return done

    def _unreachable(self, done: Finished) -> UnavailableError:
        message = f"can't use the remote {self.shown}: {done.complaint}"
        return UnavailableError("remote_unavailable", message, "Check the URL, the network and the credentials.")


def own_configs(clone: Path) -> tuple[Path, ...]:
    """The files that git reads in this clone and not elsewhere: its own, and those of an `includeIf "gitdir:…"`."""
    git_dir = git(clone, "rev-parse", "--path-format=absolute", "--git-common-dir")
    wanted = {Path(git_dir, "config").resolve()}
    # With GIT_DIR given in full, git names every file in full.
    fields = git(clone, "config", "--list", "--show-origin", "-z", env={"GIT_DIR": git_dir}).split("\0")
    read = []
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        file, (key, _, value) = Path(origin.removeprefix("file:")), entry.partition("\n")
        read.append(file.resolve())
        if key.startswith("includeif.gitdir"):
            wanted.add((file.parent / os.path.expanduser(value)).resolve())  # noqa: PTH111  (Path's raises on ~nobody)
    return tuple(file for file in dict.fromkeys(read) if file in wanted)


def _in_scratch(operation: Callable[[Path, str], T], *, like: str | None = None) -> T:
    """Run an operation in a repository with the remote's hash, which is that of the commit `like` if one is known.

    An empty remote shows its hash only by refusing the other, and that comes before anything is changed.
    """
    if like is None or len(like) == _SHA1_DIGITS:
        with suppress(_OtherHashError), _scratch("sha1") as scratch:
            return operation(scratch, "sha1")
    with _scratch("sha256") as scratch:
        return operation(scratch, "sha256")


@contextmanager
def _scratch(hash_name: str) -> Iterator[Path]:
    """An empty repository for one operation, so that threads share nothing and no objects pile up."""
    with TemporaryDirectory(prefix="workboard-refs-", ignore_cleanup_errors=True) as name:
        git_dir = Path(name, ".git")  # not bare, which safe.bareRepository may forbid
        for folder in ("objects", "refs"):
            (git_dir / folder).mkdir(parents=True)
        (git_dir / "HEAD").write_text("ref: refs/heads/none\n")
        config = f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {hash_name}\n"
        (git_dir / "config").write_text(config)
        yield Path(name)
