"""What a test holds."""

import contextlib
import copy
import dataclasses
import json
import os
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import httpx

from perdure import client
from perdure._definitions import agent_definition
from perdure._tools import seconds
from perdure.errors import DefinitionError
from perdure.testing import _crashes, _requests, _views
from perdure.testing._code import Code
from perdure.testing._door import Door
from perdure.testing._resident import Resident
from perdure.testing._views import HeldCall, LoggedCall
from perdure.testing._world import World
from perdure_contracts import limits, saved
from perdure_contracts.base import SECOND
from perdure_contracts.entries import Report
from perdure_contracts.manifest import MANIFEST_FILE
from perdure_contracts.names import suggest
from perdure_contracts.policy import RuleSet
from perdure_contracts.problems import Refusal
from perdure_contracts.times import instant_of, moment_of

T = TypeVar("T")
Args = Mapping[str, object] | None

_LATENESS = SECOND // 1000
"""Each of an agent's timers rings a microsecond late, and `skip(60)` should outlast `sleep(60)`."""


class App:
    """An app that runs in this process. Its requests are those of `perdure.Client`.

    Each returns once everything waits. The clock starts at `now`, and moves only in `skip`, or
    while the test waits for a result. `rules` is a file with the workspace's rules.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        rules: str | os.PathLike[str] | None = None,
        now: datetime | None = None,
    ) -> None:
        manifest = Path(folder, MANIFEST_FILE)
        if not manifest.is_file():
            raise DefinitionError(f"There is no {manifest}. Name the app's folder.")
        self._start = instant_of(now or datetime.now(UTC))
        self._rules = None if rules is None else _rule_set(Path(rules))
        self._scratch = tempfile.TemporaryDirectory(prefix="perdure-", ignore_cleanup_errors=True)
        self._code = Code(Path(folder).resolve(), Path(self._scratch.name).resolve())
        self._begin()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._scratch:
            try:
                self._world.close()
            finally:
                self._code.close()

    # As a client

    def agent(self, cls: type[T], name: str, *, key: str | None = None) -> T:
        """A stand-in for the agent, whose methods take and return the types that `cls` declares."""
        agent = f"{agent_definition(cls).name}/{name}"

        def invoke(method: str, args: bytes) -> Awaitable[str]:
            return self._door.invoke(agent, method, args, key)

        return cast(T, client._StandIn(cls, agent, invoke))

    async def invoke(
        self, agent: str, method: str, args: Args = None, *, key: str | None = None
    ) -> Any:
        return json.loads(await self._door.invoke(agent, method, client._encode(args), key))

    async def send(
        self,
        agent: str,
        method: str,
        args: Args = None,
        *,
        key: str | None = None,
        at: datetime | None = None,
    ) -> str:
        instant = instant_of(at) if at else None
        return await self._door.send(agent, method, client._encode(args), key, at=instant)

    async def schedule(
        self,
        agent: str,
        method: str,
        args: Args = None,
        *,
        key: str | None = None,
        cron: str,
        zone: str | None = None,
    ) -> str:
        return await self._door.send(agent, method, client._encode(args), key, cron=cron, zone=zone)

    async def result(self, agent: str, key: str) -> Any:
        return json.loads(await self._door.result(agent, key))

    async def cancel(self, agent: str, key: str | None = None) -> None:
        with self._door.asking():
            _requests.cancel(self._existing(agent), key)
        await self._door.settle()

    async def complete(self, agent: str, name: str, value: object) -> None:
        text = client._json(value, "The value").decode()
        with self._door.asking():
            _requests.complete(self._existing(agent), name, text)
        await self._door.settle()

    # As an approver

    def holds(self) -> list[HeldCall]:
        """The calls that wait for a ruling, the oldest first."""
        return _views.all_holds(self._world)

    async def approve(self, hold: HeldCall) -> None:
        await self._decide(hold, approved=True, note="")

    async def deny(self, hold: HeldCall, note: str = "") -> None:
        """The agent is told the `note`."""
        await self._decide(hold, approved=False, note=note)

    # Fakes

    def fake(self, tool: str | Callable[..., Any], function: Callable[..., Any]) -> None:
        """Run `function`, async or plain, as the tool's body. The rest of the call stays real."""
        name, tools = getattr(tool, "__name__", str(tool)), self._code.app.tools
        if name not in tools:
            raise DefinitionError(f'The app has no tool "{name}". {suggest(name, tools)}')
        self._world.fakes.tools[name] = dataclasses.replace(tools[name], function=function)

    def fake_http(
        self, handler: Callable[[httpx.Request], httpx.Response | Awaitable[httpx.Response]]
    ) -> None:
        """Answer agents' HTTP requests, as the handler of an `httpx.MockTransport` would."""
        self._world.fakes.http = handler

    def fake_secret(self, name: str, value: str) -> None:
        """What `perdure.secret(name).reveal()` gives, where the manifest allows it."""
        self._world.fakes.secrets[name] = value

    # Time

    @property
    def now(self) -> datetime:
        return moment_of(self._world.loop.clock)

    async def skip(self, duration: float | timedelta) -> None:
        """Let that much time pass, and everything happen that falls due in it."""
        loop = self._world.loop
        until = loop.clock + round(seconds(duration) * SECOND) + _LATENESS
        await self._world.wait("time to pass", lambda: loop.clock >= until, until)

    # What happened

    def calls(self, tool: str | Callable[..., Any] | None = None) -> list[LoggedCall]:
        """The calls of all agents, or those to one tool, in the order in which they started."""
        name = getattr(tool, "__name__", tool)
        return [call for call in _views.all_calls(self._world) if name in (None, call.tool)]

    def log(self, agent: str) -> list[dict[str, Any]]:
        """The entries as they are stored, each with its `index` and its `kind`."""
        return [e.model_dump(mode="json", exclude_none=True) for e in self._existing(agent).log]

    def progress(self, agent: str, key: str | None = None) -> list[Any]:
        """What the agent, or one of its invocations, has reported so far."""
        resident = self._existing(agent)
        with self._door.asking():
            known = None if key is None else _requests.known(resident, key).find(key)
        reports = (entry for entry in resident.log if isinstance(entry, Report))
        return [json.loads(r.value) for r in reports if not known or r.invocation == known.index]

    def files(self, agent: str) -> dict[str, bytes]:
        """The agent's files, by their paths."""
        with self._door.asking():
            return _views.files_of(self._existing(agent))

    # Crashes

    async def crash(self, agent: str) -> None:
        """Kill the agent with its running calls, and let it recover from its log."""
        with self._door.asking():
            self._existing(agent).kill()
        await self._door.settle()

    async def crash_everywhere(
        self, scenario: Callable[[Self], Awaitable[T]], *, compare: bool = True
    ) -> T:
        """Run `scenario(app)` on a fresh app, and again for each step, killing an agent there.

        Raises `NotCrashProof` if a run fails or, with `compare`, comes to another value, other
        results, other calls or other files. Returns the value of the run with no crash.
        """

        async def run(crash_at: int | None) -> _crashes.Outcome:
            fresh = copy.copy(self)
            fresh._begin()
            fresh._world.fakes, fresh._world.crash_at = self._world.fakes.copy(), crash_at
            with contextlib.closing(fresh._world) as world:
                return _crashes.Outcome.of(await scenario(fresh), world)

        return cast(T, await _crashes.crash_everywhere(run, compare=compare))

    def _begin(self) -> None:
        self._world = World(self._code, self._start, self._rules)
        self._door = Door(self._world)

    async def _decide(self, hold: HeldCall, *, approved: bool, note: str) -> None:
        with self._door.asking() as world:
            _requests.decide(world, hold.id, approved=approved, note=note)
        await self._door.settle()

    def _existing(self, agent: str) -> Resident:
        with self._door.asking() as world:
            return _requests.existing(world, agent)


def _rule_set(file: Path) -> RuleSet:
    from perdure_gate.rules import read_rules  # A test without rules need not wait for CEL.

    if not file.is_file():
        raise DefinitionError(f"There is no {file}. Name a file of rules.")
    try:
        rules = read_rules(saved.read_file(file, limits.MANIFEST_BYTES), str(file))
    except Refusal as refusal:
        raise DefinitionError(refusal.detail) from None
    return RuleSet(by=_requests.BY, at=0, revision=1, text="", rules=rules)
