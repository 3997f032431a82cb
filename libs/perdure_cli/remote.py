"""Running a command's work against the gateway."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from perdure._api import Api
    from perdure._policy import Policy

T = TypeVar("T")

Agent = Annotated[
    str, typer.Argument(metavar="AGENT", help="Type/name, or app/Type/name.", show_default=False)
]


def ask(work: Callable[["Api"], Awaitable[T]]) -> T:
    # Imported late, so that a command that needs no stack does not wait for them.
    import asyncio

    from perdure._api import Api

    async def connected() -> T:
        async with Api() as api:
            return await work(api)

    return asyncio.run(connected())


def ask_policy(work: Callable[["Policy"], Awaitable[T]]) -> T:
    from perdure._policy import Policy

    return ask(lambda api: work(Policy(api)))
