"""perdure agent: list agents, and look at one and its files."""

import asyncio
import base64
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from perdure.errors import RequestError
from perdure_cli import output
from perdure_cli.commands import operations, schedules
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask
from perdure_contracts import limits

if TYPE_CHECKING:
    from perdure._api import Api, Document

commands = typer.Typer()
agent_commands = typer.Typer(help="List agents, look at one and its files, and operate on it.")
agent_commands.add_typer(operations.commands)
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

    output.print_list(
        ask(read), ("agent", "status", "invocations", "unfinished", "updated_at"), as_json
    )


@agent_commands.command()
def show(agent: Agent, as_json: AsJson = False) -> None:
    """Show an agent's status, its newest invocations, and what it waits for."""

    async def read(api: "Api") -> "Document":
        return await api.show_agent(agent) | await _waits(api, agent)

    detail = ask(read)
    if as_json:
        output.print_json(detail)
        return
    recent, planned = detail.pop("recent"), detail.pop("schedules")
    for field in ("promises", "holds"):
        detail[field] = ", ".join(detail[field] or ()) or None
    for field, value in detail.items():
        if value is not None:
            output.say(f"{field.removesuffix('_at'):<12} {value}")
    output.say("")
    output.print_list(recent, ("index", "method", "status", "caller", "key", "accepted_at"))
    if planned:
        output.say("")
        output.print_list(planned, schedules.COLUMNS)


@agent_commands.command()
def ls(
    agent: Agent,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A folder of the agent's.")] = "/",
    as_json: AsJson = False,
) -> None:
    """List an agent's files."""
    output.print_list(
        ask(lambda api: api.list_files(agent, path)), ("kind", "size", "path"), as_json
    )


@agent_commands.command()
def cat(
    agent: Agent,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file of the agent's.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the bytes as base64.")] = False,
) -> None:
    """Write the bytes of one of an agent's files to standard output."""
    content = ask(lambda api: api.read_file(agent, path))
    if as_json:
        output.print_json({"path": path, "base64": base64.b64encode(content).decode()})
    elif sys.stdout.isatty():
        # The agent wrote this, and must not get to steer the terminal.
        print(output.inert(content.decode(errors="backslashreplace")), end="", flush=True)
    else:
        # Unbuffered, a single `write` may stop short.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(content)


async def _waits(api: "Api", agent: str) -> "Document":
    """Only an executor knows these, and an agent is most worth a look when none answers."""
    fields = ("schedules", "promises", "holds")
    try:
        async with asyncio.timeout(limits.REQUEST_SECONDS):
            inspection = await api.inspect(agent, patient=False)
    except (RequestError, TimeoutError) as error:
        why = str(error) or "Its executor did not answer in time."
        output.complain(f"Schedules, promises and holds are left out. {why}")
        return dict.fromkeys(fields)
    return {field: inspection[field] for field in fields}
