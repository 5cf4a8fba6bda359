"""HTTP to one forge: paging, ETags, time-outs, the shared back-off, and a token that goes nowhere else."""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import httpx

from workboard.adapters.forge import replies
from workboard.adapters.forge.cache import CachedReply, ForgeCache
from workboard.core.decoding import DecodeError, convert, decode
from workboard.core.errors import InvalidError, UnavailableError, UnconfirmedError
from workboard.core.forge import ForgeDeniedError, RateLimitedError
from workboard.core.text import MASK, masked, one_line

T = TypeVar("T")

TIMEOUT = httpx.Timeout(30, connect=10)
LONGEST_REPLY_SECONDS = 120
MAX_REPLY_BYTES = 32 << 20
MAX_PAGES = 200
MAX_REDIRECTS = 5

_TAIL_BYTES = 256 << 10
_GITHUB_TOKEN = r"\b(?:gh[pousr]|github_pat)_\w{20,}"
# JSON's escapes for what Postgres can't store: NUL, and half a surrogate pair. The rest only keeps the search in step.
_UNSTORABLE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\u0000|\\ud[89a-f]..)", re.IGNORECASE)


class Paging(NamedTuple):
    parameter: str
    size: int


class DeclinedError(Exception):
    """The forge understood a request and said no, in a way that the caller expects."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


class Client:
    def __init__(
        self,
        api: str,
        cache: ForgeCache,
        *,
        token: str | None,
        token_hint: str,
        headers: Mapping[str, str],
        paging: Paging,
    ) -> None:
        self.cache = cache
        try:
            self._api = httpx.URL(api)
            self._host = self._api.netloc.decode()
        except (httpx.InvalidURL, ValueError) as error:
            message = f"{api!r} can't be a forge's address: {error}"
            raise InvalidError("no_forge", message, "Check forge_url in the roster.") from None
        self._token = token
        self._token_hint = token_hint
        self._headers = {"user-agent": "workboard", **headers}
        self._paging = paging
        self.was_redirected = False

    def get(self, path: str, into: type[T], **query: str | int) -> T:
        with _decoding(path):
            return decode(self._read(self._url(path, query)).text, into)

    def page(self, path: str, item: type[T], key: str | None = None, /, **query: str | int) -> list[T]:
        """The first page of a list, which is the reply itself or stands under `key`."""
        url = self._url(path, {**query, "page": 1, self._paging.parameter: self._paging.size})
        return _items(path, self._read(url), item, key)

    def each(self, path: str, item: type[T], key: str | None = None, /, **query: str | int) -> Iterator[T]:
        """Every item of a paged list."""
        url = self._url(path, {**query, self._paging.parameter: self._paging.size})
        numbered = {*url.params, "page"}
        for number in range(1, MAX_PAGES + 1):
            page = self._read(url)
            items = _items(path, page, item, key)
            # A full last page keeps its ETag when a page appears after it, so its stored links prove nothing.
            may_go_on = not page.next_url and len(items) == self._paging.size
            if may_go_on and not set(url.params) <= numbered:  # reached by a cursor, beside which a number is ignored
                page, may_go_on = self._read(url, afresh=True), False
                items = _items(path, page, item, key)
            yield from items
            if page.next_url:
                # A server behind a proxy links to itself under another name; the query is all that is needed of it.
                linked = self._joined(url, page.next_url)
                url = linked if self._is_ours(linked) else url.copy_with(query=linked.query)
            elif may_go_on:
                url = url.copy_set_param("page", number + 1)
            else:
                return
        raise UnavailableError("forge_too_long", f"{self._host} has more than {MAX_PAGES} pages at {path}")

    def send(self, method: str, path: str, body: object, into: type[T], *, declines: Collection[int] = ()) -> T:
        """Make a write. It is never repeated: when its answer is lost, the caller reads what happened."""
        reply = self._request(method, self._url(path, {}), body=body, writes=True)
        if reply.status_code in declines:
            raise DeclinedError(reply.status_code, self._reason(reply))
        self._require_success(reply, writes=True)
        with _decoding(path):
            return decode(_json_text(reply) or "null", into)

    def graphql(self, document: str, into: type[T], *fields: str, **variables: object) -> T:
        """Run a query or mutation, and return what stands under `fields` in its data. Errors raise DeclinedError."""
        url = httpx.URL(f"{str(self._api).removesuffix('/v3')}/graphql")
        writes = document.startswith("mutation")
        reply = self._request("POST", url, body={"query": document, "variables": variables}, writes=writes)
        self._require_success(reply, writes=writes)
        with _decoding(url.path):
            answer = decode(_json_text(reply), replies.GraphQL)
            if any(error.type == "RATE_LIMITED" for error in answer.errors):
                raise RateLimitedError(self._host, self.cache.back_off(reply.headers))
            if answer.errors:
                raise DeclinedError(reply.status_code, self._quoted("; ".join(each.message for each in answer.errors)))
            data = answer.data
            for field in fields:
                data = convert(data, dict[str, Any]).get(field)
            return convert(data, into)

    def tail(self, path: str) -> str:
        """The end of a long text, such as a log. It may be kept on another host, which is not sent the token."""
        reply = self._request("GET", self._url(path, {}), download=True)
        self._require_success(reply)
        text = reply.content.decode("utf-8-sig", errors="replace")
        return text if len(reply.content) < _TAIL_BYTES else text.partition("\n")[2]  # the cut may be inside a token

    def masked(self, text: str) -> str:
        """The text without this token, or any that looks like GitHub's."""
        return re.sub(_GITHUB_TOKEN, MASK, masked(text, [self._token or ""]))

    def _read(self, url: httpx.URL, *, afresh: bool = False) -> CachedReply:
        stored = None if afresh else self.cache.reply(str(url))
        reply = self._request("GET", url, {"if-none-match": stored.etag} if stored and stored.etag else {})
        if stored and reply.status_code == httpx.codes.NOT_MODIFIED:
            self.cache.confirm_reply(str(url))
            return stored
        self._require_success(reply)
        fresh = CachedReply(_json_text(reply), reply.links.get("next", {}).get("url"), reply.headers.get("etag"))
        if fresh.etag:
            self.cache.keep_reply(str(url), fresh)
        return fresh

    def _request(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str] = {},
        *,
        body: object = None,
        writes: bool = False,
        download: bool = False,
    ) -> httpx.Response:
        if until := self.cache.paused_until():
            raise RateLimitedError(self._host, until)
        for _ in range(MAX_REDIRECTS):
            token = {"authorization": f"token {self._token}"} if self._token and self._is_ours(url) else {}
            try:
                with self._http.stream(method, url, headers={**headers, **token}, json=body) as stream:
                    reply = _whole(stream, only_tail=download)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise self._no_answer(error, writes=writes) from None
            if not reply.has_redirect_location:
                break
            url = self._joined(url, reply.headers["location"])
            self.was_redirected |= not download
            if not (self._is_ours(url) or (download and url.scheme in ("https", self._api.scheme))):
                raise ForgeDeniedError(
                    "forge_redirect",
                    f"{self._host} redirects to {url.scheme}://{url.netloc.decode()}, where its token is not sent",
                    "If the forge has moved, set forge_url in the roster.",
                )
        if self._is_ours(url):
            self.cache.keep_quota(reply.headers)
            if self._is_rate_limit(reply):
                raise RateLimitedError(self._host, self.cache.back_off(reply.headers))
            self.cache.reset_back_off()
        return reply

    @cached_property
    def _http(self) -> httpx.Client:
        try:
            trusted = httpx.create_ssl_context()
            if self._api.scheme == "https":
                trusted.load_default_certs()  # a company's own authority is installed in the system's store
            return httpx.Client(headers=self._headers, timeout=TIMEOUT, verify=trusted)
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            message = f"the environment's proxy or certificate settings can't be used: {self._quoted(str(error))}"
            raise InvalidError("bad_network_settings", message, "Check the *_PROXY and SSL_CERT_* variables.") from None

    def _joined(self, url: httpx.URL, link: str) -> httpx.URL:
        try:
            return url.join(link)
        except httpx.InvalidURL as error:
            raise UnavailableError("forge_garbled", f"{self._host} gave a link that is no URL: {error}") from None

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

    def _require_success(self, reply: httpx.Response, *, writes: bool = False) -> None:
        if reply.is_success:
            return
        request = reply.request
        message = f"{self._host} answered {reply.status_code} to {request.method} {request.url.path}"
        message += f": {self._reason(reply)}"
        if reply.status_code in (401, 403):
            needs = self._quoted(reply.headers.get("x-accepted-github-permissions", ""))
            raise ForgeDeniedError("forge_denied", message, f"It needs {needs}. " * bool(needs) + self._token_hint)
        if reply.status_code == httpx.codes.LOCKED:
            raise ForgeDeniedError("forge_denied", message, "An archived repository can only be read.")
        if reply.status_code in (404, 410):
            hint = f"It doesn't exist, or the token can't see it. {self._token_hint}"
            raise ForgeDeniedError("forge_not_found", message, hint)
        raise _failure(message, doubt=writes and reply.is_server_error)

    def _no_answer(self, error: Exception, *, writes: bool) -> UnavailableError | UnconfirmedError:
        message = f"no usable answer from {self._host}: {self._quoted(str(error)) or type(error).__name__}"
        if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return _failure(message, doubt=writes)
        if "CERTIFICATE_VERIFY_FAILED" in message:
            hint = "If a company's own authority signed it, set SSL_CERT_FILE to that authority's certificate."
            return ForgeDeniedError("forge_certificate", message, hint)
        hint = f"If {self._host} is an SSH alias and not the forge's web address, set forge_url in the roster."
        return UnavailableError("forge_unavailable", message, f"{hint} If not, try again later.")

    def _reason(self, reply: httpx.Response) -> str:
        try:
            body = decode(_json_text(reply), replies.Refusal)
        except DecodeError:
            return reply.reason_phrase
        details = [each if isinstance(each, str) else each.message for each in body.errors or ()]
        return self._quoted("; ".join(filter(None, [body.message, *details]))) or reply.reason_phrase

    def _quoted(self, text: str) -> str:
        """The forge's words, fit for a message. Some servers quote the token that they reject."""
        return one_line(self.masked(text))[:300]


def _failure(message: str, *, doubt: bool) -> UnavailableError | UnconfirmedError:
    if doubt:
        return UnconfirmedError("forge_unconfirmed", message, "It may have taken effect; run the command again.")
    return UnavailableError("forge_unavailable", message, "Try again later.")


@contextmanager
def _decoding(path: str) -> Iterator[None]:
    """Report a reply of the wrong shape as the forge's failure, so that it reads as unknown and never as empty."""
    try:
        yield
    except DecodeError as error:
        message = f"the forge's reply to {path} has an unexpected shape: {str(error)[:200]}"
        raise UnavailableError("forge_garbled", message, "Check forge and forge_url in the roster.") from None


def _items(path: str, page: CachedReply, item: type[T], key: str | None) -> list[T]:
    with _decoding(path):
        listed = decode(page.text, dict[str, Any]).get(key) if key else decode(page.text, object)
        return convert(listed, list[item])  # type: ignore[valid-type]


def _json_text(reply: httpx.Response) -> str:
    """A reply's JSON, with U+FFFD for any character that Postgres or git could not take."""
    text = reply.content.decode("utf-8-sig", errors="replace")
    return _UNSTORABLE.sub(lambda found: "\ufffd" if found[1] else found[0], text)


def _whole(stream: httpx.Response, *, only_tail: bool) -> httpx.Response:
    """Read a reply to its end. The time-out is for each silence alone, so it would never end one that trickles."""
    deadline, content = time.monotonic() + LONGEST_REPLY_SECONDS, bytearray()
    for chunk in stream.iter_bytes():
        content += chunk
        if only_tail:
            del content[:-_TAIL_BYTES]
        if len(content) > MAX_REPLY_BYTES:
            raise httpx.ReadError(f"the reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout(f"the reply did not end in {LONGEST_REPLY_SECONDS}s")
    headers = [(name, value) for name, value in stream.headers.raw if name.lower() != b"content-encoding"]  # decoded
    return httpx.Response(stream.status_code, headers=headers, content=bytes(content), request=stream.request)
