"""Running `workboard` on another machine."""

import shlex
import sysconfig
from collections.abc import Sequence

from workboard.core.errors import UnavailableError
from workboard.core.process import Finished, run

_SSH_FAILED = 255
_NOT_FOUND = 127
# Nobody is there to type a password, and a connection that half-dies must not hang the other seats' report.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3")


def run_workboard(destination: str, words: Sequence[str], *, stdin: str = "", timeout: float) -> Finished:
    """Run `workboard WORDS…` there. Anything secret belongs in `stdin`, which no process list shows."""
    # A command over SSH gets a bare PATH, so also look where installers put programs and where this one lives.
    path = f'"$PATH:$HOME/.local/bin":{shlex.quote(sysconfig.get_path("scripts"))}'
    script = f"PATH={path} exec workboard {shlex.join(words)}"
    options = [word for option in _OPTIONS for word in ("-o", option)]
    # The login shell there may be fish or csh.
    done = run(
        ["ssh", "-T", *options, "--", destination, shlex.join(["sh", "-c", script])], stdin=stdin, timeout=timeout
    )
    if done.code == _SSH_FAILED:
        hint = f"`ssh {destination} true` must work without a question."
        raise UnavailableError("host", f"can't reach {destination}: {done.complaint}", hint)
    if done.code == _NOT_FOUND:
        hint = "Install it there, on the PATH or in ~/.local/bin."
        raise UnavailableError("host", f"{destination} has no workboard command", hint)
    return done
