"""perdure holds: the calls that wait for a decider."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perdure_cli import output
from perdure_cli.arguments import Note
from perdure_cli.output import AsJson
from perdure_cli.remote import ask

if TYPE_CHECKING:
    from perdure._api import Api, Document
    from perdure._holds import Holds

commands = typer.Typer()
holds = typer.Typer(help="See, approve and deny held calls.", no_args_is_help=True)
commands.add_typer(holds, name="holds")

Id = Annotated[str, typer.Argument(metavar="ID", help="From `perdure holds list`.")]
All = Annotated[bool, typer.Option("--all", help="Also those that are decided, newest first.")]

_GAP = re.compile(" {8,}")


@holds.command("list")
def list_holds(decided_too: All = False, as_json: AsJson = False) -> None:
    """List the pending holds, oldest first."""
    states = ("pending", "decided") if decided_too else ("pending",)

    async def gather(api: "Api") -> list["Document"]:
        # By id, since one may be decided between two pages.
        found = {hold["id"]: hold for state in states async for hold in _routes(api).each(state)}
        return list(found.values())

    found = ask(gather)
    if as_json:
        output.print_json(found)
    else:
        headings = ("ID", "STATE", "CALLER", "TOOL", "RULES", "UNTIL", "ARGUMENTS")
        output.print_table(headings, ([_one_line(cell) for cell in _row(hold)] for hold in found))


@holds.command()
def show(hold_id: Id, as_json: AsJson = False) -> None:
    """Show a hold, with the whole of its call's arguments."""
    hold = ask(lambda api: _routes(api).show(hold_id))
    if as_json:
        output.print_json(hold)
        return
    for label, value in _fields(hold):
        if value:
            output.say(f"{label:<11}{_one_line(value)}")
    output.say("Arguments")
    for line in json.dumps(hold["args"], indent=2, ensure_ascii=False).split("\n"):
        text = line.lstrip(" ")
        output.say(f"  {line.removesuffix(text)}{_one_line(text)}")


@holds.command()
def approve(hold_id: Id, note: Note = "", as_json: AsJson = False) -> None:
    """Let a held call go on, with the arguments that it has."""
    _decide(hold_id, "approve", note, as_json)


@holds.command()
def deny(hold_id: Id, note: Note = "", as_json: AsJson = False) -> None:
    """Refuse a held call."""
    _decide(hold_id, "deny", note, as_json)


def _decide(hold_id: str, verb: str, note: str, as_json: bool) -> None:
    hold = ask(lambda api: _routes(api).decide(hold_id, verb, note))
    if as_json:
        output.print_json(hold)
    else:
        output.say(_one_line(f"The call to {_tool(hold)} in hold {hold_id} is {hold['state']}."))


def _routes(api: "Api") -> "Holds":
    from perdure._holds import Holds

    return Holds(api)


def _row(hold: "Document") -> tuple[str, ...]:
    caller = hold["call"]["session"]["id"] or hold["credential"]
    rules = ", ".join(each["rule"] for each in hold["asks"])
    return hold["id"], hold["state"], caller, _tool(hold), rules, hold["until"], hold["preview"]


def _fields(hold: "Document") -> Iterator[tuple[str, Any]]:
    call = hold["call"]
    yield "Hold", hold["id"]
    yield "State", hold["state"]
    yield "Tool", _tool(hold)
    yield "Source", f"{call['source']} {call['client']}".strip()
    yield "Session", call["session"]["id"]
    yield "Machine", call["machine"]["name"]
    yield "User", call["user"]["name"]
    yield "Folder", call["cwd"]
    yield "Made with", hold["credential"]
    for each in hold["asks"]:
        yield "Rule", f"{each['rule']} (for the {each['decider']}) {each['reason']}".strip()
    yield "Opened", hold["opened_at"]
    yield "Until", f"{hold['until']}, then {hold['on_timeout']}"
    yield "Passed on", hold["passed"]
    if ruling := hold["ruling"]:
        yield "Ruled", hold["ruled_at"]
        yield "By", f"{ruling['by']} ({ruling['how']})" if ruling["by"] else ruling["how"]
        yield "Note", ruling["note"]
    yield "Result", call["result"] and call["result"]["text"]


def _tool(hold: "Document") -> str:
    tool = hold["call"]["tool"]
    return "/".join(filter(None, (tool["server"], tool["name"])))


def _one_line(text: str) -> str:
    """With nothing invisible, and no gap that could wrap what follows into a line of its own."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return _GAP.sub(lambda gap: f" [{len(gap[0])} spaces] ", visible)
