"""The part of `perdure guard` that is about the browser extension."""

import typer

from perdure_cli import output
from perdure_cli.guard import run
from perdure_cli.output import AsJson

verbs = typer.Typer()


@verbs.command()
def pair(as_json: AsJson = False) -> None:
    """Make this machine's copy of the browser extension, which alone may call the guard."""
    paired = run("pair")
    if as_json:
        output.print_json(paired)
        return
    for browser in paired["browsers"]:
        output.say(f"Paired with {browser}.")
    output.say("Open chrome://extensions, turn on Developer mode, choose Load unpacked, and give:")
    output.say(f"    {paired['folder']}")


@verbs.command()
def unpair() -> None:
    """Undo `pair`."""
    was_paired = run("unpair")
    output.say(
        "Unpaired. Remove the extension in the browser." if was_paired else "None is paired."
    )
