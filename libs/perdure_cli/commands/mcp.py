"""perdure mcp: MCP servers on standard input and output, with the guard in front."""

import os
import subprocess
import sys
from typing import Annotated

import typer

commands = typer.Typer()
mcp = typer.Typer(help="Put the guard in front of a stdio MCP server.", no_args_is_help=True)
commands.add_typer(mcp, name="mcp")

Client = Annotated[str, typer.Option(help="Which client runs it: `client` in rules.")]


@mcp.command(context_settings={"allow_interspersed_args": False})
def wrap(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The server.")],
    name: Annotated[
        str | None, typer.Option(help="`tool.server` in rules. By default, the program's name.")
    ] = None,
    client: Client = "",
) -> None:
    """Run a server, and pass each call to its tools through the rules."""
    name = name or os.path.basename(command[0])
    # The environment is the server's, and its PYTHONPATH may hold other releases of our packages.
    wrapper = [sys.executable, "-E", "-P", "-m", "perdure_guard.mcp", name, client, *command]
    if sys.platform == "win32":
        # There `execv` ends this process, and the client would take that for the server's end.
        raise typer.Exit(subprocess.call(wrapper))
    os.execv(sys.executable, wrapper)
