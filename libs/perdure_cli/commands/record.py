"""perdure record: the signed account of what agents did."""

from pathlib import Path
from typing import Annotated

import typer

from perdure_cli import verification
from perdure_cli.output import AsJson
from perdure_cli.verification import Checkpoints, Key

commands = typer.Typer()
record = typer.Typer(help="Verify the signed record.", no_args_is_help=True)
commands.add_typer(record, name="record")


@record.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export, or an entry's proof.")],
    key: Key = None,
    checkpoints: Checkpoints = None,
    as_json: AsJson = False,
) -> None:
    """Check that nothing in the record was changed, removed, inserted or reordered."""
    verification.verify_file(file, key, checkpoints, as_json)
