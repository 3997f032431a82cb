"""The stack commands."""

import typer

commands = typer.Typer()
