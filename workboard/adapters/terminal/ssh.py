"""Running `workboard` on another machine."""

import shlex
import sysconfig
from collections.abc import Sequence

from workboard.core.errors import UnavailableError
from workboard.core.process import Finished, run
from workboard.core.roster.model import Host

_SSH_FAILED = 255
_NOT_FOUND = 127
# Nobody is there to type a password, and a connection that half-dies must not hang the other seats' report.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3")


def run_workboard(host: Host, words: Sequence[str], *, stdin: str = "", timeout: float) -> Finished:
    """Run `workboard WORDS…` there. Anything secret belongs in `stdin`, which no process list shows."""
    # A command over SSH gets a bare PATH, so also look where installers put programs and where this one lives.
    path = f'"$PATH:$HOME/.local/bin":{shlex.quote(sysconfig.get_path("scripts"))}'
    script = f"export PATH={path}; {host.command} {shlex.join(words)}"
    options = [word for option in _OPTIONS for word in ("-o", option)]
    command = shlex.join(["sh", "-c", script])  # the login shell there may be fish or csh
    done = run(["ssh", "-T", *options, "--", host.ssh, command], stdin=stdin, timeout=timeout)
    if done.code == _SSH_FAILED:
        hint = f"`ssh {host.ssh} true` must work without a question."
        raise UnavailableError("host", f"can't reach host {host.name}: {done.complaint}", hint)
    if done.code == _NOT_FOUND:
        hint = f"Install workboard there, or set `command` under [hosts.{host.name}] in the roster."
        raise UnavailableError("host", f"host {host.name} can't run workboard: {done.complaint}", hint)
    return done
