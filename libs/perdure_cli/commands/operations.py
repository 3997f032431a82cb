"""The commands of `perdure agent` that change an agent."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output, resuming
from perdure_cli.output import AsJson
from perdure_cli.remote import Agent, ask
from perdure_cli.updates import Move, Outcome, failures

if TYPE_CHECKING:
    from perdure._api import Api, Document

commands = typer.Typer()

To = Annotated[
    int | None,
    typer.Option(min=0, metavar="INDEX", help="Leave out this entry and all that follow it."),
]
Invocations = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Leave out the last N invocations.")
]


class Way(StrEnum):
    REPLAY = "replay"
    SNAPSHOT = "snapshot"


@commands.command()
def interrupt(agent: Agent) -> None:
    """Stop an agent where it is. Invocations queue until it is resumed."""
    ask(lambda api: api.interrupt(agent))
    output.say(f"{agent} is interrupted. `perdure agent resume` lets it go on.")


@commands.command()
def resume(agent: Agent) -> None:
    """Let an agent that has stopped go on, and see whether it does."""
    output.say(ask(lambda api: resuming.resume(api, agent)))


@commands.command()
def delete(agent: Agent) -> None:
    """Delete an agent, with its state, files and log."""
    ask(lambda api: api.delete_agent(agent))
    output.say(f"{agent} is deleted.")


@commands.command()
def revert(
    agent: Agent, to: To = None, invocations: Invocations = None, as_json: AsJson = False
) -> None:
    """Undo an agent's last invocation, or more. What its tools did outside stays done."""
    _check_cut(to, invocations)
    done = ask(lambda api: api.revert(agent, to, invocations))
    if as_json:
        output.print_json(done)
    else:
        output.say(f"{done['agent']} is as it was before entry {done['to']}.")


@commands.command()
def fork(
    agent: Agent,
    new: Annotated[str, typer.Argument(metavar="NEW", help="The copy's name, or Type/name.")],
    to: To = None,
    invocations: Invocations = None,
    as_json: AsJson = False,
) -> None:
    """Copy an agent, as it is or as it was, under a new name."""

    async def copy(api: "Api") -> "Document":
        app, agent_type, _ = await api.resolve(agent)
        return await api.fork(agent, _bare_name(new, app, agent_type), to, invocations)

    _check_cut(to, invocations)
    done = ask(copy)
    if as_json:
        output.print_json(done)
    else:
        output.say(f"{done['agent']} is a copy of {agent} as it was before entry {done['to']}.")


@commands.command()
def update(
    agent: Annotated[str | None, typer.Argument(metavar="AGENT", help="Type/name.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every agent, a few at a time.")] = False,
    app: Annotated[str | None, typer.Option(help="With --all: only this app's.")] = None,
    agent_type: Annotated[
        str | None, typer.Option("--type", help="With --all: only this type.")
    ] = None,
    by: Annotated[
        Way, typer.Option(help="Check its history, or carry its state over.")
    ] = Way.REPLAY,
    revision: Annotated[str | None, typer.Option(help="By default, the app's current one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Move agents to another revision. One that cannot be moved stays as it was."""
    if (agent is not None) == every or (not every and (app or agent_type)):
        raise typer.BadParameter("Name one agent, or else give --all, with --app or --type if any.")
    move = Move(revision, by)

    def tell(outcome: Outcome) -> None:
        if not as_json:
            (output.complain if outcome.error else output.say)(move.describe(outcome))

    async def work(api: "Api") -> list[Outcome]:
        if agent is None:
            return await move.each(api, app, agent_type, tell)
        tell(outcome := await move.one(api, str(await api.resolve(agent))))
        return [outcome]

    outcomes = ask(work)
    if as_json:
        output.print_json([outcome._asdict() for outcome in outcomes])
    elif every:
        output.say(f"Agents updated: {len(outcomes) - failures(outcomes)} of {len(outcomes)}.")
    raise typer.Exit(1 if failures(outcomes) else 0)


def _check_cut(to: int | None, invocations: int | None) -> None:
    if to is not None and invocations is not None:
        raise typer.BadParameter("Use --to or --invocations, not both.")


def _bare_name(new: str, app: str, agent_type: str) -> str:
    for prefix in (f"{app}/{agent_type}/", f"{agent_type}/"):
        if new.startswith(prefix):
            return new.removeprefix(prefix)
    if "/" in new:
        raise typer.BadParameter(
            f"A fork keeps its app and type. For a name that holds a /, write {agent_type}/{new}."
        )
    return new
