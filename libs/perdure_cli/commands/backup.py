"""perdure backup and perdure restore: a whole cluster's state, in one file."""

import json
import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.commands.stack import NatsNodes
from perdure_cli.output import AsJson
from perdure_contracts.times import moment_of

if TYPE_CHECKING:
    from perdure_contracts.backups import Cut

commands = typer.Typer()

Destination = Annotated[str, typer.Argument(metavar="FILE", help="Or - for standard output.")]
Source = Annotated[str, typer.Argument(metavar="FILE", help="Or - for standard input.")]
NoKeys = Annotated[
    bool, typer.Option("--no-keys", help="Leave out the home's keys for secrets and webhooks.")
]


@commands.command()
def backup(file: Destination, no_keys: NoKeys = False, as_json: AsJson = False) -> None:
    """Copy the local stack, or the cluster at PERDURE_NATS_URL, as it is at one instant."""
    from perdure_cli.backup import places, records, sites

    if (piped := file == places.STANDARD) and sys.stdout.isatty():
        raise typer.BadParameter("A backup is not text. Name a file, or redirect the output.")
    _unwind_on_sigterm()
    home = sites.chosen_home()
    with places.writing(file) as stream:
        writer = records.Writer(stream)
        header, cut = sites.back_up(home, writer, with_keys=not no_keys)

    report = output.complain if piped else output.say
    if as_json:
        report(json.dumps(_document(cut, writer.size) | {"keys": sorted(header.keys)}))
        return
    report(f"Backed up {len(cut.ends)} streams as of {_time(cut)}, in {writer.size:,} bytes.")
    if header.keys:
        report(f"It holds {', '.join(sorted(header.keys))}, so keep it as you would a password.")
    else:
        report("It holds no keys. Keep PERDURE_SECRETS_KEY and the other keys somewhere else.")


@commands.command()
def restore(file: Source, nats_nodes: NatsNodes = None, as_json: AsJson = False) -> None:
    """Fill a new home, or the empty cluster at PERDURE_NATS_URL, from a backup."""
    from perdure_cli.backup import places, sites
    from perdure_cli.stack.home import NATS_NODES

    if file == places.STANDARD and sys.stdin.isatty():
        raise typer.BadParameter("Name a file, or redirect the input.")
    home = sites.chosen_home()
    if nats_nodes not in (None, *NATS_NODES) or (nats_nodes and not home):
        raise typer.BadParameter("--nats-nodes is 1 or 3, for a home. Else set PERDURE_REPLICAS.")
    _unwind_on_sigterm()
    with places.reading(file) as reader:
        cut, warnings = (
            sites.restore_home(home, reader, nats_nodes) if home else sites.restore_cluster(reader)
        )

    if as_json:
        output.print_json(_document(cut, reader.size) | {"warnings": warnings})
    else:
        then = "Start it with `perdure up`." if home else "Start the services."
        output.say(f"Restored {len(cut.ends)} streams as of {_time(cut)}. {then}")
    for warning in warnings:
        output.complain(warning)


def _unwind_on_sigterm() -> None:
    """As Ctrl-C does, which removes a draft and stops any server that was started for this."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _document(cut: "Cut", size: int) -> dict[str, object]:
    return {"at": _time(cut), "streams": cut.ends, "bytes": size}


def _time(cut: "Cut") -> str:
    return f"{moment_of(cut.at):%Y-%m-%dT%H:%M:%SZ}"
