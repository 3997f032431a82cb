"""One agent: its log, which a crash leaves, and its copy and running calls, which it does not."""

import asyncio
import hashlib
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from pydantic import TypeAdapter

from perdure._hosting import trees
from perdure._hosting.agents import Unreadable
from perdure._hosting.local import LocalAgent
from perdure.testing._errors import Diverged
from perdure_contracts import entries as e
from perdure_contracts.base import Instant
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.rules import Ruling
from perdure_gate.cards import Wallet
from perdure_replay import attempts, divergence, schedules, transitions
from perdure_replay.state import AgentState, Invocation
from perdure_replay.turns import next_event

if TYPE_CHECKING:
    from perdure.testing._world import World

AnyEntry = TypeVar("AnyEntry", bound=e.Entry)

_OUTPUT: TypeAdapter[e.Output] = TypeAdapter(e.Output)


class Killed(Exception):
    pass


class Resident:
    def __init__(self, world: "World", agent: AgentId, identity: str) -> None:
        """The same `identity` gives the same randomness and idempotency keys in every run."""
        self.world = world
        self.agent = agent
        self.definition = world.code.app.agents[agent.type]
        self.log: list[e.Entry] = []
        self.state = AgentState()
        self.tried: set[int] = set()
        """The Starts of the calls that have been attempted."""
        self._holds_seen: set[int] = set()
        self._receipts: dict[str, Invocation] = {}
        self._watchers: list[asyncio.Future[None]] = []
        self._copy: LocalAgent | None = None
        self._fed = self._cards_known = 0
        self._calls: dict[int, asyncio.Task[e.End]] = {}
        self._ends: dict[int, e.End] = {}
        incarnation = hashlib.sha256(identity.encode()).hexdigest()[:32]
        revision = world.code.deployment.revision
        self.add(e.Create(agent=str(agent), incarnation=incarnation, revision=revision))

    @property
    def wallet(self) -> Wallet:
        return self.world.code.deployment.wallet(self.agent.type, self.state.holdings)

    @property
    def copy(self) -> LocalAgent:
        if self._copy is None or self._cards_known != len(self.state.ever_held):
            self.drop_copy()
            self._copy = self._rebuild()
        return self._copy

    @property
    def holds(self) -> list[e.Held]:
        """Those that wait for a ruling."""
        calls = self.state.calls.values()
        return [call.hold for call in calls if call.hold and not (call.denial or call.abandoned)]

    @property
    def due(self) -> Instant | None:
        times = [self._wake_at, self.state.snapshot_due(self.definition.snapshot)]
        times += [schedule.next for schedule in self.state.schedules.values()]
        times += [hold.terms.until for hold in self.holds]
        return min((time for time in times if time is not None), default=None)

    @property
    def _wake_at(self) -> Instant | None:
        return self.copy.machine.wake_at if self.state.running else None

    def add(self, entry: AnyEntry) -> AnyEntry:
        entry.index, entry.at = len(self.log), self.world.loop.clock
        self.log.append(entry)
        transitions.apply(self.state, entry)
        if isinstance(entry, e.Log):
            self.world.printed.append(entry)
        while self._watchers:
            if not (watcher := self._watchers.pop()).done():
                watcher.set_result(None)
        return entry

    def find(self, key: str) -> Invocation | None:
        if schedule := self.state.schedules.get(key):
            return Invocation(schedule.index, schedule.digest)
        return self.state.invocations.get(key) or self._receipts.get(key)

    def finish_of(self, key: str) -> e.Finish | None:
        known = self.find(key)
        return known.finish if known else None

    async def until(self, condition: Callable[[], object]) -> None:
        """For a call, which runs on the tools' loop."""
        while not condition():
            self._watchers.append(watcher := self.world.loop.create_future())
            await watcher

    def read(self, method: str, args: str) -> Result:
        result = self.copy.read(method, args, self.world.loop.clock, deeply=True)
        if result.error:
            self.drop_copy()  # It may have been changed.
        return result

    def step(self) -> bool:
        """Do the next thing, if there is one."""
        try:
            return self._step()
        except Killed:
            self.kill()
        return True

    def rule(self, hold: e.Held, ruling: Ruling) -> None:
        try:
            self._commit(e.Ruled(start=hold.start, hold=hold.id, ruling=ruling))
        except Killed:
            self.kill()

    def kill(self) -> None:
        while self._calls:
            self._calls.popitem()[1].cancel()
        self._ends.clear()
        self.drop_copy()

    def drop_copy(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = None

    def _step(self) -> bool:
        state, now = self.state, self.world.loop.clock
        if self._catch_up() or self._tend_holds():
            return True
        for entry in schedules.fall_due(state, now):
            self.add(entry)
        due = state.snapshot_due(self.definition.snapshot)
        event: e.Entry | None
        if due is not None and due <= now:
            event = self._snapshot()
        else:
            event = next_event(state, self._oldest_end(), self._wake_at, now)
        if event is None:
            return False
        if isinstance(event, e.End):
            start = state.calls[event.start].start
            self.world.may_crash(self, f"after {start.tool} ran, and before its result was logged")
            del self._ends[event.start]
        self._commit(event)
        self._catch_up()
        return True

    def _catch_up(self) -> bool:
        """Log what the code has done, and take up calls. True if there was anything to do."""
        copy, calls = self.copy, self.state.calls
        self._feed(copy)
        inherited = sorted(calls.keys() - self._calls.keys() - self._ends.keys())
        for start in inherited:
            self._take_up(start, inherited=True)
        for output in (outputs := copy.machine.outputs):
            output = _OUTPUT.validate_python(output.model_dump())  # As a worker would send it.
            if self.state.running and isinstance(output, e.Finish | e.Report):
                output.invocation = self.state.running.index
            self._commit(output)
            if isinstance(output, e.Start | e.Abandon):
                self._take_up(getattr(output, "start", output.index), inherited=False)
        self._feed(copy)
        return bool(inherited or outputs)

    def _tend_holds(self) -> bool:
        """True if one has run out."""
        for hold in self.holds:
            if hold.index not in self._holds_seen:
                self._holds_seen.add(hold.index)
                tool = self.state.calls[hold.start].start.tool
                self.world.may_crash(self, f"while {tool} was held")
            if hold.terms.until <= self.world.loop.clock:
                self.rule(hold, Ruling(approved=hold.terms.on_timeout == "allow", how="timeout"))
                return True
        return False

    def _commit(self, entry: e.Entry) -> None:
        self.add(entry)
        if not isinstance(entry, e.Note):
            what = f"start of {entry.tool}" if isinstance(entry, e.Start) else entry.kind
            self.world.may_crash(self, f"after entry {entry.index} ({what})")

    def _take_up(self, start: int, *, inherited: bool) -> None:
        if not self.state.calls[start].abandoned:
            self._calls[start] = self.world.begin_call(self, start, inherited=inherited)
            return
        if task := self._calls.pop(start, None):
            task.cancel()
        self._ends[start] = attempts.abandoned(start)

    def _oldest_end(self) -> e.End | None:
        """Calls that end at the same instant are taken in the order of their Starts."""
        for start in [start for start, task in self._calls.items() if task.done()]:
            self._ends[start] = self._calls.pop(start).result()
        return self._ends[min(self._ends)] if self._ends else None

    def _rebuild(self) -> LocalAgent:
        base = next(x for x in reversed(self.log) if isinstance(x, e.Create | e.Snapshot))
        code = self.world.code
        try:
            copy = LocalAgent(code.deployment, code.app, base, self.state.ever_held)
        except Unreadable as error:
            raise Diverged(f"{self.agent} cannot read its own snapshot. {error}") from error
        self._copy, self._fed, self._cards_known = copy, base.index + 1, len(self.state.ever_held)
        self._feed(copy)
        return copy

    def _feed(self, copy: LocalAgent) -> None:
        entries, self._fed = self.log[self._fed :], len(self.log)
        try:
            copy.feed(entries)
        except divergence.Diverged as error:
            self.drop_copy()
            raise Diverged(f"{self.agent} has diverged. {error}") from None

    def _snapshot(self) -> e.Snapshot | e.Unsaved:
        saved = self.copy.take_snapshot()
        if saved.error:
            reason = f"No snapshot was taken. {saved.error.type}: {saved.error.message}"
            warnings.warn(f"{self.agent}: {reason}", RuntimeWarning, stacklevel=1)
            return e.Unsaved(reason=reason)
        self._receipts |= self.state.invocations
        changes = self.copy.tree.changes_since(
            self.world.code.deployment.provisioned(self.agent.type)
        )
        kept = self.state.kept().model_dump_json()
        return e.Snapshot(kept=kept, memory=str(saved.result), files=trees.encode(changes))
