"""Run a program to its end, within limits of time and output.

A command that must be watched while it runs, or whose detached children must be found, goes through
`adapters/host/supervisor.py` instead.
"""

import os
import select
import selectors
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.text import last_lines, masked

MAX_OUTPUT = 256 * 2**20

_STDERR_KEPT = 2**20
_GRACE = 2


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
        return masked(last_lines(self.stderr.strip() or self.stdout, 6))[-600:] or f"exit code {self.code}"


def run(
    argv: Sequence[str | Path],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    max_output: int = MAX_OUTPUT,
    own_group: bool = False,
    **popen: Any,
) -> Finished:
    """Run a program without a shell. `env` replaces the environment. A failing exit code is the caller's to judge.

    It is ended past `timeout` seconds or `max_output` bytes of standard output. With `own_group` so is all that it
    started, but it has no terminal, where git and ssh may need to ask for a passphrase. `popen` goes to `Popen`.
    """
    words = [str(word) for word in argv]
    if any("\0" in word for word in words):
        raise InvalidError("bad_text", f"an argument for {words[0]} contains a NUL byte")
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    try:
        with ExitStack() as stack:
            child = subprocess.Popen(words, cwd=cwd, env=env, start_new_session=own_group, **pipes, **popen)
            stack.enter_context(child)
            stack.callback(_end, child)
            if own_group:  # which signals to our own group miss
                stack.enter_context(watchdog(f"kill -KILL -{child.pid}"))
            out, err = _exchange(child, stdin.encode(errors="surrogateescape"), timeout, max_output)
    except subprocess.TimeoutExpired:
        raise UnavailableError("timeout", f"{_named(words)} did not finish in {timeout:g}s") from None
    except OverflowError:
        raise UnavailableError("too_much_output", f"{_named(words)} printed over {max_output:,} bytes") from None
    except OSError as error:
        raise UnavailableError("cannot_run", f"can't run {words[0]}: {error.strerror}: {error.filename}") from None
    # Paths need not be UTF-8, and must come back as they were when handed to the next program.
    return Finished(child.returncode, out.decode(errors="surrogateescape"), err.decode(errors="replace"))


def shell(
    command: str,
    *,
    timeout: float,
    cwd: Path | None = None,
    variables: Mapping[str, str] = {},
    stdin: str = "",
    max_output: int = MAX_OUTPUT,
) -> Finished:
    """Run a user's own command. Anyone else's text goes in `variables` or `stdin`, and never into the shell's text."""
    argv, env = ["/bin/sh", "-c", command], {**os.environ, **variables}
    return run(argv, timeout=timeout, cwd=cwd, env=env, stdin=stdin, max_output=max_output, own_group=True)


def until(condition: Callable[[], object], seconds: float, *, pause: float = 0.02) -> bool:
    """Poll a condition, at least once, and say whether it came to hold in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
    return True


@contextmanager
def watchdog(command: str, env: Mapping[str, str] | None = None) -> Iterator[None]:
    """Have a shell run `command` unless the block finishes, even if this process is killed inside it."""
    # The kernel closes the pipe however this process dies. Until then the shell costs next to nothing.
    argv, quiet = ["/bin/sh", "-c", f"read finished || {command}"], subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=env, start_new_session=True
    ) as waiting:
        yield
        waiting.communicate(b"\n")


def _named(words: Sequence[str]) -> str:
    return f"`{masked(shlex.join(words))[:200]}`"


def _end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()  # on which git removes its lock files
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE)
    child.kill()


def _exchange(child: subprocess.Popen[bytes], stdin: bytes, timeout: float, most: int) -> tuple[bytearray, bytearray]:
    """Feed the child and collect its output, as `communicate` does but in bounded memory."""
    assert child.stdin
    assert child.stdout
    assert child.stderr
    deadline = time.monotonic() + timeout
    unsent, out, err = memoryview(stdin), bytearray(), bytearray()
    with selectors.PollSelector() as pipes:
        pipes.register(child.stdin, selectors.EVENT_WRITE)
        pipes.register(child.stdout, selectors.EVENT_READ, out)
        pipes.register(child.stderr, selectors.EVENT_READ, err)
        while pipes.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(child.args, timeout)
            for pipe, _ in pipes.select(min(left, 3600)):  # poll() takes no more than 24 days
                if pipe.fileobj is child.stdin:
                    if not (unsent := _send(pipe.fd, unsent)):
                        pipes.unregister(child.stdin)
                        child.stdin.close()
                elif data := os.read(pipe.fd, 2**16):
                    pipe.data.extend(data)
                else:
                    pipes.unregister(pipe.fileobj)
            del err[:-_STDERR_KEPT]
            if len(out) > most:
                raise OverflowError
    child.wait(deadline - time.monotonic())
    return out, err


def _send(pipe: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(pipe, unsent[: select.PIPE_BUF]) :]
    except BrokenPipeError:  # it wants no more
        return unsent[:0]
