"""perdure proposals: the rules that investigators propose."""

from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.arguments import Note
from perdure_cli.backtest_lines import describe_change, describe_summary
from perdure_cli.output import AsJson
from perdure_cli.remote import ask_policy

if TYPE_CHECKING:
    from perdure._api import Document
    from perdure._policy import Policy

commands = typer.Typer()
proposals = typer.Typer(help="See, accept and dismiss proposed rules.", no_args_is_help=True)
commands.add_typer(proposals, name="proposals")

Id = Annotated[str, typer.Argument(metavar="ID", help="From `perdure proposals list`.")]


@proposals.command("list")
def list_proposals(
    decided_too: Annotated[bool, typer.Option("--all", help="Also the decided ones.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the rules that wait for a person, oldest first."""

    async def gather(policy: "Policy") -> list["Document"]:
        return [each async for each in policy.proposals(None if decided_too else "pending")]

    found = ask_policy(gather)
    if as_json:
        output.print_json(found)
    else:
        output.print_table(
            ("ID", "STATE", "PROPOSED", "RULE", "ACTION", "MATCHES"), map(_row, found)
        )


@proposals.command()
def show(proposal_id: Id, as_json: AsJson = False) -> None:
    """Show a proposed rule, the flags that it came with, and its backtest."""
    proposal = ask_policy(lambda policy: policy.proposal(proposal_id))
    if as_json:
        output.print_json(proposal)
        return
    by = proposal["decided_by"] and f" by {proposal['decided_by']}"
    output.say(f"Proposal {proposal['id']}, {proposal['state']}{by}. A model wrote this rule:")
    for name, text in proposal["rule"].items():
        # With every character that could hide in it spelt out.
        output.say(f"  {name}: {text!a}")
    for index in proposal["flags"]:
        output.say(f"Why: perdure record show {index}")
    backtest = proposal["backtest"]
    for line in (*describe_summary(backtest), *map(describe_change, backtest["changes"])):
        output.say(line)


@proposals.command()
def accept(proposal_id: Id, note: Note = "", as_json: AsJson = False) -> None:
    """Add a proposed rule to those in force, as a new revision."""
    proposal = ask_policy(lambda policy: policy.decide(proposal_id, "accept", note))
    if as_json:
        output.print_json(proposal)
    else:
        output.say(
            f"Revision {proposal['revision']} has the rule. "
            "Bring your own file up to date from `perdure rules show`."
        )


@proposals.command()
def dismiss(proposal_id: Id, note: Note = "", as_json: AsJson = False) -> None:
    """Turn a proposed rule down."""
    proposal = ask_policy(lambda policy: policy.decide(proposal_id, "dismiss", note))
    if as_json:
        output.print_json(proposal)
    else:
        output.say(f"The proposal {proposal_id} is dismissed.")


def _row(proposal: "Document") -> tuple[object, ...]:
    rule, summary = proposal["rule"], proposal["backtest"]["summary"]
    matches = f"{summary['matches'][rule['id']]:,} of {summary['calls']:,}"
    return proposal["id"], proposal["state"], proposal["at"], rule["id"], rule["action"], matches
