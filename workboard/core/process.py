"""The one way that workboard runs another program to its end."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.secrets import masked


class Finished(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def complaint(self) -> str:
        """The end of what the program said, on one line, for an error message."""
        lines = [line.strip() for line in (self.stderr.strip() or self.stdout).splitlines() if line.strip()]
        return masked(" ".join(lines[-6:]))[-600:] or f"exit code {self.code}"


def run(
    argv: Sequence[str | Path],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> Finished:
    """Run a program without a shell. `env` replaces the environment. A failing exit code is the caller's to judge."""
    words = [str(word) for word in argv]
    if any("\0" in word for word in words):
        raise InvalidError("bad_text", f"an argument for {words[0]} contains a NUL byte")
    try:
        done = subprocess.run(
            words, input=stdin.encode(errors="surrogateescape"), capture_output=True, timeout=timeout, cwd=cwd, env=env
        )
    except subprocess.TimeoutExpired:
        command = masked(shlex.join(words))[:200]
        raise UnavailableError("timeout", f"`{command}` did not finish in {timeout:g}s") from None
    except OSError as error:
        raise UnavailableError("cannot_run", f"can't run {words[0]}: {error.strerror}: {error.filename}") from None
    # Paths need not be UTF-8, and must come back as they were when handed to the next program.
    return Finished(done.returncode, done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace"))


def shell(
    command: str, *, timeout: float, cwd: Path | None = None, variables: Mapping[str, str] = {}, stdin: str = ""
) -> Finished:
    """Run a user's own command. Anyone else's text goes in `variables` or `stdin`, and never into the shell's text."""
    return run(["/bin/sh", "-c", command], timeout=timeout, cwd=cwd, env={**os.environ, **variables}, stdin=stdin)
