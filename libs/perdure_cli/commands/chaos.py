"""`perdure chaos`."""

import secrets
import signal
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_contracts import limits
from perdure_contracts.problems import Refusal

if TYPE_CHECKING:
    from perdure_cli.chaos.report import Report

commands = typer.Typer()

Seed = Annotated[int | None, typer.Option(min=0, help="Decides the faults. [default: at random]")]
Faults = Annotated[int, typer.Option(min=1, max=limits.CHAOS_FAULTS, help="How many to inject.")]
Invocations = Annotated[int, typer.Option(min=0, help="Make at least this many.")]
Only = Annotated[list[str] | None, typer.Option(metavar="FAULT,...", help="Inject only these.")]
Without = Annotated[list[str] | None, typer.Option(metavar="FAULT,...", help="Leave these out.")]
Local = Annotated[
    bool, typer.Option("--local", help="Strike the running local stack, not a scratch one.")
]
Namespace = Annotated[
    str | None, typer.Option(metavar="NS", help="Strike this Kubernetes namespace, with kubectl.")
]
App = Annotated[
    Path | None,
    typer.Option(metavar="DIR", exists=True, file_okay=False, help="Deploy and drive this app."),
]
Script = Annotated[
    Path | None,
    typer.Option(metavar="FILE", exists=True, dir_okay=False, help="The invocations for --app."),
]
Settle = Annotated[
    int, typer.Option(metavar="SECONDS", min=1, help="How long work may take after the last heal.")
]
Evidence = Annotated[
    Path | None,
    typer.Option(metavar="DIR", file_okay=False, help="Save the history and the logs here."),
]


@commands.command()
def chaos(
    seed: Seed = None,
    faults: Faults = 30,
    invocations: Invocations = 0,
    only: Only = None,
    without: Without = None,
    local: Local = False,
    namespace: Namespace = None,
    app: App = None,
    script: Script = None,
    settle: Settle = limits.CHAOS_HEAL_SECONDS,
    evidence: Evidence = None,
    as_json: output.AsJson = False,
) -> None:
    """Drive a workload, inject faults from a seed, heal, and check the history."""
    from perdure_cli.chaos.launching import launch
    from perdure_cli.chaos.options import Options

    if local and namespace is not None:
        raise typer.BadParameter("--local and --namespace name two targets. Give one.")
    if (app is None) != (script is None):
        raise typer.BadParameter("--app and --script go together: an app, and what to invoke.")
    options = Options(
        seed=secrets.randbelow(10**6) if seed is None else seed,
        faults=faults,
        invocations=invocations,
        only=_names(only),
        without=_names(without),
        local=local,
        namespace=namespace,
        app=app,
        script=script,
        settle=settle,
        evidence=evidence and evidence.absolute(),
    )
    if evidence:
        evidence.mkdir(parents=True, exist_ok=True)
    # They unwind as Ctrl-C does, which wakes what is frozen and ends what was started.
    # For SIGINT, asyncio cancels the run. A KeyboardInterrupt raised in a callback, uvloop drops.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    report = launch(options)
    (output.print_json if as_json else _print)(report)
    if not report["ok"]:
        raise typer.Exit(1)


def _names(lists: list[str] | None) -> list[str]:
    from perdure_cli.chaos.faults import choose

    names = [name.strip() for listed in lists or () for name in listed.split(",")]
    try:
        choose(names, [], {})
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal)) from None
    return names


def _print(report: "Report") -> None:
    off = [(name, f"off: {why}") for name, why in report["faults_off"].items()]
    output.say("")
    output.print_table(("Fault", "Injected"), [*report["faults"].items(), *off])
    output.say("")
    output.print_checks("Violations", map(itemgetter("ok", "name", "count"), report["checks"]))
    for check in report["checks"]:
        if check["violations"]:
            output.say("\n  ".join([f"\n{check['name']}:", *check["violations"]]))
    if report["error"]:
        output.complain(f"\n{report['error']}")
    output.say(
        f"\nThe run {'passed' if report['ok'] else 'FAILED'} in {report['seconds']:.0f} s: "
        f"{sum(report['faults'].values()):,} faults, {report['invocations']:,} invocations "
        f"({report['logged']:,} of them logged), and a longest wait of {report['longest_wait']} s."
    )
    if report["evidence"]:
        output.say(f"Evidence: {report['evidence']}")
    output.say(f"To repeat it: {report['command']}")
