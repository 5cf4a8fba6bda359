"""Serve the script in a folder on loopback, print the port, and end when standard input closes."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_api import dialects
from tests.support.model_api.script import Request, Script, Step


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not (dialect := dialects.for_path(self.path)):
            self.send_error(404)
            return
        script, body = self.server.script, json.loads(raw)
        said, quota = dialect.said(body), script.quota
        script.log(Request(self.path, body, said))
        if quota.spent:
            self.answer(429, dialect.refusal(), dialect.headers(quota))
        else:
            step = script.next_step(said) if said else Step(text=dialects.SIDE_ANSWER)
            self.answer(200, dialect.reply(self.path, body, step), dialect.headers(quota))

    def answer(self, status, content, headers):
        streamed = isinstance(content, str)
        data = (content if streamed else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        for name, value in (headers | {"content-length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """The script keeps the log."""


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script = Script(sys.argv[1])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
