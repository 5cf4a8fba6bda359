"""Renew one claim, on a thread of its own, so that a renewal that hangs delays nothing else."""

import threading

from workboard.adapters.host.clock import uptime
from workboard.core.claims import Timing
from workboard.core.errors import LeaseLostError, WorkboardError
from workboard.workflows.runner.work import Claim

_LOOK_EVERY = 1.0
_PATIENCE = 120.0


class Keepalive:
    """`deadline` is the moment, by `clock.uptime`, by which work under the claim must have stopped.

    It counts from before a request was sent: the provider's term began no earlier, however late the answer came.
    """

    deadline: float
    _due: float
    _next_try: float

    def __init__(self, claim: Claim, timing: Timing, asked_at: float) -> None:
        self.claim = claim
        self.loss: LeaseLostError | None = None
        self.trouble: str | None = None
        self.given_back = False
        self._timing = timing
        self._turn = threading.Lock()
        self._closed = threading.Event()
        self._granted(asked_at)
        threading.Thread(target=self._keep, daemon=True).start()

    def confirm(self) -> bool:
        """Whether work may start: a claim that is due for renewal is renewed first."""
        if uptime() >= self._due and self._turn.acquire(timeout=max(0, self.deadline - uptime())):
            try:
                self._step(insist=True)
            finally:
                self._turn.release()
        return self.loss is None and not self.given_back and uptime() < self._due

    def stop(self) -> bool:
        """Stop renewing. False if a renewal hangs, so that the claim can't be touched."""
        self._closed.set()
        idle = self._turn.acquire(timeout=min(max(_LOOK_EVERY, self.deadline - uptime()), _PATIENCE))
        if idle:
            self._turn.release()
        return idle

    def _keep(self) -> None:
        # Short waits, since a long one would not count the time that the machine was suspended.
        while not self._closed.wait(min(_LOOK_EVERY, self._timing.retry_every.total_seconds())):
            with self._turn:
                self._step(insist=False)

    def _step(self, *, insist: bool) -> None:
        if self._closed.is_set() or self.loss or self.given_back:
            return
        asked_at = uptime()
        try:
            if (seconds := self.claim.linger()) is not None:
                self.given_back = True
                self.deadline = min(self.deadline, asked_at + seconds)
            elif asked_at >= self._due and (insist or asked_at >= self._next_try):
                self._next_try = asked_at + self._timing.retry_every.total_seconds()
                self.claim.renew()
                self._granted(asked_at)
        except LeaseLostError as loss:
            self.loss = loss
        except (WorkboardError, OSError) as error:
            self.trouble = str(error)

    def _granted(self, asked_at: float) -> None:
        self.trouble = None
        self.deadline = asked_at + self._timing.kill_after.total_seconds()
        self._due = self._next_try = asked_at + self._timing.renew_every.total_seconds()
