"""`workboard hook VENDOR` without the command-line framework, which alone would cost more than the whole call may."""

import sys

from workboard.core.settings import Settings
from workboard.vendors.hooks import MAX_PAYLOAD, HookReply
from workboard.workflows.seats.hook import handle


def main(vendor: str) -> int:
    reply = answer(vendor)
    for stream, text in ((sys.stdout, reply.stdout), (sys.stderr, reply.stderr)):
        if text:
            stream.buffer.write(text.encode(errors="replace") + b"\n")
            stream.flush()
    return reply.exit_code


def answer(vendor: str) -> HookReply:
    try:
        if sys.stdin.isatty():
            return HookReply(stderr="The agent runs this, with an event on standard input. See: workboard setup --help")
        return handle(Settings.from_env(), vendor, sys.stdin.buffer.read(MAX_PAYLOAD))
    except Exception as error:  # any exit code but 0 would block the agent or nag its user
        return HookReply(stderr=f"workboard hook: skipped after {error!r}")
