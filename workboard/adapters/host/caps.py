"""The ways to hold a process tree to a memory limit, best first."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum

from workboard.adapters.host import cgroups
from workboard.adapters.host.tree import Tree, proportional_bytes, resident_bytes
from workboard.core.errors import UnavailableError


class Method(StrEnum):
    SYSTEMD = "systemd"
    CGROUP = "cgroup"
    WATCH = "watch"


class KernelCap:
    def __init__(self, method: Method, cgroup: cgroups.Cgroup) -> None:
        self.method = method
        self.peak_bytes = 0
        self._cgroup = cgroup

    def enter(self) -> None:
        self._cgroup.join()

    def is_passed(self) -> bool:
        self.peak_bytes = max(self.peak_bytes, self._cgroup.peak_bytes())
        return self._cgroup.passed_limit()


class WatchedCap:
    """Adds up the tree's memory each time it is asked, so a job can overshoot in between."""

    method = Method.WATCH

    def __init__(self, tree: Tree, limit: int) -> None:
        self.peak_bytes = 0
        self._tree = tree
        self._limit = limit

    def enter(self) -> None:
        """The job's mark is all that the watch needs."""

    def is_passed(self) -> bool:
        processes = self._tree.processes()
        used = resident_bytes(processes)
        if used > self.peak_bytes and len(processes) > 1:
            used = proportional_bytes(processes)
        self.peak_bytes = max(self.peak_bytes, used)
        return used > self._limit


Cap = KernelCap | WatchedCap


@contextmanager
def capped(tree: Tree, limit: int, only: Method | None = None) -> Iterator[Cap]:
    """The best cap that this machine offers, or the `only` one that will do."""
    name = f"workboard-job-{tree.mark}"
    with ExitStack() as stack:
        cap: Cap = WatchedCap(tree, limit)
        for method in (Method.SYSTEMD, Method.CGROUP):
            if only not in (None, method):
                continue
            try:
                if method is Method.SYSTEMD:
                    cgroups.enter_scope(name)
                cap = KernelCap(method, stack.enter_context(cgroups.limited(name, limit)))
                break
            except UnavailableError as error:
                if only:
                    hint = "Leave out --method to use the best one that works."
                    raise UnavailableError("no_cap", f"can't cap by {only}: {error.message}", hint) from None
        yield cap
