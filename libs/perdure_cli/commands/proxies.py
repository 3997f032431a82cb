"""perdure proxy: loopback URLs at which the guard stands in front of an HTTP server."""

import os
import shlex
from typing import Annotated, Literal

import typer

from perdure_cli import guard, output
from perdure_cli.output import AsJson

commands = typer.Typer()
proxy = typer.Typer(
    help="Put the guard in front of an HTTP MCP server or a model's API.", no_args_is_help=True
)
commands.add_typer(proxy, name="proxy")

# What each provider's own client library takes as its base URL.
_UPSTREAMS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "gemini": "https://generativelanguage.googleapis.com",
}


@proxy.command()
def add(
    kind: Annotated[
        Literal["mcp", "anthropic", "openai", "gemini"],
        typer.Argument(metavar="KIND", help="What it speaks."),
    ],
    upstream: Annotated[
        str | None,
        typer.Argument(metavar="UPSTREAM", help="Its URL. By default, the provider's own."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="For MCP, `tool.server` in rules. By default, its host.")
    ] = None,
    client: Annotated[str, typer.Option(help="Which client will use it.")] = "",
    start: Annotated[
        str, typer.Option(metavar="COMMAND", help="Run this, here, when the MCP server is down.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Print the URL to give a client in the place of the upstream's."""
    if not (upstream := upstream or _UPSTREAMS.get(kind)):
        raise typer.BadParameter("Give the MCP server's URL.", param_hint="UPSTREAM")
    try:
        starting = {"command": shlex.split(start), "folder": os.getcwd()} if start else {}
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="--start") from None
    route = guard.run(
        "add_route", kind=kind, upstream=upstream, name=name or "", client=client, **starting
    )
    guard.run("start")
    if as_json:
        output.print_json(route)
    else:
        output.say(route["url"])


@proxy.command("list")
def list_proxies(as_json: AsJson = False) -> None:
    """List the proxies."""
    output.print_list(guard.run("list_routes"), ("url", "name", "client", "upstream"), as_json)


@proxy.command()
def delete(url: Annotated[str, typer.Argument(metavar="URL", help="As `add` printed it.")]) -> None:
    """Stop serving a URL."""
    route = guard.run("remove_route", url=url)
    output.say(f"The proxy for {route['upstream']} is deleted. Point its client back there.")
