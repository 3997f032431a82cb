"""The apps commands."""

import typer

commands = typer.Typer()
