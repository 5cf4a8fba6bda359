"""Short messages kept in a remote's refs, and changed by compare-and-swap pushes. No clone is needed."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from workboard.adapters.git.command import git, try_git
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.process import Finished
from workboard.core.text import masked

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
# Anyone who can fetch the remote reads these commits, so they name no user, host or time zone.
_AUTHOR = "workboard <workboard@invalid>"
_TRIES = 3


class StoredMessage(NamedTuple):
    commit: str
    message: str


class RefMovedError(Exception):
    """The ref was not where the caller expected it. `found` is what it holds now, if it exists."""

    def __init__(self, found: StoredMessage | None) -> None:
        self.found = found


class RefRejectedError(UnavailableError):
    """The remote was reached, and would not take the ref."""


@dataclass(frozen=True)
class RemoteRefs:
    """`configs` are the configuration files of a clone whose credentials apply."""

    url: str
    configs: tuple[Path, ...] = ()
    timeout: float = 60

    @classmethod
    def named(cls, remote: str, folder: Path) -> Self:
        """`remote` is a URL, a path, or the name of a remote of the clone at `folder`."""
        if not remote.strip() or remote.startswith("-") or not remote.isprintable():
            raise InvalidError("bad_remote", f"{remote[:80]!r} is not a git remote", "Give a URL or a remote's name.")
        known = try_git(folder, "remote", "get-url", "--push", remote)
        url, start = (known.stdout.removesuffix("\n"), folder.absolute()) if known.ok else (remote, Path.cwd())
        is_path = ":" not in url.partition("/")[0]
        # Git expands ~ itself. Any other path must hold from the scratch repository too.
        if is_path and not url.startswith("~"):
            url = str(start / url)
        return cls(url, _own_configs(folder) if known.ok else ())

    @property
    def shown(self) -> str:
        return masked(self.url)

    def read(self, ref: str) -> StoredMessage | None:
        return self.read_all(ref).get("")

    def read_all(self, prefix: str) -> dict[str, StoredMessage]:
        """Every ref whose name starts with `prefix`, by the rest of its name."""
        with _scratch() as scratch:
            # A pattern, since fetching an absent ref by name fails just as an unreachable remote does.
            for _ in range(_TRIES):
                done = self._remote(scratch, "fetch", "--no-tags", "--", self.url, f"+{prefix}*:refs/read/_*")
                if "not our ref" not in done.stderr:  # else a ref moved between the listing and the download
                    break
            if not done.ok:
                raise self._unreachable(done)
            form = "%(refname)%00%(objectname)%00%(objecttype)%00%(contents)%00"
            fields = git(scratch, "for-each-ref", f"--format={form}", "refs/read").split("\0")[:-1]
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
        text = f"tree {_EMPTY_TREE}\nauthor {stamp}\ncommitter {stamp}\n\n{message}\n"
        with _scratch() as scratch:
            commit = git(scratch, "hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
            self._swap(scratch, ref, expected, commit)
        return StoredMessage(commit, f"{message}\n")

    def delete(self, ref: str, *, expected: str) -> None:
        with _scratch() as scratch:
            self._swap(scratch, ref, expected, None)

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
        said += [" ".join(line.split()) for line in done.stderr.splitlines() if line.startswith("remote:")]
        raise RefRejectedError("ref_rejected", f"{self.shown} rejected {ref}: {' '.join(said)[:600]}")

    def _remote(self, scratch: Path, *args: str) -> Finished:
        # The timeout ends git but not its HTTP helper, which has to give up by itself.
        options = ["-c", "http.lowSpeedLimit=1", "-c", f"http.lowSpeedTime={int(self.timeout) + 1}"]
        for config in self.configs:
            options += ["-c", f"include.path={config}"]
        try:
            return try_git(scratch, *options, "-c", "core.hooksPath=/dev/null", *args, timeout=self.timeout)
        except UnavailableError as error:
            if error.code != "timeout":
                raise
            raise self._unreachable(Finished(1, "", f"no answer in {self.timeout:g}s")) from None

    def _unreachable(self, done: Finished) -> UnavailableError:
        message = f"can't use the remote {self.shown}: {done.complaint}"
        return UnavailableError("remote_unavailable", message, "Check the URL, the network and the credentials.")


def _own_configs(clone: Path) -> tuple[Path, ...]:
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


@contextmanager
def _scratch() -> Iterator[Path]:
    """An empty repository for one operation, so that threads share nothing and no objects pile up."""
    with TemporaryDirectory(prefix="workboard-refs-", ignore_cleanup_errors=True) as name:
        git_dir = Path(name, ".git")  # not bare, which safe.bareRepository may forbid
        for folder in ("objects", "refs"):
            (git_dir / folder).mkdir(parents=True)
        (git_dir / "HEAD").write_text("ref: refs/heads/none\n")
        yield Path(name)
