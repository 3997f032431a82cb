"""perdure contain: refusing the calls of an agent, a session or a machine."""

from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.arguments import Note
from perdure_cli.output import AsJson
from perdure_cli.remote import ask_policy
from perdure_contracts.rules import Measure

if TYPE_CHECKING:
    from perdure._api import Document
    from perdure._policy import Policy

commands = typer.Typer()
contain = typer.Typer(help="Quarantine, restrict, lock down, and lift that.", no_args_is_help=True)
commands.add_typer(contain, name="contain")

Agent = Annotated[
    str | None, typer.Argument(metavar="[AGENT]", help="Type/name, or app/Type/name.")
]
Session = Annotated[str | None, typer.Option(metavar="ID", help="A session, in place of an agent.")]
Machine = Annotated[
    str | None, typer.Option(metavar="NAME", help="A machine, in place of an agent.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Even an agent with no log: a new or an ephemeral one.")
]

_STATES: dict[Measure, str] = {
    "quarantine": "quarantined",
    "restrict": "restricted",
    "lockdown": "locked down",
}


@contain.command()
def quarantine(
    agent: Agent = None,
    machine: Machine = None,
    note: Note = "",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Refuse every call of an agent or a machine."""
    _impose("quarantine", _target(agent=agent, machine=machine), note, force, as_json)


@contain.command()
def lockdown(
    agent: Agent = None,
    session: Session = None,
    note: Note = "",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Refuse every call of a session. A durable agent is one session."""
    _impose("lockdown", _target(agent=agent, session=session), note, force, as_json)


@contain.command()
def restrict(
    agent: Agent = None,
    session: Session = None,
    machine: Machine = None,
    note: Note = "",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Let through only the tools that the workspace's settings list as safe."""
    target = _target(agent=agent, session=session, machine=machine)
    _impose("restrict", target, note, force, as_json)


@contain.command()
def lift(
    agent: Agent = None,
    session: Session = None,
    machine: Machine = None,
    only: Annotated[Measure | None, typer.Option(help="Leave its other measures.")] = None,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Lift its containment, also a rule's lockdown. Needs an admin."""
    scope, name = _target(agent=agent, session=session, machine=machine)
    lifted = ask_policy(lambda policy: policy.lift(scope, name, only, note))
    if as_json:
        output.print_json(lifted)
        return
    for each in lifted:
        output.say(f"The {each['scope']} {each['name']} is no longer {_STATES[each['measure']]}.")


@contain.command("list")
def list_containment(as_json: AsJson = False) -> None:
    """List the measures in force."""
    fields = ("scope", "name", "measure", "by", "at", "note")
    output.print_list(_gather(history=False), fields, as_json)


@contain.command()
def history(as_json: AsJson = False) -> None:
    """List every measure that was imposed or lifted, newest first."""
    changes = _gather(history=True)
    if not as_json:
        changes = [each | {"change": "lifted" if each["lifted"] else "imposed"} for each in changes]
    output.print_list(changes, ("at", "change", "measure", "scope", "name", "by", "note"), as_json)


def _target(**names: str | None) -> tuple[str, str]:
    given = [(scope, name) for scope, name in names.items() if name is not None]
    if len(given) != 1:
        ways = ("AGENT" if scope == "agent" else f"--{scope}" for scope in names)
        raise typer.BadParameter(f"Give just one of {', '.join(ways)}.")
    if "/" not in (names.get("agent") or "/"):
        others = " or ".join(f"--{scope}" for scope in names if scope != "agent")
        raise typer.BadParameter(f"Write an agent as Type/name, or put {others} before this name.")
    return given[0]


def _impose(
    measure: Measure, target: tuple[str, str], note: str, force: bool, as_json: bool
) -> None:
    imposed = ask_policy(lambda policy: policy.impose(measure, *target, note, force))
    if imposed["warning"]:
        output.complain(imposed["warning"])
    if as_json:
        output.print_json(imposed)
    else:
        since = f"by {imposed['by']}, since {imposed['at']}"
        output.say(f"The {imposed['scope']} {imposed['name']} is {_STATES[measure]}, {since}.")


def _gather(*, history: bool) -> list["Document"]:
    async def gather(policy: "Policy") -> list["Document"]:
        return [each async for each in policy.containment(history=history)]

    return ask_policy(gather)
