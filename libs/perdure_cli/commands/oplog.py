"""The oplog commands."""

import typer

commands = typer.Typer()
