"""`perdure machines`: the developers' machines of a workspace."""

from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output, reports
from perdure_cli.output import AsJson
from perdure_cli.remote import ask

if TYPE_CHECKING:
    from perdure._api import Api, Document
    from perdure._machines import Machines

commands = typer.Typer()
machines = typer.Typer(help="Invite, list and revoke developers' machines.", no_args_is_help=True)
commands.add_typer(machines, name="machines")

Name = Annotated[str, typer.Argument(metavar="NAME", help="As rules and the record know it.")]


@machines.command()
def invite(
    name: Name,
    expires: Annotated[str, typer.Option(metavar="DURATION", help="Such as 10m or 7d.")] = "1d",
    as_json: AsJson = False,
) -> None:
    """Print a token with which one machine runs `perdure guard enrol`, once."""
    from perdure_gate.rules.reading import seconds_of

    if not (seconds := seconds_of(expires)):
        raise typer.BadParameter("Write --expires with a unit, such as 10m, 12h or 7d.")
    invitation = ask(lambda api: _of(api).invite(name, seconds))
    if as_json:
        output.print_json(invitation)
    else:
        output.say(invitation["token"])


@machines.command("list")
def list_machines(as_json: AsJson = False) -> None:
    """List the machines, with their clients and what needs attention."""

    async def every(api: "Api") -> list["Document"]:
        return [machine async for machine in _of(api).each()]

    found = ask(every)
    if as_json:
        output.print_json(found)
    elif found:
        headings = ("NAME", "STATE", "LAST SEEN", "WIRED", "SHADOW AI", "FINDINGS", "ATTENTION")
        output.print_table(headings, map(_row, found))
    else:
        output.say("There are no machines. `perdure machines invite NAME` lets one enrol.")


@machines.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a machine, and its last report."""
    machine = ask(lambda api: _of(api).show(name))
    if as_json:
        output.print_json(machine)
        return
    output.say(f"{name} is {_state(machine)}. Last seen: {machine['last_seen'] or 'never'}.")
    if report := machine["report"]:
        output.say(
            f"{report['user']} runs perdure {report['release']} on {report['platform']}, with "
            f"revision {report['revision']} of the rules. It fails {report['failure_mode']}."
        )
        for fault in report["faults"]:
            output.say(f"Fault: {fault['detail']}")
        reports.show_scan(report)


@machines.command()
def revoke(name: Name) -> None:
    """Revoke a machine's token, credential and key. Its entries so far still verify."""
    ask(lambda api: _of(api).revoke(name))
    output.say(f'The machine "{name}" is revoked.')


def _of(api: "Api") -> "Machines":
    from perdure._machines import Machines

    return Machines(api)


def _state(machine: "Document") -> str:
    is_offline = machine["state"] == "enrolled" and not machine["online"]
    measures = (f"under {measure}" for measure in machine["contained"])
    return ", ".join([machine["state"], *["offline"] * is_offline, *measures])


def _row(machine: "Document") -> tuple[object, ...]:
    row = (machine["name"], _state(machine), machine["last_seen"] or "")
    if not (report := machine["report"]):
        return row
    attention = [
        *["inline enforcement quiet"] * bool(report["quiet"]),
        *(fault["kind"] for fault in report["faults"]),
        *(f"wiring of {client['name']}" for client in report["clients"] if client["fault"]),
    ]
    wired, shadow = (", ".join(each["name"] for each in report[of]) for of in ("clients", "shadow"))
    findings = len(report["findings"]) + report["findings_left_out"]
    return (*row, wired, shadow, findings, ", ".join(attention))
