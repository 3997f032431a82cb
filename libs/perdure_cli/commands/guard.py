"""`perdure guard`: this machine's coding agents, under the rules."""

import json
import shlex
import sys
import textwrap
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from perdure_cli import exporting, output
from perdure_cli.commands import browser, enrolment
from perdure_cli.guard import run
from perdure_cli.output import AsJson

commands = typer.Typer()
guard = typer.Typer(help="Put this machine's coding agents under the rules.", no_args_is_help=True)
commands.add_typer(guard, name="guard")
guard.add_typer(enrolment.verbs)
guard.add_typer(browser.verbs)


class FailureMode(StrEnum):
    OPEN = "open"
    CLOSED = "closed"


Clients = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CLIENT]...",
        help="claude-code, cursor, codex, copilot, antigravity, devin, gemini, hermes or "
        "openclaw. By default, all that are here.",
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
SessionId = Annotated[
    str, typer.Argument(metavar="SESSION", help="As `perdure guard log` shows it.")
]


@guard.command()
def install(
    clients: Clients = None, dry_run: DryRun = False, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Wire the clients' hooks and MCP servers, and start the guard now and at login."""
    _change("install", clients or [], dry_run, yes, as_json)


@guard.command()
def uninstall(
    clients: Clients = None, dry_run: DryRun = False, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Undo `install`. The rules and the record stay."""
    _change("uninstall", clients or [], dry_run, yes, as_json)


@guard.command()
def start(
    rules: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Stand alone, and follow this file."),
    ] = None,
    fail: Annotated[
        FailureMode | None, typer.Option(help="Allow, or refuse, a call that cannot be judged.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start the daemon. Its options are remembered, and apply at once if it is running."""
    closed = None if fail is None else fail is FailureMode.CLOSED
    _show_status(run("start", rules=rules and str(rules.absolute()), closed=closed), as_json)


@guard.command()
def stop() -> None:
    """Stop the daemon, and close its HTTP port. The next hook starts it again."""
    output.say("Stopped." if run("stop") else "The guard is not running.")


@guard.command()
def status(as_json: AsJson = False) -> None:
    """Show the daemon, its rules, and the sessions that are contained."""
    _show_status(found := run("status"), as_json)
    raise typer.Exit(0 if found["running"] else 1)


@guard.command()
def log(
    limit: Annotated[int, typer.Option(min=1, help="How many entries.")] = 100,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write it all to a new file, for `perdure record verify`."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the newest entries of this machine's signed record."""
    if export:
        exporting.refuse_if_taken(export)
        key = run("export", file=str(export.absolute()))
        output.say(json.dumps({"key": key}) if as_json else f"Wrote {export}. Its key is {key}.")
    elif as_json:
        for entry in run("log", count=limit):
            output.print_json(entry)
    else:
        headings = ("#", "TIME", "SESSION", "KIND", "OUTCOME", "WHAT")
        output.print_table(headings, map(_row, run("log", count=limit)))


@guard.command()
def restrict(session: SessionId) -> None:
    """Restrict a session to safe tools, as /safely does."""
    run("restrict", session=session)
    output.say(f"{session} is restricted.")


@guard.command()
def lift(session: SessionId) -> None:
    """Lift a session's lockdown or restriction."""
    output.say(f"Lifted from {session}: {', '.join(run('lift', session=session))}.")


def _change(verb: str, clients: list[str], dry_run: bool, yes: bool, as_json: bool) -> None:
    asks = sys.stdin.isatty() and not (yes or dry_run or as_json)
    if asks and _show_changes(run(verb, clients=clients, dry_run=True)):
        typer.confirm("Make these changes?", default=True, abort=True)
    report = run(verb, clients=clients, dry_run=dry_run)
    if as_json:
        output.print_json(report)
    else:
        if not asks:
            _show_changes(report)
        _show_outcome(verb, report, dry_run)
    for fault in report["faults"]:
        output.complain(fault)
    raise typer.Exit(1 if report["faults"] else 0)


def _show_changes(report: dict[str, Any]) -> bool:
    for change in report["changes"]:
        output.say(f"{change['client']}: {change['action']} {change['path']}")
        if change["diff"]:
            output.say(textwrap.indent(change["diff"], "    "))
    return bool(report["changes"])


def _show_outcome(verb: str, report: dict[str, Any], dry_run: bool) -> None:
    if dry_run or not report["changes"]:
        output.say("Nothing was changed.")
    if not dry_run and report["clients"]:
        done = "Wired" if verb == "install" else "No longer wired"
        output.say(f"{done}: {', '.join(report['clients'])}.")
    if "status" in report:
        _show_status(report["status"], as_json=False)
        for step in report["next_steps"]:
            output.say(step)


def _show_status(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json(found)
        return
    if not found["running"]:
        output.say(f"The guard is not running in {found['home']}. `perdure guard start` starts it.")
    else:
        output.say(f"The guard runs as process {found['pid']}, and fails {found['failure_mode']}.")
        if source := found.get("rules_file") or found.get("workspace"):
            output.say(f"Rules: {found['rules']} from {source}, revision {found['revision']}.")
        else:
            file = shlex.quote(str(Path(found["home"], "rules.yaml")))
            output.say(
                f"It has no rules, and only records. For some, run `perdure rules init {file}` and "
                f"`perdure guard start --rules {file}`."
            )
        for fault in filter(None, (found.get("rules_fault"), found["record_fault"])):
            output.complain(fault)
        if found.get("unsent"):
            output.say(f"Entries that wait to be sent: {found['unsent']:,}.")
        for fault in found.get("workspace_faults", ()):
            output.complain(f"{fault['detail']} {fault['fix']}")
    if found["contained"]:
        output.print_list(found["contained"], ("session", "measure", "by"))


def _row(entry: dict[str, Any]) -> tuple[object, ...]:
    call, verdict = entry.get("call", {}), entry.get("verdict", {})
    outcome = " ".join([verdict.get("action", ""), *verdict.get("rules", ())]).strip()
    what = [call.get("tool", {}).get("name"), entry.get("name"), entry.get("text")]
    if args := call.get("args"):
        what.insert(1, json.dumps(args.get("command", args), ensure_ascii=False))
    return (
        entry["index"],
        f"{datetime.fromtimestamp(entry['at'] / 1e6):%m-%d %H:%M:%S}",
        entry.get("session", ""),
        entry["kind"],
        " ".join(filter(None, (outcome, entry.get("action")))),
        textwrap.shorten(" ".join(filter(None, what)), 100, placeholder=" ..."),
    )
