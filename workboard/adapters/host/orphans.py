"""Linux's two guarantees about parents and children. On other systems these do nothing."""

import ctypes
import signal
import sys

import psutil

from workboard.adapters.host.tree import Tree

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


class OwnTree(Tree):
    """A tree that also holds every descendant of this process.

    After `adopt_orphans`, that includes one that both detached and cleared its environment, unseen.
    """

    def processes(self) -> list[psutil.Process]:
        for descendant in psutil.Process().children(recursive=True):
            self.adopt(descendant.pid)
        return super().processes()


def adopt_orphans() -> bool:
    """Become the parent of every descendant whose own parent exits."""
    return _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _prctl(option: int, value: int) -> bool:
    return sys.platform == "linux" and bool(ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0) == 0)
