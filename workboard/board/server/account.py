"""Who the server runs as: the caller, unless that is root, whom Postgres refuses."""

import os
import pwd
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from workboard.core import process
from workboard.core.errors import InvalidError

_UNPRIVILEGED_USERS = ("postgres", "nobody", "daemon")
_NSS_WRAPPER = "libnss_wrapper.so"
_OTHER_WAYS = "Run workboard as an ordinary user, or use `workboard init --url`."


class UserArguments(TypedDict, total=False):
    """The arguments that make `subprocess` change user."""

    user: int
    group: int
    extra_groups: list[int]


class ServerUser(NamedTuple):
    uid: int
    gid: int

    @property
    def is_caller(self) -> bool:
        return self.uid == os.geteuid()

    @property
    def switch(self) -> UserArguments:
        return UserArguments() if self.is_caller else UserArguments(user=self.uid, group=self.gid, extra_groups=[])


def for_new_server() -> ServerUser:
    if os.geteuid() != 0:
        return ServerUser(os.geteuid(), os.getegid())
    if not Path("/proc/self/fd").is_dir():
        raise InvalidError(
            "no_account", "Postgres won't run as root, and without /proc no stand-in can reach its data", _OTHER_WAYS
        )
    for name in _UNPRIVILEGED_USERS:
        try:
            entry = pwd.getpwnam(name)
        except KeyError:
            continue
        if entry.pw_uid != 0:
            return ServerUser(entry.pw_uid, entry.pw_gid)
    raise InvalidError(
        "no_account",
        f"Postgres won't run as root, and this machine has none of the users {', '.join(_UNPRIVILEGED_USERS)}",
        f"Add one: `useradd --system postgres`. {_OTHER_WAYS}",
    )


def owner_of(path: Path) -> ServerUser:
    status = path.stat()
    return ServerUser(status.st_uid, status.st_gid)


def nss_wrapper_env(account: ServerUser, folder: Path) -> dict[str, str]:
    """What initdb needs in its environment under a uid that has no name, as is common in containers."""
    with suppress(KeyError):
        pwd.getpwuid(account.uid)
        return {}
    passwd, group = folder / "passwd", folder / "group"
    passwd.write_text(f"workboard:x:{account.uid}:{account.gid}::/:/bin/false\n")
    group.write_text(f"workboard:x:{account.gid}:\n")
    env = {"LD_PRELOAD": _NSS_WRAPPER, "NSS_WRAPPER_PASSWD": str(passwd), "NSS_WRAPPER_GROUP": str(group)}
    if not process.run(["id", "-un", str(account.uid)], env=env, timeout=30).ok:
        raise InvalidError(
            "no_account",
            f"user id {account.uid} has no entry in /etc/passwd, and Postgres's initdb insists on one",
            "Add an entry, or install nss_wrapper (Debian: libnss-wrapper), or use `workboard init --url`.",
        )
    return env
