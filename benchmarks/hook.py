"""A hook call with nothing due, against a bare Python start."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.harness import Figure, fresh_board, medians, ratio
from workboard.workflows.work.lease_notes import MOST_REMINDERS

ROSTER = '[seats]\noperator = { vendor = "human" }\nclaude-1 = { vendor = "claude" }\n'
CALLS = {
    "a tool call": {"hook_event_name": "PreToolUse", "tool_input": {"command": "git status && make test"}},
    "a release": {"hook_event_name": "PreToolUse", "tool_input": {"command": "work-task release 1 --to ready"}},
    "the end of a turn": {"hook_event_name": "Stop", "background_tasks": []},
    "the status line": {"session_id": "s", "rate_limits": {"five_hour": {"used_percentage": 42, "resets_at": 2e9}}},
}


def run() -> Iterator[Figure]:
    with fresh_board(ROSTER) as board:
        seat = replace(board, env={**board.env, "WORKBOARD_SEAT": "claude-1", "WORKBOARD_INSTANCE": "bench"})
        seat.call("work-task", "add", "Hold a lease", "--kind", "research", "--ready", "--waive-brief", "timing")
        seat.call("work-task", "take", "1")
        hook = partial(seat.call, "workboard", "hook", "claude")
        cases = {name: partial(hook, stdin=json.dumps(call)) for name, call in CALLS.items()}
        for _ in range(MOST_REMINDERS):  # until then a reminder is due, which asks the board
            cases["the end of a turn"]()
        times = medians(cases | {"bare": partial(seat.call, "python", "-c", "pass")})
    for name in CALLS:
        yield ratio(f"hook for {name} / bare Python start", times[name], times["bare"], at_most=3)
