"""An MCP client that speaks the wire format itself, so that it sees every line that the server writes."""

import itertools
import json


class Wire:
    def __init__(self, process, *, probe=False):
        """With `probe`, it first asks for the newer protocol, and doesn't wait for the answer."""
        self.process = process
        self._ids = itertools.count(1)
        self._replies = {}
        if probe:
            envelope = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
            self.send("server/discover", _meta={f"io.modelcontextprotocol/{k}": v for k, v in envelope.items()})
        client = {"name": "workboard-tests", "version": "0"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.write(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}))

    def write(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        number = next(self._ids)
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}))
        return number

    def reply(self, number):
        while number not in self._replies:
            message = json.loads(self.process.stdout.readline())
            assert message["jsonrpc"] == "2.0"
            self._replies[message.get("id")] = message
        return self._replies.pop(number)

    def request(self, method, **params):
        return self.reply(self.send(method, **params))

    def start(self, tool, /, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments)

    def answer(self, number):
        return self.reply(number)["result"]["structuredContent"]

    def call(self, tool, /, **arguments):
        return self.answer(self.start(tool, **arguments))

    def ok(self, tool, /, **arguments):
        answer = self.call(tool, **arguments)
        assert answer["ok"], answer
        return answer
