"""Watchers on threads, and ways to know how far they have got."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from tests.support.world import wait_for
from workboard.core.errors import TimedOutError
from workboard.workflows.watch.spec import Spec, parse_events, parse_target
from workboard.workflows.watch.watch import watch

QUICK = timedelta(milliseconds=50)


def spec(*targets, events=None, interval=QUICK, timeout=timedelta(seconds=120), **options):
    targets = tuple(parse_target(str(target)) for target in targets)
    events = parse_events(events, workflow=options.get("workflow"))
    return Spec(targets, events=events, interval=interval, timeout=timeout, **options)


class Watchers:
    def __init__(self, world):
        self.world = world
        self.warnings = []
        self._threads = ThreadPoolExecutor(32)

    def line(self, *targets, seat="c", session=None, **options):
        """Run a watcher to its end, and return the line that it would print."""
        told = []
        watch(session or self.world.session(seat), spec(*targets, **options), told.append, self.warnings.append)
        return told[0].line

    def quiet(self, *targets, **options):
        """Read every target once, which sets its baseline, and say whether there was nothing to tell."""
        try:
            self.line(*targets, timeout=timedelta(0), **options)
        except TimedOutError:
            return True
        return False

    def start(self, *targets, **options):
        """Arm a watcher in the background, and return its future."""
        before = self.tokens()
        future = self._threads.submit(self.line, *targets, **options)
        wait_for(lambda: self.tokens() - before or future.done())
        return future

    def tokens(self):
        return {found["token"] for found in self.world.sql("select token from workboard_private.watches")} - {None}

    def close(self):
        self.world.sql("delete from workboard_private.watches; notify workboard")
        self._threads.shutdown()
