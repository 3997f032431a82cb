"""The local stack's commands: up, down, status and serve."""

import contextlib
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_contracts import limits
from perdure_contracts.local import home_path
from perdure_contracts.problems import Code, Refusal

if TYPE_CHECKING:
    from perdure_cli.stack import LocalStack, Status

commands = typer.Typer()

Detach = Annotated[
    bool, typer.Option("--detach", "-d", help="Return when it is ready, and leave it running.")
]
Executors = Annotated[
    int, typer.Option(min=1, max=limits.LOCAL_EXECUTORS, help="How many executors to run.")
]
NatsNodes = Annotated[
    int | None,
    typer.Option(metavar="1|3", help="How many NATS servers keep the data. A home remembers it."),
]
Watch = Annotated[
    Path | None,
    typer.Option(metavar="DIR", exists=True, file_okay=False, help="Deploy this app at each save."),
]


@commands.command()
def up(
    detach: Detach = False,
    executors: Executors = 1,
    nats_nodes: NatsNodes = None,
    watch: Watch = None,
    as_json: AsJson = False,
) -> None:
    """Start NATS, PostgreSQL and every service, and restart any that dies."""
    from perdure_cli.stack.home import NATS_NODES

    if nats_nodes not in (None, *NATS_NODES):
        raise typer.BadParameter(f"--nats-nodes is 1 or 3, not {nats_nodes}.")
    if watch and (detach or as_json):
        raise typer.BadParameter("--watch stays and reports, so it takes no --detach or --json.")
    stack = _stack()
    # Both unwind as Ctrl-C does, which stops what has been started so far.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    settings = {"PERDURE_CHECK_READS": "1"} if watch else {}
    owner_pid = None if detach else os.getpid()
    status = stack.up(executors, settings, owner_pid=owner_pid, nats_nodes=nats_nodes)
    if detach or (stack.was_running and not watch):
        _announce(stack, status, "`perdure down`", as_json)
        return
    with contextlib.suppress(KeyboardInterrupt):
        _announce(stack, status, "Ctrl-C", as_json)
        if watch:
            _watch(stack, status, watch)
        stack.wait()
        return
    if not stack.was_running:
        stack.down()


@commands.command()
def down() -> None:
    """Stop the local stack. Its data stays."""
    stack = _stack()
    output.say("Stopped." if stack.down() else f"perdure is not running in {stack.home}.")


@commands.command()
def status(as_json: AsJson = False) -> None:
    """Show the local stack's address and processes."""
    stack = _stack()
    found = stack.status()
    if found is None:
        advice = "Start it with `perdure up`."
        if left := len(stack.processes()):
            advice = f"Its supervisor died and left {left} processes, which `up` or `down` ends."
        raise Refusal(Code.UNAVAILABLE, f"perdure is not running in {stack.home}. {advice}")
    if as_json:
        output.print_json(_document(found))
        return
    output.say(f"perdure is {'ready' if found.ready else 'running, but not ready,'} at {found.url}")
    output.print_table(("Role", "PID"), [(one.role, one.pid) for one in found.processes])


@commands.command()
def serve(
    service: Annotated[
        str,
        typer.Argument(
            metavar="SERVICE",
            help="oplog, executor, gateway, policy, reviewer, record or redaction.",
        ),
    ],
) -> None:
    """Run one service in the foreground, with its settings from PERDURE_* variables."""
    from perdure_cli.stack.services import SERVICES, service_command

    if service not in SERVICES:
        raise typer.BadParameter(f"{service!r} is not one of {', '.join(SERVICES)}.")
    command = service_command(service)
    os.execv(command[0], command)


def _announce(stack: "LocalStack", status: "Status", how: str, as_json: bool) -> None:
    if stack.was_running:
        news = f"perdure is already running at {status.url}. Nothing was changed."
    else:
        news = f"perdure is ready at {status.url}. Its home is {stack.home}. {how} stops it."
    if as_json:
        output.print_json(_document(status))
    (output.complain if as_json else output.say)(news)


def _watch(stack: "LocalStack", status: "Status", folder: Path) -> None:
    from perdure_cli import watching

    if not watching.checks_reads(status):
        output.complain(
            "It was started without PERDURE_CHECK_READS=1, so a read-only method that changes "
            "its agent may go unnoticed. To have that checked, run `perdure down` first."
        )
    output.say(f"Watching {folder}.")
    watching.watch(stack, folder)


def _stack() -> "LocalStack":
    from perdure_cli.stack import LocalStack

    return LocalStack(home_path())


def _document(status: "Status") -> dict[str, object]:
    processes = [{"role": process.role, "pid": process.pid} for process in status.processes]
    return {"url": status.url, "processes": processes}
