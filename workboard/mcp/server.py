"""The MCP server. It answers tool calls with the JSON that the command line would print."""

import json
from collections.abc import Mapping
from contextlib import closing
from importlib.metadata import version
from typing import Any

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from workboard.core import answers
from workboard.core.settings import Settings
from workboard.mcp.sessions import Sessions, caller_settings
from workboard.mcp.tools import TOOLS

MAX_CALLS = 8  # at once, each on a connection of its own; further calls wait their turn

_INSTRUCTIONS = (
    "A work board shared with other agents. If you are one of its seats, start with `prime`. "
    "Each tool is the `work-task` command of its name, so where a hint says `work-task take --next`, "
    "call `take` with `next`. If `ok` is false, read the hint, and don't force it. "
    "The code `lease_lost` means: stop work on that row."
)


def serve(settings: Settings, acting: str | None) -> None:
    """Serve the tools until standard input ends."""
    with closing(Sessions(acting)) as sessions:
        anyio.run(_serve_stdio, build(settings, sessions))


def build(settings: Settings, sessions: Sessions) -> Server[Any]:
    limiter = anyio.CapacityLimiter(MAX_CALLS)

    def answer(call: types.CallToolRequestParams) -> Mapping[str, Any]:
        try:
            tool = TOOLS[call.name].checked(call.arguments or {})
            with sessions.lend(caller_settings(settings, call.meta or {})) as session:
                return answers.success(tool.run(session))
        except Exception as error:
            return answers.failure(answers.explained(error))

    async def call_tool(_: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {call.name[:80]!r}; there are {', '.join(TOOLS)}")
        # A cancelled call still runs to its end, so that no take is left half made.
        return _result(await anyio.to_thread.run_sync(answer, call, limiter=limiter))

    return Server(
        "workboard",
        version=version("workboard"),
        instructions=_INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=call_tool,
    )


async def _serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _list_tools(_: ServerRequestContext[Any], __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=tool.__doc__,
                input_schema=tool.input_schema(),
                annotations=types.ToolAnnotations(read_only_hint=tool.reads_only),
            )
            for name, tool in TOOLS.items()
        ]
    )


def _result(answer: Mapping[str, Any]) -> types.CallToolResult:
    # A file's name need not be UTF-8, and one stray byte would end the transport.
    text = json.dumps(answer, ensure_ascii=False).encode(errors="replace").decode()
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=json.loads(text), is_error=not answer["ok"]
    )
