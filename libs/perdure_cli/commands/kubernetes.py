"""`perdure kubernetes secrets`."""

from typing import Annotated

import typer

from perdure_cli import output

commands = typer.Typer()
kubernetes = typer.Typer(help="Look after perdure in a Kubernetes cluster.", no_args_is_help=True)
commands.add_typer(kubernetes, name="kubernetes")


@kubernetes.command()
def secrets(
    namespace: Annotated[
        str, typer.Option(metavar="NAME", help="In kubectl's current context. It must exist.")
    ] = "perdure",
    as_json: output.AsJson = False,
) -> None:
    """Generate the passwords, keys and certificates that the Secret lacks. It changes no value."""
    from perdure_cli.kubernetes import secret

    if not namespace:
        raise typer.BadParameter("--namespace is empty.")
    added, kept = secret.complete(namespace)
    where = f'the Secret "{secret.NAME}" in the namespace "{namespace}"'
    if as_json:
        output.print_json({"added": added, "kept": kept})
    elif added:
        output.say(f"Added to {where}: {', '.join(added)}.")
        output.say("Keep a copy of it: a backup holds no keys, and a restore needs these.")
    else:
        output.say(f"Nothing is missing from {where}.")
