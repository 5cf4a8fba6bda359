"""Locks, whole-file writes and the ends of logs, for files that several processes on one machine share."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path

from workboard.core.errors import UnavailableError


class LockBusyError(UnavailableError):
    """Another process kept a lock for longer than the caller would wait."""


@contextmanager
def locked(path: Path, *, wait: float) -> Iterator[TextIOWrapper]:
    """Hold an exclusive flock. It never expires, and the kernel drops it when the holder dies.

    The holder may delete the file. Whoever was waiting on it then locks a new one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + wait
    while True:
        with path.open("a") as file:
            if _acquire(file, path):
                yield file
                return
        if time.monotonic() >= deadline:
            raise LockBusyError("locked", f"another process holds the lock {path}", "Try again.")
        time.sleep(0.02)


def _acquire(file: TextIOWrapper, path: Path) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except (BlockingIOError, FileNotFoundError):
        return False


def read_end(path: Path, most: int) -> str:
    """Read the last `most` bytes of a log."""
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - most))
        return file.read(most).decode(errors="replace")


def write_whole(path: Path, text: str, *, mode: int = 0o600, durable: bool = True) -> None:
    """Replace a file so that a reader, or a crash, finds the old text or the new and never a part.

    One that is of use only to running processes need not be `durable`. It is not flushed, so a crash may empty it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w", encoding="utf-8") as file:
            file.write(text)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
