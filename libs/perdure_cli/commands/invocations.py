"""perdure invoke and cancel."""

import asyncio
import contextlib
import shlex
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from perdure.errors import InvocationFailed, RequestError
from perdure_cli import output
from perdure_cli.arguments import Arguments, At, Method, Zone, read_json
from perdure_cli.remote import Agent, ask
from perdure_contracts.problems import Code

if TYPE_CHECKING:
    from perdure._api import Api

_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 2, 30

commands = typer.Typer()


@commands.command()
def invoke(
    agent: Agent,
    method: Method,
    arguments: Arguments = "{}",
    key: Annotated[
        str | None, typer.Option(help="Idempotency key. The same key joins the same invocation.")
    ] = None,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Print the key as soon as it is in the log.")
    ] = False,
    progress: Annotated[
        bool, typer.Option("--progress", help="Print its progress to standard error.")
    ] = False,
    at: At = None,
    zone: Zone = None,
    as_json: output.AlwaysJson = False,
) -> None:
    """Invoke an agent's method, and print the result as JSON. With --at, print the key."""
    from perdure_contracts.http import new_key

    if zone is not None and at is None:
        raise typer.BadParameter("--zone is the zone of --at. Give both.")
    if progress and (no_wait or at is not None):
        raise typer.BadParameter("--progress waits, so it cannot go with --no-wait or --at.")
    key = new_key() if key is None else key
    call = agent, method, read_json(arguments), key
    with _explaining_failure(agent, method, key):
        if at is not None:
            output.print_json(ask(lambda api: api.schedule(*call, at=at, zone=zone)))
        elif no_wait:
            output.print_json(ask(lambda api: api.send(*call)))
        elif progress:
            output.say(_await(agent, lambda api: api.invoke_with_progress(*call, output.complain)))
        else:
            output.say(_await(agent, lambda api: api.invoke(*call)))


@commands.command()
def cancel(
    agent: Agent,
    key: Annotated[
        str | None,
        typer.Argument(metavar="KEY", help="Its key. By default, the one that is running."),
    ] = None,
) -> None:
    """Cancel an invocation. One that is running gets asyncio.CancelledError, and may clean up."""
    ask(lambda api: api.cancel(agent, key))
    which = "The running invocation" if key is None else f"The invocation {key!r}"
    output.say(f"{which} of {agent} is cancelled.")


def _await(agent: str, result: Callable[["Api"], Awaitable[str]]) -> str:
    async def work(api: "Api") -> str:
        telling = asyncio.create_task(_tell_of_holds(api, agent))
        try:
            return await result(api)
        finally:
            telling.cancel()

    return ask(work)


async def _tell_of_holds(api: "Api", agent: str) -> None:
    """A hold may last for days, and would look like a hang."""
    told: set[str] = set()
    pause = _FIRST_LOOK_SECONDS
    while True:
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LAST_LOOK_SECONDS)
        with contextlib.suppress(RequestError):
            for hold in set((await api.inspect(agent, patient=False))["holds"]) - told:
                told.add(hold)
                output.complain(f"{agent} waits for an approval: perdure holds show {hold}")


@contextlib.contextmanager
def _explaining_failure(agent: str, method: str, key: str) -> Iterator[None]:
    to_join = f"The invocation may still run. To join it, repeat with --key {shlex.quote(key)}"
    try:
        yield
    except InvocationFailed as failure:
        # A traceback is the agent's own, and long. The log has it.
        output.complain(f"{method} failed with {failure}")
        output.complain(f"To see where, run: perdure oplog {shlex.quote(agent)} --full")
        raise typer.Exit(1) from None
    except RequestError as error:
        if error.code != Code.UNAVAILABLE:
            raise
        raise RequestError(error.code, f"{error}\n{to_join}") from None
    except KeyboardInterrupt:
        output.complain(to_join)
        raise
