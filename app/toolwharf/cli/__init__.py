"""The command line."""

import typer

from toolwharf.cli.mcp import mcp
from toolwharf.cli.serve import serve

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(serve)
app.command()(mcp)


@app.callback()
def _about() -> None:
    """Chat with an agent that uses your OpenAPI services, MCP servers and sandboxed code."""


def main() -> None:
    app()
