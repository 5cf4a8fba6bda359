"""When a crontab's line is next due."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from dateutil.tz import tzlocal

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def next_time(cron: str, timezone: str | None, after: datetime) -> datetime:
    """Find the first time after a moment. As in cron, a time that the clocks skip or repeat comes once."""
    try:
        zone = ZoneInfo(timezone) if timezone else tzlocal()
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"timezone must be a name such as Europe/Berlin, not {timezone!r:.80}") from None
    try:
        times = (time.astimezone(UTC) for time in CronSim(_SHORTHANDS.get(cron, cron), after.astimezone(zone)))
        return next(time for time in times if time > after)  # in a repeated hour, the first may be past
    except (CronSimError, StopIteration) as error:
        why = str(error).lower() or "it never comes"
        raise ValueError(f'cron must be a time as in a crontab, such as "0 6 * * 1": {why}') from None
