"""The MCP server. It answers tool calls with the JSON that the command line would print."""

import json
import select
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from typing import Any, NamedTuple

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from workboard.board.location import board_url
from workboard.core import answers
from workboard.core.errors import WorkboardError
from workboard.core.roster.source import read_text
from workboard.core.settings import Settings
from workboard.mcp.tools import TOOLS
from workboard.vendors.program import programs
from workboard.workflows.work.identity import conversation_token
from workboard.workflows.work.session import Session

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


def build(settings: Settings, sessions: "Sessions") -> Server[Any]:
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
    """Serve standard input, and start afresh at each handshake.

    A client whose probe for the newer protocol has timed out, as it may on a busy machine, falls back to the handshake.
    The library would refuse that, since the probe has settled the protocol for it.
    """
    async with stdio_server() as (incoming, outgoing), outgoing, anyio.create_task_group() as runs:
        with ExitStack() as feeding:
            feed = None
            async for item in incoming:
                if feed is None or _is_handshake(item):
                    feeding.close()
                    feed, fed = anyio.create_memory_object_stream[SessionMessage | Exception]()
                    feeding.enter_context(feed)
                    runs.start_soon(server.run, fed, outgoing.clone(), server.create_initialization_options())
                await feed.send(item)


def _is_handshake(item: SessionMessage | Exception) -> bool:
    return isinstance(item, SessionMessage) and getattr(item.message, "method", None) == "initialize"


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


class _SessionKey(NamedTuple):
    """All that a session remembers and that can change under it."""

    settings: Settings
    url: str | None
    roster: str | None


class Sessions:
    """Keeps one session open between calls, for as long as a new one would be no different.

    Calls that overlap get a session each. Only one is kept, since every seat runs a server.
    """

    def __init__(self, acting: str | None) -> None:
        self._acting = acting
        self._idle: tuple[_SessionKey, Session] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def lend(self, settings: Settings) -> Iterator[Session]:
        key = _session_key(settings)
        warm = self._take_idle(key)
        session = warm or Session(settings, self._acting)
        try:
            if warm and key.url:
                _drop_dead_connection(session)
            yield session
        finally:
            if displaced := self._swap((key, session)):
                displaced[1].close()

    def close(self) -> None:
        if idle := self._swap(None):
            idle[1].close()

    def _take_idle(self, key: _SessionKey) -> Session | None:
        if not (idle := self._swap(None)):
            return None
        its_key, session = idle
        if its_key == key:
            return session
        session.close()
        return None

    def _swap(self, idle: tuple[_SessionKey, Session] | None) -> tuple[_SessionKey, Session] | None:
        with self._lock:
            former, self._idle = self._idle, idle
        return former


def _session_key(settings: Settings) -> _SessionKey:
    """Read what a session depends on. A fault is left for the verb to report, if it needs that part at all."""
    url = roster = None
    with suppress(WorkboardError):
        url = board_url(settings)
    with suppress(WorkboardError):
        roster = read_text(settings.roster_path)
    return _SessionKey(settings, url, roster)


def _drop_dead_connection(session: Session) -> None:
    """Close a connection that Postgres has ended, since a write sent on it would be of unknown outcome."""
    if select.select([session.board.connection], [], [], 0)[0]:  # it speaks unasked only to say goodbye
        session.board.close()


def caller_settings(settings: Settings, meta: Mapping[str, object]) -> Settings:
    """Make the server the same instance as the commands in its agent's shell.

    Both descend from the agent and get its token, so they agree, except where a sandbox hides the agent from its
    commands. Those go by their conversation, which the agent tells a server with each call.
    """
    conversation = next(filter(None, (program.mcp_conversation(meta) for program in programs().values())), None)
    if settings.instance or conversation is None:
        return settings
    return settings._replace(instance=conversation_token(conversation))
