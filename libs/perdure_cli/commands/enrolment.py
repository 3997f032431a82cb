"""The part of `perdure guard` that is about the machine: its workspace, its key and its scan."""

from pathlib import Path
from typing import Annotated

import typer

from perdure_cli import output, reports
from perdure_cli.arguments import read_input
from perdure_cli.guard import run
from perdure_cli.output import AsJson
from perdure_contracts import limits

verbs = typer.Typer()

InTpm = Annotated[bool, typer.Option("--tpm", help="Sign with a key that cannot leave this TPM.")]


@verbs.command()
def enrol(
    url: Annotated[str, typer.Argument(metavar="URL", help="The workspace's gateway.")],
    token: Annotated[
        str,
        typer.Argument(
            metavar="TOKEN", help="From `perdure machines invite`, or - for standard input."
        ),
    ],
    ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Trust only these authorities for the gateway, in PEM."),
    ] = None,
    tpm: InTpm = False,
    as_json: AsJson = False,
) -> None:
    """Join a workspace: obey its rules, and appear in its record."""
    token = read_input(limits.SECRET_BYTES) if token == "-" else token
    status = run("enrol", url=url, token=token, ca=ca and str(ca.absolute()), tpm=tpm)
    if as_json:
        output.print_json(status)
        return
    output.say(f'Enrolled at {status["workspace"]} as "{status["machine"]}".')
    output.say(f"Rules: {status['rules']}, revision {status['revision']}.")
    if former := status["former_rules_file"]:
        output.say(f"The rules in {former} no longer apply here.")
    output.say(
        "The workspace now gets this machine's agents' calls and results, redacted, and what "
        "`perdure guard scan` shows."
    )
    output.say("`perdure guard install` wires this machine's clients, if that is yet to do.")


@verbs.command()
def leave(
    force: Annotated[
        bool, typer.Option("--force", help="Even if the workspace cannot be told.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Send what is left, give up this machine's credential, and stand alone again."""
    left = run("leave", force=force)
    if as_json:
        output.print_json(left)
        return
    output.say(f"Left the workspace. This machine's entries are kept in {left['kept_in']}.")
    if rules := left["rules_file"]:
        output.say(f"The rules in {rules} apply again.")
    else:
        output.say("No rules apply now. `perdure guard start --rules FILE` gives the guard some.")
    if left["fault"]:
        advice = f"Have an admin run `perdure machines revoke {left['machine'] or 'NAME'}`."
        output.complain(f"The workspace was not told, and may lack entries. {left['fault']}")
        output.complain(advice)


@verbs.command("rotate-key")
def rotate_key(tpm: InTpm = False, as_json: AsJson = False) -> None:
    """Sign an enrolled machine's entries with a new key, and print its public half."""
    key = run("rotate_key", tpm=tpm)
    if as_json:
        output.print_json({"key": key})
    else:
        output.say(key)


@verbs.command()
def scan(as_json: AsJson = False) -> None:
    """Show the AI tools that are not wired, and what is risky in agents' settings."""
    found = run("scan")
    if as_json:
        output.print_json(found)
    else:
        reports.show_scan(found)
