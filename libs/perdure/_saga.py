"""Undoing the steps that succeeded, when a later one fails."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import ParamSpec, Self

from perdure_replay.loop import DeterministicLoop

P = ParamSpec("P")


class Saga:
    """If the block raises or is cancelled, the compensations run, the newest first.

        async with perdure.Saga() as saga:
            seat = await book_flight(trip)
            saga.compensate(cancel_flight, seat)
            await book_hotel(trip)

    Neither a failure nor a cancellation stops the rest. Their errors are then raised in a group
    with the block's.
    """

    def __init__(self) -> None:
        self._compensations: list[Callable[[], Awaitable[object]]] = []

    def compensate(
        self, undo: Callable[P, Awaitable[object]], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        if not callable(undo):
            raise TypeError("Pass the tool itself, as in saga.compensate(refund, order).")
        self._compensations.append(functools.partial(undo, *args, **kwargs))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        # GeneratorExit only says that this copy of the agent is being unloaded.
        if error is None or isinstance(error, GeneratorExit):
            return
        failures: list[Exception] = []
        with _unhurried():
            undoing = asyncio.create_task(self._undo(failures))
            cancelled = None
            while not undoing.done():
                try:
                    await asyncio.wait([undoing])
                except asyncio.CancelledError as cancellation:
                    cancelled = cancellation  # Half undone is the one state to avoid.
        if failures:
            said = "; ".join(map(str, failures))
            raise BaseExceptionGroup(f"A saga was not wholly undone: {said}", [error, *failures])
        if cancelled:
            raise cancelled

    async def _undo(self, failures: list[Exception]) -> None:
        while self._compensations:
            try:
                await self._compensations.pop()()
            except Exception as failure:  # noqa: BLE001 - raised once all have been tried
                failures.append(failure)


def _unhurried() -> AbstractContextManager[None]:
    loop = asyncio.get_running_loop()
    return loop.unhurried() if isinstance(loop, DeterministicLoop) else nullcontext()
