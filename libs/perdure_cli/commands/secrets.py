"""perdure secret: values that agents and tools use by name, and that no log holds."""

import getpass
import sys
from typing import Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_cli.remote import ask
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

commands = typer.Typer()
secret = typer.Typer(help="Store, list and delete secrets.", no_args_is_help=True)
commands.add_typer(secret, name="secret")

Name = Annotated[str, typer.Argument(metavar="NAME", help="As perdure.secret(NAME) takes it.")]
Hosts = Annotated[
    list[str] | None,
    typer.Option(
        "--host",
        metavar="HOST",
        help="Where its handle is filled in: host, host:port or *.example.com. May be repeated.",
    ),
]


@secret.command("set")
def set_secret(name: Name, hosts: Hosts = None, as_json: AsJson = False) -> None:
    """Store a secret, or its next version. The value is read from standard input."""
    value = getpass.getpass(f"The value of {name}: ") if sys.stdin.isatty() else _piped_value()
    stored = ask(lambda api: api.set_secret(name, value, hosts or ()))
    if as_json:
        output.print_json(stored)
    else:
        where = ", ".join(stored["hosts"]) or "no host, so it can only be revealed"
        output.say(f'The secret "{name}" is at version {stored["version"]}, bound to {where}.')


@secret.command("list")
def list_secrets(as_json: AsJson = False) -> None:
    """List the secrets' names, versions and hosts."""
    secrets = ask(lambda api: api.secrets())
    if as_json:
        output.print_json(secrets)
    else:
        rows = ((s["name"], s["version"], ", ".join(s["hosts"]), s["set_at"]) for s in secrets)
        output.print_table(("NAME", "VERSION", "HOSTS", "SET"), rows)


@secret.command()
def delete(name: Name) -> None:
    """Delete a secret. Calls that need it are denied from then on."""
    ask(lambda api: api.delete_secret(name))
    output.say(f'The secret "{name}" is deleted.')


def _piped_value() -> str:
    """Without the line end that `echo` and editors add."""
    data = sys.stdin.buffer.read(limits.SECRET_BYTES + 3).removesuffix(b"\n").removesuffix(b"\r")
    if len(data) > limits.SECRET_BYTES:
        detail = f"A secret's value may take {limits.SECRET_BYTES:,} bytes. Store a shorter one."
        raise Refusal(Code.TOO_LARGE, detail)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal(Code.INVALID, "The value is not UTF-8. Store it in base64.") from None
