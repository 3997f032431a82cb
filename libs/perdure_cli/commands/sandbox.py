"""perdure sandbox: the VM sandbox's image, and its MCP server."""

import os
import sys
from typing import Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson

commands = typer.Typer()
sandbox = typer.Typer(
    help="Build the image of the VM sandbox, and serve its tools.", no_args_is_help=True
)
commands.add_typer(sandbox, name="sandbox")


@sandbox.command()
def build(
    again: Annotated[
        bool, typer.Option("--again", help="Even if there is one: for newer packages, or KVM.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the guest's image from the distribution's packages, and get QEMU if it is missing."""
    from perdure_cli.vm_image import building
    from perdure_sandbox.vm.image import image_folder

    image = building.build(folder := image_folder(), again=again)
    if as_json:
        output.print_json({"folder": str(folder), "guest": image.description, "kvm": image.kvm})
    else:
        how = "with KVM" if image.kvm else "emulated"
        output.say(f"The sandbox is ready in {folder}: {image.description}, {how}.")


@sandbox.command()
def serve(
    client: Annotated[str, typer.Option(help="Which client runs it: `client` in rules.")] = "",
) -> None:
    """Serve the four tools to an MCP client, on standard input and output, behind the guard."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", "perdure_guard.sandbox", client])
