"""perdure token: the local admin token, and further tokens with roles."""

from typing import Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_cli.remote import ask
from perdure_contracts.tokens import Role

commands = typer.Typer()
token = typer.Typer()
commands.add_typer(token, name="token")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The token's name, as logs show it.")]


@token.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Print the local stack's admin token, or manage other tokens."""
    if context.invoked_subcommand:
        if as_json:
            raise typer.BadParameter(f"Write --json after `{context.invoked_subcommand}`.")
        return
    from perdure._address import local_connection

    local = local_connection()
    if as_json:
        output.print_json({"url": local.url, "token": local.token})
    else:
        output.say(local.token)


@token.command()
def create(
    name: Name,
    role: Annotated[Role, typer.Option(help="What the token may do.")],
    as_json: AsJson = False,
) -> None:
    """Create a token and print it. It cannot be shown again."""
    issued = ask(lambda api: api.create_token(name, role))
    if as_json:
        output.print_json(issued)
    else:
        output.say(issued["token"])


@token.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the names and roles of the tokens that were created."""
    output.print_list(ask(lambda api: api.tokens()), ("name", "role", "created_at"), as_json)


@token.command()
def revoke(name: Name) -> None:
    """Revoke a token. It stops working at once."""
    ask(lambda api: api.revoke_token(name))
    output.say(f'The token "{name}" is revoked.')
