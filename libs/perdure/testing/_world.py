"""All the agents of one app, moved on until the test has what it waits for."""

import asyncio
import contextlib
import contextvars
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from perdure._definitions import ToolDefinition
from perdure._hosting.surroundings import printing_to_logs
from perdure.testing import _calls
from perdure.testing._code import Code
from perdure.testing._errors import Hang
from perdure.testing._loop import SkippingLoop
from perdure.testing._resident import Killed, Resident
from perdure.testing._views import describe_waits
from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant
from perdure_contracts.entries import End, Log
from perdure_contracts.policy import RuleSet
from perdure_gate.policy import Policy

_POLL_SECONDS = 0.001
_COURTESY_PASSES = 50
"""How often the test's other tasks may go first, before the clock moves."""


@dataclass
class Fakes:
    tools: dict[str, ToolDefinition] = field(default_factory=dict)
    http: Callable[[Any], Any] | None = None
    secrets: dict[str, str] = field(default_factory=dict)

    def copy(self) -> "Fakes":
        return Fakes(dict(self.tools), self.http, dict(self.secrets))


@dataclass(eq=False)
class _Waiter:
    what: str
    is_over: Callable[[], object]
    until: Instant | None
    done: asyncio.Future[None]
    jumps: int = 0


class World:
    def __init__(self, code: Code, start: Instant, rules: RuleSet | None) -> None:
        self.code = code
        self.loop = SkippingLoop(start)
        self.fakes = Fakes()
        self.policy = Policy()
        if rules:
            self.policy.apply(rules)
        self.held: dict[str, tuple[str, str]] = {}
        """The tool and the arguments that were judged, by the id of their hold."""
        self.residents: dict[tuple[str, str | None], Resident] = {}
        """By the agent's id and, for an ephemeral one, its invocation's key."""
        self.started: dict[str, int] = {}
        """The order of calls, by idempotency key. The clock cannot tell it, as it stands still."""
        self.attempts = 0
        """How many tools and handlers are running."""
        self.printed: list[Log] = []
        self.steps: list[str] = []
        self.crash_at: int | None = None
        self._waiters: list[_Waiter] = []
        self._pump: asyncio.Task[None] | None = None
        self._order = itertools.count()

    # For agents

    def may_crash(self, resident: Resident, when: str) -> None:
        if not resident.definition.ephemeral:
            self.steps.append(f"{resident.agent.type}/{resident.agent.name} was killed {when}")
            if len(self.steps) - 1 == self.crash_at:
                raise Killed

    def begin_call(self, resident: Resident, start: int, *, inherited: bool) -> asyncio.Task[End]:
        call = resident.state.calls[start]
        self.started.setdefault(resident.state.idempotency_key(call.start), next(self._order))
        work = _calls.run(resident, call, inherited=inherited)
        return self.loop.create_task(work, context=contextvars.Context())

    # For the test

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """Round anything that may run the app's code."""
        self.code.activate()
        imported = len(sys.modules)
        try:
            with printing_to_logs():
                yield
        finally:
            if len(sys.modules) != imported:
                self.code.note_imports()
            lines, self.printed = self.printed, []
            for line in lines:
                print(line.text, file=getattr(sys, line.stream))

    async def wait(
        self, what: str, is_over: Callable[[], object], until: Instant | None = None
    ) -> None:
        """Run until everything waits and `is_over`, with the clock stopping at `until`."""
        waiter = _Waiter(what, is_over, until, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._run())
        try:
            await waiter.done
        finally:
            self._waiters.remove(waiter)

    def close(self) -> None:
        with self.acting():
            for resident in self.residents.values():
                resident.kill()
            for task in asyncio.all_tasks(self.loop):
                task.cancel()
            for _ in range(_COURTESY_PASSES):
                if self.loop.has_ready:
                    self.loop.run_pass()
        self.loop.close()

    async def _run(self) -> None:
        try:
            while self._waiters:
                await self._advance()
        except (asyncio.CancelledError, KeyboardInterrupt):
            raise
        except BaseException as error:  # noqa: BLE001 - the test gets it, `pytest.fail` too
            for waiter in self._waiters:
                if not waiter.done.done():
                    waiter.done.set_exception(error)

    async def _advance(self) -> None:
        self._run_until_still()
        if self.loop.waits_outside and self.attempts:
            # A tool waits for the real world, so the clock must keep its pace.
            before = time.monotonic()
            await asyncio.sleep(_POLL_SECONDS)
            self.loop.clock += int((time.monotonic() - before) * SECOND)
        elif not self._release() and await self._test_is_still():
            self._jump()
        await asyncio.sleep(0)

    def _run_until_still(self) -> None:
        with self.acting():
            while True:
                self.loop.run_pass()
                while self.loop.has_ready:
                    self.loop.run_pass()
                if not any(resident.step() for resident in list(self.residents.values())):
                    return

    def _release(self) -> bool:
        over = [w for w in self._waiters if w.done.done() or w.is_over()]
        for waiter in over:
            if not waiter.done.done():
                waiter.done.set_result(None)
        return bool(over)

    async def _test_is_still(self) -> bool:
        """Another of the test's tasks may be about to give an agent what it waits for."""
        waiters = list(self._waiters)
        for _ in range(_COURTESY_PASSES):
            if not getattr(asyncio.get_running_loop(), "_ready", True):
                break
            await asyncio.sleep(0)
        return waiters == self._waiters and not any(w.done.done() for w in waiters)

    def _jump(self) -> None:
        times = [self.loop.next_due(), *(waiter.until for waiter in self._waiters)]
        with self.acting():
            times += [resident.due for resident in self.residents.values()]
        due = min((time for time in times if time is not None), default=None)
        if due is None:
            raise self._hang("everything waits, and nothing is due")
        for waiter in self._waiters:
            waiter.jumps += waiter.until is None
            if waiter.jumps > limits.TEST_CLOCK_JUMPS:
                raise self._hang(
                    f"the clock has jumped {limits.TEST_CLOCK_JUMPS:,} times. If it needs more, "
                    "use app.send and then app.skip"
                )
        self.loop.clock = max(due, self.loop.clock)

    def _hang(self, why: str) -> Hang:
        awaited = " and ".join(waiter.what for waiter in self._waiters)
        waits = [line for each in self.residents.values() for line in describe_waits(each)]
        return Hang("\n  ".join([f"The test waits for {awaited}, but {why}.", *waits]))
