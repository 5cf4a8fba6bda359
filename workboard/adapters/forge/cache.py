"""What all the processes of a machine know about one forge and token: its replies, its quota, and any pause.

The files are a cache. One that is missing, torn or can't be written costs a request and nothing else.
"""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from workboard.core.decoding import decode_file
from workboard.core.files import locked, write_whole

FIRST_PAUSE = 60
LONGEST_PAUSE = 3600
KEEP_REPLIES = 7 * 86400


class CachedReply(msgspec.Struct):
    text: str
    next_url: str | None
    etag: str | None


class ForgeCache:
    def __init__(self, root: Path, api: str, token: str | None) -> None:
        # Quota and visibility both go by token, so two tokens share nothing.
        self._folder = root / _digest(f"{api} {token}")

    def reply(self, url: str) -> CachedReply | None:
        return decode_file(self._reply_path(url), CachedReply)

    def keep_reply(self, url: str, reply: CachedReply) -> None:
        self._write(self._reply_path(url), reply)
        with suppress(OSError):
            self._prune_daily()

    def confirm_reply(self, url: str) -> None:
        """Keep a reply that is still in use from being pruned."""
        with suppress(OSError):
            self._reply_path(url).touch()

    def requests_left(self) -> int | None:
        seen = self._numbers("quota")
        return int(seen["remaining"]) if "remaining" in seen and seen.get("reset", 0) > time.time() else None

    def keep_quota(self, headers: Mapping[str, str]) -> None:
        if headers.get("x-ratelimit-resource", "core") != "core":  # GraphQL has a quota of its own
            return
        seen = {name: _number(headers.get(f"x-ratelimit-{name}")) for name in ("remaining", "reset")}
        if None not in seen.values() and seen != self._numbers("quota"):
            self._write(self._folder / "quota", seen)

    def paused_until(self) -> datetime | None:
        until = self._numbers("pause").get("until", 0)
        return datetime.fromtimestamp(until, UTC) if until > time.time() else None

    def back_off(self, headers: Mapping[str, str]) -> datetime:
        """Start the pause that a refusal asks for: `retry-after`, else until the reset, else a minute and doubling."""
        now = time.time()
        asked: float | None = _number(headers.get("retry-after"))
        if asked is None and headers.get("x-ratelimit-remaining") == "0":
            reset = _number(headers.get("x-ratelimit-reset"))
            asked = reset - now if reset and reset > now else None
        until = now + min(FIRST_PAUSE if asked is None else asked, LONGEST_PAUSE)
        with suppress(OSError), locked(self._folder / "pause.lock", wait=10):
            last = self._numbers("pause")
            strikes = last.get("strikes", 0)
            # Requests that were in flight together are all refused, and are one strike.
            if last.get("until", 0) <= now:
                strikes += 1
                if asked is None:
                    until = now + min(FIRST_PAUSE * 2 ** min(strikes - 1, 10), LONGEST_PAUSE)
            until = max(until, last.get("until", 0))
            self._write(self._folder / "pause", {"until": until, "strikes": strikes})
        return datetime.fromtimestamp(until, UTC)

    def reset_back_off(self) -> None:
        """Make the next pause start small again, after a request was answered."""
        if self._numbers("pause"):
            with suppress(OSError), locked(self._folder / "pause.lock", wait=10):
                if not self.paused_until():
                    (self._folder / "pause").unlink()

    def _reply_path(self, url: str) -> Path:
        return self._folder / "replies" / _digest(url)

    def _numbers(self, name: str) -> dict[str, float]:
        return decode_file(self._folder / name, dict[str, float]) or {}

    def _write(self, path: Path, value: object) -> None:
        with suppress(OSError):
            write_whole(path, msgspec.json.encode(value).decode())

    def _prune_daily(self) -> None:
        marker = self._folder / "pruned"
        if marker.exists() and time.time() - marker.stat().st_mtime < 86400:
            return
        marker.touch()
        # Every token's replies, since a token that was rotated away never comes back to clear its own.
        for path in self._folder.parent.glob("*/replies/*"):
            if time.time() - path.stat().st_mtime > KEEP_REPLIES:
                path.unlink()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) <= 10 else None
