"""`perdure jail`, for its help. `perdure_cli.entry` runs it without coming here."""

from typing import Annotated

import typer

from perdure_cli.entry import run_jail

commands = typer.Typer()


@commands.command(context_settings={"allow_interspersed_args": False})
def jail(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    restricted: Annotated[
        bool, typer.Option("--restricted", help="Allow no change and no network.")
    ] = False,
    folder: Annotated[
        str | None, typer.Option("--in", metavar="FOLDER", help="Start the command there.")
    ] = None,
    home: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="In place of PERDURE_HOME.")
    ] = None,
) -> None:
    """Run a command, and all that it starts, without credentials or a way to persist."""
    options = ["--restricted"] if restricted else []
    for option, value in (("--in", folder), ("--home", home)):
        if value:
            options += [option, value]
    run_jail([*options, "--", *command])
