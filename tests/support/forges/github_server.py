"""The HTTP side of the GitHub stand-in: routes, tokens, pages, ETags, quota, and failures on request."""

import hashlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

API = "/api/v3"
HOURLY_QUOTA = 5000


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None
    status: int | None = None


@dataclass
class Reply:
    status: int | None  # None hangs up without an answer
    body: object = None
    headers: dict = field(default_factory=dict)


def error(status, message, **headers):
    return Reply(status, {"message": message}, {name.replace("_", "-"): str(value) for name, value in headers.items()})


def route(method, template):
    """Mark a repository's method as the handler of an operation, named as the OpenAPI description names it."""

    def mark(handler):
        handler.route = (method, template, re.compile(re.sub(r"\{\w+\}", "([^/]+)", template)))
        return handler

    return mark


def page_of(request, items, key=None, *, cursor=False, **rest):
    """With `cursor`, as for issues, the link to the next page has one, and beside it a page's number is ignored."""
    size, number = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    start = int(request.query.pop("after", (number - 1) * size))
    shown = items[start : start + size]
    headers = {}
    if start + size < len(items):
        query = urlencode({**request.query, "page": number + 1} | ({"after": start + size} if cursor else {}))
        headers["link"] = f'<http://{request.headers["host"]}{API}{request.path}?{query}>; rel="next"'
    return Reply(200, {key: shown, "total_count": len(items), **rest} if key else shown, headers)


class GitHubServer:
    """`intercept`, if set, sees each request first and may return a Reply in GitHub's place."""

    def __init__(self, accounts, description=None, tls=None):
        self.accounts = accounts
        self.repos = {}
        self.old_names = {}
        self.denied = {}  # a part of a path that the token may not read, and the permission that it lacks
        self.downloads = {}
        self.requests = []
        self.remaining = HOURLY_QUOTA
        self.reset = int(time.time()) + 3600
        self.intercept = None
        self._description = description
        self._faults = []
        self._lock = threading.RLock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.answer = self._answer
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.storage_url = self.url  # where logs are downloaded from, which on GitHub is another host

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        if self._faults:
            raise self._faults[0]

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            try:
                reply = (self.intercept and self.intercept(request)) or self.serve(request)
            except Exception as fault:
                self._faults.append(fault)
                reply = error(500, f"the stand-in failed: {fault}")
            request.status = reply.status
            return reply

    def serve(self, request):
        if request.path in self.downloads:
            return Reply(200, self.downloads[request.path])
        login = self.accounts.get(request.headers.get("authorization", "").rpartition(" ")[2])
        if login is None:
            return error(401, "Bad credentials")
        reply = self._routed(request, login) if self.remaining else error(403, "API rate limit exceeded")
        if request.method == "GET" and reply.status == 200:
            # Like GitHub's, an ETag covers one page's body and says nothing of the pages after it.
            etag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
            reply = Reply(304) if request.headers.get("if-none-match") == etag else reply
            reply.headers["etag"] = etag
        if reply.status != 304 and self.remaining:
            self.remaining -= 1
        reply.headers |= {"x-ratelimit-remaining": str(self.remaining), "x-ratelimit-reset": str(self.reset)}
        return reply

    def _routed(self, request, login):
        is_app = login.endswith("[bot]")
        lacking = next((needs for part, needs in self.denied.items() if part in request.path), None)
        if lacking or (is_app and request.path == "/user"):
            message = f"Resource not accessible by {'integration' if is_app else 'personal access token'}"
            return error(403, message, x_accepted_github_permissions=lacking or "")
        if request.path == "/user":
            return self._described(request, "/user", Reply(200, {"login": login, "user_view_type": "private"}))
        if request.path == "/api/graphql":
            return Reply(200, self._graphql(request.body["query"], request.body["variables"], login))
        named = re.fullmatch("/repos/([^/]+/[^/]+)(.*)", request.path)
        if named and named[1] in self.old_names:
            location = f"{API}/repos/{self.old_names[named[1]]}{named[2]}?{urlencode(request.query)}"
            return error(301 if request.method == "GET" else 307, "Moved Permanently", location=location)
        repo = named and self.repos.get(named[1])
        for handler in vars(type(repo)).values():
            method, template, pattern = getattr(handler, "route", (None, None, None))
            if method == request.method and (found := pattern.fullmatch(named[2])):
                reply = handler(repo, request, login, *found.groups())
                return self._described(request, "/repos/{owner}/{repo}" + template, reply)
        return error(404, "Not Found")

    def _graphql(self, query, variables, login):
        if "viewer" in query:
            return {"data": {"viewer": {"login": login}}}
        if "owner" in variables:
            slug, number = f"{variables['owner']}/{variables['name']}", variables["number"]
        else:
            slug, _, number = (variables.get("pullRequestId") or variables["id"]).partition("#")
        return self.repos[self.old_names.get(slug, slug)].graphql(query, int(number), variables)

    def _described(self, request, template, reply):
        if self._description and reply.status not in (301, 302):
            self._description.check_request(request.method, template, request.query, request.body)
            reply.body = self._description.checked_reply(request.method, template, reply.status, reply.body)
        return reply


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        query, body = dict(parse_qsl(url.query)), json.loads(sent) if sent else None
        reply = self.server.answer(Request(self.command, url.path.removeprefix(API), query, headers, body))
        if reply.status is None:
            return
        content = reply.body or b"" if isinstance(reply.body, bytes | None) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {**reply.headers, "content-length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _handle  # noqa: N815

    def log_message(self, *_):
        pass
