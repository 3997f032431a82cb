"""The tokens commands."""

import typer

commands = typer.Typer()
