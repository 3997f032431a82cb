"""What the gateway is to a client: JSON in, JSON or the client's own errors out."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from perdure.errors import InvocationFailed, RequestError
from perdure.testing import _requests
from perdure.testing._resident import Resident
from perdure.testing._views import name_of
from perdure.testing._world import World
from perdure_contracts.executor_api import InvokeRequest
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Refusal


class Door:
    def __init__(self, world: World) -> None:
        self._world = world
        self._keys = (f"test-{number}" for number in itertools.count(1))

    @contextlib.contextmanager
    def asking(self) -> Iterator[World]:
        try:
            with self._world.acting():
                yield self._world
        except Refusal as refusal:
            raise RequestError(refusal.code, refusal.detail) from None

    async def settle(self) -> None:
        await self._world.wait("its agents to be still", lambda: True)

    async def invoke(self, agent: str, method: str, args: bytes, key: str | None) -> str:
        request = self._request(agent, method, args, key)
        with self.asking() as world:
            accepted = _requests.invoke(world, request)
        if isinstance(accepted, Result):
            return _value(accepted)
        return await self._result(accepted, request.key, f"{method}()")

    async def send(self, agent: str, method: str, args: bytes, key: str | None, **when: Any) -> str:
        request = self._request(agent, method, args, key, detached=True, **when)
        with self.asking() as world:
            _requests.invoke(world, request)
        await self.settle()
        return request.key

    async def result(self, agent: str, key: str) -> str:
        with self.asking() as world:
            resident = _requests.known(_requests.existing(world, agent), key)
        return await self._result(resident, key, f"the invocation {key!r}")

    def _request(
        self, agent: str, method: str, args: bytes, key: str | None, **more: Any
    ) -> InvokeRequest:
        key = next(self._keys) if key is None else key
        return InvokeRequest(
            agent=agent, method=method, args=args.decode(), key=key, caller=_requests.BY, **more
        )

    async def _result(self, resident: Resident, key: str, what: str) -> str:
        await self._world.wait(f"{what} of {name_of(resident)}", lambda: resident.finish_of(key))
        finish = resident.finish_of(key)
        assert finish
        return _value(finish)


def _value(result: Result) -> str:
    if result.error is None:
        return str(result.result)
    failed = InvocationFailed(result.error.type, result.error.message, result.error.traceback)
    failed.add_note(result.error.traceback)  # So that pytest shows where the agent raised.
    raise failed
