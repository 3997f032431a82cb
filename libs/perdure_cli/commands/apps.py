"""perdure init, deploy and invoke."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from perdure.errors import InvocationFailed, RequestError
from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask
from perdure_contracts.problems import Code

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write a small app to start from. No file is overwritten."""
    from perdure_cli.starter import write_starter

    app, files = write_starter(folder)
    if as_json:
        output.print_json({"app": app, "files": [str(file) for file in files]})
        return
    output.say(
        f"Wrote {' and '.join(map(str, files))}. Next:\n\n"
        "  perdure up --detach\n"
        f"  perdure deploy {shlex.quote(str(folder))}\n"
        f"""  perdure invoke {app}/Notebook/mine add '{{"note": "Buy tape"}}'\n"""
        f"  perdure oplog {app}/Notebook/mine"
    )


@commands.command()
def deploy(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder with perdure.yaml.")],
    as_json: AsJson = False,
) -> None:
    """Check an app and store it as a new revision."""
    from perdure_cli.app_folder import read_app

    bundle = read_app(folder)
    app = ask(lambda api: api.deploy(bundle))
    if as_json:
        output.print_json(app)
        return
    output.say(f"Deployed {app['app']} as revision {app['revision']}.")
    for name, agent_type in app["agents"].items():
        output.say(f"  {name}: {', '.join(agent_type['methods'])}")


@commands.command()
def invoke(
    agent: Agent,
    method: Annotated[str, typer.Argument(metavar="METHOD", help="The method's name.")],
    arguments: Annotated[
        str,
        typer.Argument(metavar="JSON", help="One JSON object, @FILE, or - for standard input."),
    ] = "{}",
    key: Annotated[
        str | None, typer.Option(help="Idempotency key. The same key joins the same invocation.")
    ] = None,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Print the key as soon as it is in the log.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="It prints JSON in any case.")] = False,
) -> None:
    """Invoke an agent's method, and print the result as JSON."""
    from perdure_contracts.http import new_key

    args = _read_arguments(arguments)
    key = new_key() if key is None else key
    to_join = f"The invocation may still run. To join it, repeat with --key {shlex.quote(key)}"
    try:
        if no_wait:
            output.print_json(ask(lambda api: api.send(agent, method, args, key)))
        else:
            output.say(ask(lambda api: api.invoke(agent, method, args, key)))
    except InvocationFailed as failure:
        # A traceback is the agent's own, and long. The log has it.
        output.complain(f"{method} failed with {failure}")
        output.complain(f"To see where, run: perdure oplog {shlex.quote(agent)} --full")
        raise typer.Exit(1) from None
    except RequestError as error:
        if error.code != Code.UNAVAILABLE:
            raise
        raise RequestError(error.code, f"{error}\n{to_join}") from None
    except KeyboardInterrupt:
        output.complain(to_join)
        raise


def _read_arguments(argument: str) -> bytes:
    if argument == "-":
        return sys.stdin.buffer.read()
    if argument.startswith("@"):
        return Path(argument[1:]).read_bytes()
    return os.fsencode(argument)
