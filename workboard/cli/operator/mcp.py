from typing import Annotated

import typer

from workboard.cli.frame import commands, session

app = commands()


@app.command()
def mcp(acting: Annotated[str | None, typer.Option("--as", metavar="SEAT", help="The acting seat.")] = None) -> None:
    """Serve a seat's verbs as MCP tools, on standard input and output."""
    from workboard.mcp.server import serve  # `workboard --help` loads every command, and the SDK is slow to load

    serve(session().settings, acting)
