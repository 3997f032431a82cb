"""perdure console: open the console, signed in."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_cli.remote import ask
from perdure_contracts import limits

commands = typer.Typer()


@commands.command()
def console(
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the link.")] = False,
    as_json: AsJson = False,
) -> None:
    """Open the console in a browser, signed in.

    The link signs one browser in, once, with the role of your token. It does not hold the token.
    """
    link = ask(lambda api: api.sign_in_link())
    if as_json:
        output.print_json(link)
        return
    output.say(link["url"])
    note = f"This link signs in once, within {limits.SIGN_IN_LINK_SECONDS // 60} minutes."
    if no_open or not has_browser():
        output.complain(f"{note} Open it in a browser.")
    else:
        open_in_browser(link["url"])
        output.complain(f"{note} It is opening in your browser.")


def has_browser() -> bool:
    """With no screen, Python would settle for one that runs in the terminal, without scripts."""
    return any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def open_in_browser(url: str) -> None:
    # Apart from this process, which would wait for some browsers until they are closed.
    subprocess.Popen(
        [sys.executable, "-I", "-m", "webbrowser", "-t", url],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
