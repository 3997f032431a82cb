"""perdure card: what an agent may do."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output
from perdure_cli.arguments import read_yaml
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask

if TYPE_CHECKING:
    from perdure._api import Document

commands = typer.Typer()
card = typer.Typer(help="Show, grant and revoke an agent's cards.", no_args_is_help=True)
commands.add_typer(card, name="card")

_LISTS = {
    ("lowerBound", "positive"): "allow",
    ("lowerBound", "negative"): "except",
    ("upperBound", "positive"): "at most",
    ("upperBound", "negative"): "deny",
}


@card.command()
def show(agent: Agent, as_json: AsJson = False) -> None:
    """Show the cards that an agent holds, and those that it has passed on."""
    inspection = ask(lambda api: api.inspect(agent))
    if as_json:
        output.print_json({field: inspection[field] for field in ("cards", "revoked", "loans")})
        return
    if not inspection["cards"]:
        output.say(f"{agent} holds no card, so every call of its is denied.")
    for held in inspection["cards"]:
        output.say(f"{held['id']}, {'derived' if held['derived'] else 'granted'} by {held['by']}")
        for (bound, sign), word in _LISTS.items():
            for each in held["card"][bound][sign]:
                output.say(f"  {word:<8} {each}")
    for loan in inspection["loans"]:
        output.say(f"Passed on to {loan['to']}: {loan['id']}, from {', '.join(loan['parents'])}")
    if inspection["revoked"]:
        output.say(f"Revoked: {', '.join(inspection['revoked'])}")


@card.command()
def grant(
    agent: Agent,
    grants: Annotated[
        list[str] | None,
        typer.Argument(metavar="GRANT...", help="class(owner) @ recipient : verb : resource"),
    ] = None,
    deny: Annotated[
        list[str] | None,
        typer.Option(metavar="GRANT", help="Deny it, whatever any card allows. May be repeated."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option(help="A card in YAML, written as initialCard is.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give an agent one more card, and print its id."""
    if bool(grants or deny) == bool(file):
        raise typer.BadParameter("Give grants and --deny, or else --file.")
    written = {"lowerBound": {"positive": grants or []}, "upperBound": {"negative": deny or []}}
    new = _read_card(file) if file else written
    card_id = ask(lambda api: api.grant(agent, new))
    if as_json:
        output.print_json({"id": card_id})
    else:
        output.say(card_id)


@card.command()
def revoke(
    agent: Agent,
    card_id: Annotated[str, typer.Argument(metavar="ID", help="From `perdure card show`.")],
) -> None:
    """Revoke a card, and all that were derived from it."""
    ask(lambda api: api.revoke(agent, card_id))
    output.say(f"The card {card_id} of {agent} is revoked.")


def _read_card(path: Path) -> "Document":
    from perdure_contracts.manifest import Card
    from perdure_gate import documents

    return documents.load(read_yaml(path), str(path), Card).value.model_dump(mode="json")
