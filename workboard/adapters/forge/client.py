"""HTTP to one forge: paging, ETags, time-outs, the shared back-off, and a token that goes nowhere else."""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import httpx

from workboard.adapters.forge.cache import CachedReply, ForgeCache
from workboard.core.errors import InvalidError, UnavailableError, UnconfirmedError
from workboard.core.forge import ForgeDeniedError, RateLimitedError
from workboard.core.json_objects import parse_json
from workboard.core.text import masked, one_line

TIMEOUT = httpx.Timeout(30, connect=10)
LONGEST_REPLY_SECONDS = 120
MAX_REPLY_BYTES = 32 << 20
MAX_PAGES = 200
MAX_REDIRECTS = 5


class Paging(NamedTuple):
    parameter: str
    size: int


class DeclinedError(Exception):
    """The forge understood a write and said no, with one of the statuses that the caller expects."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


class Client:
    def __init__(
        self,
        api: str,
        shared: ForgeCache,
        *,
        token: str | None,
        token_hint: str,
        headers: Mapping[str, str],
        paging: Paging,
    ) -> None:
        self.shared = shared
        try:
            self._api = httpx.URL(api)
            self._host = self._api.netloc.decode()
        except (httpx.InvalidURL, ValueError) as error:
            message = f"{api!r} can't be a forge's address: {error}"
            raise InvalidError("no_forge", message, "Check forge_url in the roster.") from None
        self._token = token
        self._token_hint = token_hint
        self._headers = {"user-agent": "workboard", **headers} | ({"authorization": f"token {token}"} if token else {})
        self._paging = paging

    def get(self, path: str, **query: str | int) -> Any:
        return self._read(self._url(path, query)).body

    def each(self, path: str, key: str | None = None, **query: str | int) -> Iterator[Any]:
        """Every item of a paged list, which is the reply itself or stands under `key`."""
        url = self._url(path, {**query, self._paging.parameter: self._paging.size})
        for number in range(1, MAX_PAGES + 1):
            page = self._read(url)
            items = page.body[key] if key else page.body
            if not isinstance(items, list):
                raise TypeError(f"{path} is not a list")
            yield from items
            if page.next_url:
                # A server behind a proxy links to itself under another name; the query is all that is needed of it.
                linked = _joined(url, page.next_url)
                url = linked if self._is_ours(linked) else url.copy_with(query=linked.query)
            elif len(items) == self._paging.size:
                # A full last page keeps its ETag when a page appears after it, so its stored links prove nothing.
                url = url.copy_set_param("page", number + 1)
            else:
                return
        raise UnavailableError("forge_too_long", f"{self._host} has more than {MAX_PAGES} pages at {path}")

    def send(self, method: str, path: str, body: Mapping[str, object], *, declines: Collection[int] = ()) -> Any:
        """A write. It is never repeated: when its answer is lost, the caller reads what happened."""
        reply = self._request(method, self._url(path, {}), {}, body)
        if reply.status_code in declines:
            raise DeclinedError(reply.status_code, self._reason(reply))
        self._require_success(reply)
        return self._json(reply) if reply.content else None

    def _read(self, url: httpx.URL) -> CachedReply:
        stored = self.shared.reply(str(url))
        reply = self._request("GET", url, {"if-none-match": stored.etag} if stored and stored.etag else {})
        if stored and reply.status_code == httpx.codes.NOT_MODIFIED:
            self.shared.confirm_reply(str(url))
            return stored
        self._require_success(reply)
        fresh = CachedReply(self._json(reply), reply.links.get("next", {}).get("url"), reply.headers.get("etag"))
        if fresh.etag:
            self.shared.keep_reply(str(url), fresh)
        return fresh

    def _request(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: object = None) -> httpx.Response:
        if until := self.shared.quiet_until():
            raise RateLimitedError(self._host, until)
        for _ in range(MAX_REDIRECTS):
            try:
                with self._http.stream(method, url, headers=headers, json=body) as stream:
                    reply = _whole(stream)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                cause = self._scrubbed(str(error)) or type(error).__name__
                raise self._failure(
                    f"no usable answer from {self._host}: {cause}", doubt=sent and method != "GET"
                ) from None
            if not reply.has_redirect_location:
                break
            url = url.join(reply.headers["location"])
            if not self._is_ours(url):
                raise ForgeDeniedError(
                    "forge_redirect",
                    f"{self._host} redirects to {url.scheme}://{url.netloc.decode()}, where its token is not sent",
                    "If the forge has moved, set forge_url in the roster.",
                )
        self.shared.keep_quota(reply.headers)
        if self._is_rate_limit(reply):
            raise RateLimitedError(self._host, self.shared.back_off(reply.headers))
        self.shared.forgive()
        return reply

    @cached_property
    def _http(self) -> httpx.Client:
        try:
            return httpx.Client(headers=self._headers, timeout=TIMEOUT)
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            message = f"the environment's proxy or certificate settings can't be used: {self._scrubbed(str(error))}"
            raise InvalidError("bad_network_settings", message, "Check the *_PROXY and SSL_CERT_* variables.") from None

    def _url(self, path: str, query: Mapping[str, str | int]) -> httpx.URL:
        return httpx.URL(f"{self._api}{path}", params=query or None)

    def _is_ours(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._api.scheme, self._api.netloc)

    def _is_rate_limit(self, reply: httpx.Response) -> bool:
        if reply.status_code != httpx.codes.FORBIDDEN:
            return reply.status_code == httpx.codes.TOO_MANY_REQUESTS
        # A secondary limit may have no header at all: only its words tell it from a lack of permission.
        return (
            "retry-after" in reply.headers
            or reply.headers.get("x-ratelimit-remaining") == "0"
            or bool(re.search("rate limit|abuse", self._reason(reply), re.IGNORECASE))
        )

    def _require_success(self, reply: httpx.Response) -> None:
        if reply.is_success:
            return
        request = reply.request
        message = f"{self._host} answered {reply.status_code} to {request.method} {request.url.path}"
        message += f": {self._reason(reply)}"
        if reply.status_code in (401, 403):
            raise ForgeDeniedError("forge_denied", message, self._token_hint)
        if reply.status_code == httpx.codes.LOCKED:
            raise ForgeDeniedError("forge_denied", message, "An archived repository can only be read.")
        if reply.status_code in (404, 410):
            hint = f"It doesn't exist, or the token can't see it. {self._token_hint}"
            raise ForgeDeniedError("forge_not_found", message, hint)
        raise self._failure(message, doubt=reply.is_server_error and request.method != "GET")

    def _failure(self, message: str, *, doubt: bool) -> UnavailableError | UnconfirmedError:
        if doubt:
            return UnconfirmedError("forge_unconfirmed", message, "It may have taken effect; run the command again.")
        return UnavailableError("forge_unavailable", message, "Try again later.")

    def _json(self, reply: httpx.Response) -> Any:
        try:
            return parse_json(reply.content)
        except ValueError as error:
            message = f"{self._host}'s answer to {reply.request.url.path} can't be read: {error}"
            raise UnavailableError("forge_garbled", message, "Check forge and forge_url in the roster.") from None

    def _reason(self, reply: httpx.Response) -> str:
        try:
            body = parse_json(reply.content)
            details = [error["message"] for error in body.get("errors") or () if "message" in error]
            return self._scrubbed("; ".join([body["message"], *details])) or reply.reason_phrase
        except (ValueError, LookupError, TypeError, AttributeError):
            return reply.reason_phrase

    def _scrubbed(self, text: str) -> str:
        """Some servers quote the token that they reject."""
        return one_line(masked(text, [self._token or ""]))[:300]


def _whole(stream: httpx.Response) -> httpx.Response:
    """Read a reply to its end. The time-out is for each silence alone, so it would never end one that trickles."""
    deadline, content = time.monotonic() + LONGEST_REPLY_SECONDS, bytearray()
    for chunk in stream.iter_bytes():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise httpx.ReadError(f"the reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout(f"the reply did not end in {LONGEST_REPLY_SECONDS}s")
    headers = [(name, value) for name, value in stream.headers.raw if name.lower() != b"content-encoding"]  # decoded
    return httpx.Response(stream.status_code, headers=headers, content=bytes(content), request=stream.request)


def _joined(url: httpx.URL, link: str) -> httpx.URL:
    try:
        return url.join(link)
    except httpx.InvalidURL as error:
        raise ValueError(f"the link to the next page is no URL: {error}") from None
