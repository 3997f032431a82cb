"""perdure oplog, logs and search."""

from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.entry_lines import describe, describe_print
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask

if TYPE_CHECKING:
    from perdure._api import Api

commands = typer.Typer()

Follow = Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")]
Full = Annotated[bool, typer.Option("--full", help="Show whole values, and tracebacks.")]


@commands.command()
def oplog(
    agent: Agent,
    follow: Follow = False,
    check: Annotated[bool, typer.Option("--check", help="Check its hash chain instead.")] = False,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Print an agent's log, an entry a line."""

    async def print_entries(api: "Api") -> None:
        async for entry in api.oplog(agent, follow=follow):
            if as_json:
                output.print_json(entry)
            else:
                output.say(describe(entry, full=full))

    if check and follow:
        raise typer.BadParameter("Use --check or --follow, not both.")
    if check:
        _check_chain(agent, as_json)
    else:
        ask(print_entries)


def _check_chain(agent: str, as_json: bool) -> None:
    report = ask(lambda api: api.check_chain(agent))
    whole = f"{report['entries']} entries in {report['frames']} frames"
    if as_json:
        output.print_json(report)
    elif report["ok"]:
        output.say(f"The chain is whole: {whole}.")
    else:
        output.complain(f"The chain is broken after {whole}: {report['reason']}")
    raise typer.Exit(0 if report["ok"] else 1)


@commands.command()
def logs(agent: Agent, follow: Follow = False, as_json: AsJson = False) -> None:
    """Print what an agent and its tools have printed and logged, each line once."""

    async def print_lines(api: "Api") -> None:
        async for entry in api.oplog(agent, follow=follow):
            if entry["kind"] not in ("log", "unsaved"):
                continue
            if as_json:
                output.print_json(entry)
            else:
                output.say(describe_print(entry))

    ask(print_lines)


@commands.command()
def search(
    text: Annotated[
        str | None, typer.Argument(metavar="TEXT", help="Text to find, in any letter case.")
    ] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's entries.")] = None,
    app: Annotated[str | None, typer.Option(help="Only this app's.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only this kind, such as start.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only calls to this tool.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Only this outcome, such as denied.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Search all agents' logs, newest first, an entry a line."""

    async def print_hits(api: "Api") -> None:
        full_id = None if agent is None else str(await api.resolve(agent))
        hits = api.search(text=text, agent=full_id, app=app, kind=kind, tool=tool, outcome=outcome)
        printed = 0
        async for hit in hits:
            if as_json:
                output.print_json(hit)
            else:
                output.say(f"{hit['agent']} {describe(hit['entry'], full=full)}")
            if (printed := printed + 1) == limit:
                return

    ask(print_hits)
