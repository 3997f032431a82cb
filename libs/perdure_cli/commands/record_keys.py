"""perdure record keys: the key that signs the record."""

from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_cli.remote import ask
from perdure_contracts.local import home_path
from perdure_contracts.problems import Code, Refusal
from perdure_ledger.key_files import KeyKind, new_key
from perdure_ledger.signing import signer_of

if TYPE_CHECKING:
    from perdure._api import Api, Document

keys = typer.Typer(invoke_without_command=True)

InTpm = Annotated[bool, typer.Option("--tpm", help="A P-256 key that cannot leave this TPM.")]


@keys.callback()
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Print the record's public key, or make or rotate its private key."""
    if context.invoked_subcommand:
        if as_json:
            raise typer.BadParameter(f"Write --json after `{context.invoked_subcommand}`.")
        return
    _print(ask(_keys), as_json)


@keys.command()
def new(tpm: InTpm = False, as_json: AsJson = False) -> None:
    """Print a new private key, for PERDURE_RECORD_KEY. It needs no stack."""
    _print({"key": new_key(KeyKind.TPM if tpm else KeyKind.FILE)}, as_json)


@keys.command()
def rotate(tpm: InTpm = False, as_json: AsJson = False) -> None:
    """Give the running local stack a new key, which the old one hands over to at its next start."""
    from perdure_cli.stack.home import Home

    home = Home(home_path())
    in_force = ask(_keys)["key"]
    if not home.exists():
        detail = "This is for a local stack. docs/record.md says how to rotate a deployment's key."
        raise Refusal(Code.NOT_FOUND, detail)
    with home.lock():
        secrets = home.secrets()
        # A second rotation before the first has happened would drop the only key that can sign.
        if signer_of(secrets.record_key).public_key != in_force:
            raise Refusal(
                Code.CONFLICT,
                "This home's key is not the one that signs the record. If it was just rotated, "
                "run `perdure down` and `perdure up` first.",
            )
        secrets.former_record_key = secrets.record_key
        secrets.record_key = new_key(KeyKind.TPM if tpm else KeyKind.FILE)
        home.keep_secrets(secrets)
    _print({"key": signer_of(secrets.record_key).public_key}, as_json)
    output.complain("This key takes over once you have run `perdure down` and `perdure up`.")


def _print(found: "Document", as_json: bool) -> None:
    if as_json:
        output.print_json(found)
    else:
        output.say(found["key"])


async def _keys(api: "Api") -> "Document":
    from perdure._record import Record

    return await Record(api).keys()
