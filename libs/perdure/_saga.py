"""Undoing the steps that succeeded, when a later one fails."""

import functools
from collections.abc import Awaitable, Callable
from typing import ParamSpec, Self

P = ParamSpec("P")


class Saga:
    """If the block raises or is cancelled, the compensations run, the newest first.

        async with perdure.Saga() as saga:
            seat = await book_flight(trip)
            saga.compensate(cancel_flight, seat)
            await book_hotel(trip)

    One that fails does not stop the rest. Their errors are then raised in a group with the block's.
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
        failures = []
        while self._compensations:
            try:
                await self._compensations.pop()()
            except Exception as failure:  # noqa: BLE001 - raised below, once all have been tried
                failures.append(failure)
        if failures:
            said = "; ".join(map(str, failures))
            raise BaseExceptionGroup(f"A saga was not wholly undone: {said}", [error, *failures])
