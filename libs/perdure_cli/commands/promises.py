"""perdure promise: values that an agent awaits from outside."""

from typing import Annotated

import typer

from perdure_cli import output
from perdure_cli.arguments import read_json
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask

commands = typer.Typer()
promise = typer.Typer(help="Complete a promise, or get its webhook.", no_args_is_help=True)
commands.add_typer(promise, name="promise")

Name = Annotated[str, typer.Argument(metavar="NAME", help="As perdure.promise(NAME) takes it.")]


# Or else a negative number would be taken for an option.
@promise.command(context_settings={"ignore_unknown_options": True})
def complete(
    agent: Agent,
    name: Name,
    value: Annotated[
        str, typer.Argument(metavar="JSON", help="Any JSON value, @FILE, or - for standard input.")
    ],
) -> None:
    """Give a promise its value, whether or not the agent awaits it yet."""
    text = read_json(value)
    ask(lambda api: api.complete(agent, name, text))
    output.say(f"The promise {name!r} of {agent} is complete.")


@promise.command()
def url(agent: Agent, name: Name, as_json: AsJson = False) -> None:
    """Print a URL that completes the promise for whoever posts to it, with no token."""
    signed = ask(lambda api: api.promise_url(agent, name))
    if as_json:
        output.print_json({"url": signed})
    else:
        output.say(signed)
