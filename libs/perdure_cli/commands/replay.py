"""perdure replay."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from perdure_cli.remote import Agent, ask
from perdure_contracts.worker import INTERPRETER_ENVIRONMENT

commands = typer.Typer()


@commands.command()
def replay(
    agent: Agent,
    code: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run the app in this folder, not the deployed code."),
    ] = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Debug it where it diverges.")] = False,
) -> None:
    """Run an agent's history in this process, with no effects. `breakpoint()` works."""
    _become_like_a_worker()
    # Imported only now, or starting again would import them twice.
    from perdure_cli.replaying.fetching import fetch
    from perdure_cli.replaying.running import run

    history = ask(lambda api: fetch(api, agent))
    raise typer.Exit(0 if run(history, code, post_mortem=pdb) else 1)


def _become_like_a_worker() -> None:
    """The order of a set of strings, for one, is settled when the interpreter starts."""
    if any(os.environ.get(name) != value for name, value in INTERPRETER_ENVIRONMENT.items()):
        command = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | INTERPRETER_ENVIRONMENT)
