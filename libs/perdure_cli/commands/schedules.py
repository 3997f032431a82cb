"""perdure schedule: invocations for later, once or by cron."""

from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.arguments import Arguments, At, Method, Zone, read_json
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask
from perdure_contracts.names import suggest
from perdure_contracts.problems import Code, Refusal

if TYPE_CHECKING:
    from perdure._api import Api

commands = typer.Typer()
schedule = typer.Typer(help="Add, list and delete an agent's schedules.", no_args_is_help=True)
commands.add_typer(schedule, name="schedule")

COLUMNS = ("key", "method", "next", "cron", "zone")


@schedule.command()
def add(
    agent: Agent,
    method: Method,
    arguments: Arguments = "{}",
    cron: Annotated[
        str | None, typer.Option(help="Five fields, as in '0 9 * * 1', in --zone or else UTC.")
    ] = None,
    at: At = None,
    zone: Zone = None,
    key: Annotated[
        str | None, typer.Option(help="Names the schedule. It is made if absent.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Invoke a method again and again by --cron, or once --at a time."""
    from perdure_contracts.http import new_key

    if cron is None and at is None:
        raise typer.BadParameter("Say when, with --cron or --at.")
    call = agent, method, read_json(arguments), new_key() if key is None else key
    accepted = ask(lambda api: api.schedule(*call, at, cron, zone))
    if as_json:
        output.print_json(accepted)
    else:
        output.say(f"{accepted['agent']} has the schedule {accepted['key']!r}.")


@schedule.command("list")
def list_schedules(agent: Agent, as_json: AsJson = False) -> None:
    """List an agent's schedules, the next to fall due first."""
    output.print_list(ask(lambda api: api.inspect(agent))["schedules"], COLUMNS, as_json)


@schedule.command()
def delete(
    agent: Agent, key: Annotated[str, typer.Argument(metavar="KEY", help="The schedule's.")]
) -> None:
    """Delete a schedule. Invocations that it has already made go on."""

    async def unschedule(api: "Api") -> None:
        # The same request would cancel an invocation that has this key.
        keys = [each["key"] for each in (await api.inspect(agent))["schedules"]]
        if key not in keys:
            raise Refusal(Code.NOT_FOUND, f"{agent} has no schedule {key!r}. {suggest(key, keys)}")
        await api.cancel(agent, key)

    ask(unschedule)
    output.say(f"The schedule {key!r} is deleted.")
