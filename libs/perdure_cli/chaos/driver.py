"""Making invocations as a user's client would, and writing down what it hears."""

import asyncio
import itertools
import json
import time
from collections.abc import Callable

from perdure._api import Api, Document
from perdure.errors import InvocationFailed, RequestError
from perdure_cli.chaos.history import History, Operation
from perdure_cli.chaos.waiting import patiently
from perdure_cli.chaos.workloads import Caller, is_logged


class Driver:
    def __init__(self, connect: Callable[[], Api], history: History, run: str) -> None:
        self.answered = 0
        self.refused = 0
        self._connect = connect
        self._history = history
        self._keys = (f"{run}-{number}" for number in itertools.count())
        self._began = time.monotonic()
        self._open: dict[str, Operation] = {}
        self._next_turn = 0.0
        self._stopping = False

    def now(self) -> float:
        return time.monotonic() - self._began

    def longest_wait(self) -> float:
        """For how long the oldest unanswered invocation has been waiting."""
        return max((self.now() - one.began for one in self._open.values()), default=0)

    async def perform(self, api: Api, operation: Operation) -> Operation:
        """Send it, with one key, until it has an answer other than "try again"."""
        operation.key, operation.began = next(self._keys), self.now()
        self._open[operation.key] = operation
        try:
            await patiently(lambda: _send(api, operation))
        except InvocationFailed as error:
            operation.outcome, operation.result = "failed", str(error)
        except RequestError as error:
            operation.outcome, operation.result = "refused", f"{error.code}: {error}"
        finally:
            del self._open[operation.key]
        operation.ended = self.now()
        return operation

    async def drive(self, callers: list[Caller], app: Document, rate: float) -> None:
        """Until `stop`, at about `rate` invocations a second in all."""
        self._next_turn = self.now()
        await asyncio.gather(*(self._call(caller, app, 1 / rate) for caller in callers))

    def stop(self) -> None:
        """Begin no more. Those that are on their way go on."""
        self._stopping = True

    async def _call(self, caller: Caller, app: Document, interval: float) -> None:
        # A client each, since httpx searches all of a pool's connections for every request.
        async with self._connect() as api:
            for operation in caller:
                # Turns that an outage has cost are made up for afterwards.
                self._next_turn += interval
                await asyncio.sleep(self._next_turn - self.now())
                if self._stopping:
                    return
                operation.logged = is_logged(operation, app)
                self._history.operations.append(operation)
                await self.perform(api, operation)
                if operation.outcome == "refused":
                    self.refused += 1
                    return
                self.answered += 1


async def _send(api: Api, operation: Operation) -> None:
    request = operation.agent, operation.method, json.dumps(operation.args).encode(), operation.key
    if operation.waits:
        operation.result = json.loads(await api.invoke(*request))
        operation.outcome = "ok"
    else:
        await api.send(*request)
        operation.outcome = "accepted"
