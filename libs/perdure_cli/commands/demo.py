"""`perdure demo`."""

import tempfile
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output

if TYPE_CHECKING:
    from perdure_cli.mission.running import Report

commands = typer.Typer()

Evidence = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where to save it. [default: a new temporary folder]"),
]
InBrowser = Annotated[
    bool, typer.Option("--web", help="Watch it in a browser, where it waits after the kill.")
]
Shared = Annotated[
    bool, typer.Option("--shared", help="With --web: anyone may watch, start and resume it.")
]
Host = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="With --shared: where to listen. [default: 127.0.0.1]"),
]
Port = Annotated[
    int | None, typer.Option(min=1, max=65535, help="With --web. [default: a free one]")
]


@commands.command()
def demo(
    as_json: output.AsJson = False,
    evidence: Evidence = None,
    web: InBrowser = False,
    shared: Shared = False,
    host: Host = None,
    port: Port = None,
    app: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run the parcel mission: kill everything mid-call, recover, and check the policies held."""
    from perdure_cli.mission.launching import example

    if not web and (shared or port):
        raise typer.BadParameter("--shared and --port are for the page. Add --web.")
    if host and not shared:
        raise typer.BadParameter("Only a shared mission leaves this machine. Add --web --shared.")
    if web:
        _serve(app or example(), evidence, host or "127.0.0.1", port or 0, shared, as_json)
    else:
        _run(app or example(), _folder(evidence), as_json)


def _folder(evidence: Path | None) -> Path:
    if evidence:
        evidence.mkdir(parents=True, exist_ok=True)
    return (evidence or Path(tempfile.mkdtemp(prefix="perdure-evidence-"))).absolute()


def _serve(
    app: Path, evidence: Path | None, host: str, port: int, shared: bool, as_json: bool
) -> None:
    from perdure_cli import servers
    from perdure_cli.commands.console import has_browser, open_in_browser
    from perdure_cli.mission.web import Web

    # Now, while there is a terminal to show a download's progress.
    for server in (servers.NATS, servers.POSTGRES):
        servers.require(server)
    page, folder = Web(host, port, shared=shared), _folder(evidence)
    if as_json:
        output.print_json({"url": page.url, "evidence": str(folder)})
    else:
        output.say(f"The mission is at {page.url}\nEvidence goes to {folder}. Ctrl-C stops it all.")
    if has_browser() and not (shared or as_json):
        open_in_browser(page.url)
    page.serve(app, folder)


def _run(app: Path, folder: Path, as_json: bool) -> None:
    from perdure_cli.mission.running import run_mission
    from perdure_cli.mission.steps import Audience

    class Terminal(Audience):
        def say(self, line: str) -> None:
            output.say(line)

    report = run_mission(app, folder, Audience() if as_json else Terminal())
    if as_json:
        output.print_json(report)
    else:
        _print(report)
    if not report["ok"]:
        raise typer.Exit(1)


def _print(report: "Report") -> None:
    from perdure_cli.mission.running import CAVEAT
    from perdure_contracts.mission import REPLAY_FILE

    output.say("")
    output.print_checks("Seen", map(itemgetter("ok", "name", "saw"), report["checks"]))
    if report["error"]:
        output.complain(f"\n{report['error']}")
    if report["ok"]:
        output.say(f"\n{CAVEAT}")
    verdict = "passed" if report["ok"] else "FAILED"
    output.say(f"\nThe mission {verdict} in {report['seconds']} s. Evidence: {report['evidence']}")
    output.say(f"To step through it, open {REPLAY_FILE} there in a browser.")
