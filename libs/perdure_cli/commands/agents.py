"""perdure agent: list agents, look at one and its files, and resume it."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask

if TYPE_CHECKING:
    from perdure._api import Api, Document

commands = typer.Typer()
agent_commands = typer.Typer(help="List agents, look at one and its files, and resume it.")
commands.add_typer(agent_commands, name="agent", no_args_is_help=True)


@agent_commands.command("list")
def list_agents(
    app: Annotated[str | None, typer.Option(help="Only this app's.")] = None,
    agent_type: Annotated[str | None, typer.Option("--type", help="Only this type.")] = None,
    status: Annotated[str | None, typer.Option(help="Only this status, such as parked.")] = None,
    name: Annotated[str | None, typer.Option(help="Only names that hold this text.")] = None,
    as_json: AsJson = False,
) -> None:
    """List agents, by id."""

    async def read(api: "Api") -> list["Document"]:
        return [
            each async for each in api.agents(app=app, type=agent_type, status=status, name=name)
        ]

    _print_list(ask(read), ("agent", "status", "invocations", "unfinished", "updated_at"), as_json)


@agent_commands.command()
def show(agent: Agent, as_json: AsJson = False) -> None:
    """Show an agent's status and its newest invocations."""
    detail = ask(lambda api: api.show_agent(agent))
    if as_json:
        output.print_json(detail)
        return
    recent = detail.pop("recent")
    for field, value in detail.items():
        if value is not None:
            output.say(f"{field.removesuffix('_at'):<12} {value}")
    output.say("")
    _print_list(recent, ("index", "method", "status", "caller", "key", "accepted_at"), as_json)


@agent_commands.command()
def ls(
    agent: Agent,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A folder of the agent's.")] = "/",
    as_json: AsJson = False,
) -> None:
    """List an agent's files."""
    _print_list(ask(lambda api: api.list_files(agent, path)), ("kind", "size", "path"), as_json)


@agent_commands.command()
def cat(
    agent: Agent,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file of the agent's.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the bytes as base64.")] = False,
) -> None:
    """Write the bytes of one of an agent's files to standard output."""
    content = ask(lambda api: api.read_file(agent, path))
    if as_json:
        import base64

        output.print_json({"path": path, "base64": base64.b64encode(content).decode()})
    elif sys.stdout.isatty():
        # The agent wrote this, and must not get to steer the terminal.
        print(output.inert(content.decode(errors="backslashreplace")), end="", flush=True)
    else:
        # Unbuffered, a single `write` may stop short.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(content)


@agent_commands.command()
def resume(agent: Agent) -> None:
    """Let an agent that has stopped try again."""
    ask(lambda api: api.resume(agent))
    output.say(f"{agent} is resumed.")


def _print_list(items: list["Document"], fields: tuple[str, ...], as_json: bool) -> None:
    if as_json:
        output.print_json(items)
        return
    headings = [field.removesuffix("_at").upper() for field in fields]
    output.print_table(headings, ([item[field] for field in fields] for item in items))
