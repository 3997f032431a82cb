"""The agents commands."""

import typer

commands = typer.Typer()
