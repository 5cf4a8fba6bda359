"""Claude Code's quota, from what its status line has recorded on this machine and from its headless runs."""

from collections.abc import Collection
from pathlib import Path

from workboard.adapters.usage import fields, headless, statusline
from workboard.core.errors import UnavailableError
from workboard.core.quota import Sample, fingerprint


def read(home: Path, seats: Collection[str]) -> list[Sample]:
    """The latest samples of these seats, oldest first."""
    try:
        samples = [
            Sample(
                fields.moment("at", latest["at"]),
                tuple(fields.window(statusline.WINDOWS[key][1], *limit) for key, limit in latest["limits"].items()),
                fingerprint(latest),
            )
            for seat, latest in statusline.load(home)["latest"].items()
            if seat in seats
        ]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UnavailableError("meter", f"{statusline.state_path(home)} is damaged ({error}); delete it") from None
    samples += headless.samples(home, seats)
    if not samples:
        raise UnavailableError("meter", "Claude Code has reported no rate limits")
    return sorted(samples, key=lambda sample: sample.data_at)
