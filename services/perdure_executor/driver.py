"""Moves one agent forward: logs the next event, has the worker run the turn, logs what it did."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from prometheus_client import Counter

from perdure._hosting import trees
from perdure._hosting.deployment import Deployment
from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.entries import (
    Abandon,
    Crash,
    Entry,
    Finish,
    Invoke,
    Park,
    Report,
    Sleep,
    Snapshot,
    Start,
)
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.worker import Turn
from perdure_executor import snapshots, vetting
from perdure_executor.calls.open_calls import OpenCalls
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.seat import NeedsFiles, NeedsOwnWorker, Seat
from perdure_executor.workers.process import WorkerLost
from perdure_replay import schedules
from perdure_replay.attempts import AFTER_CRASH, back_off
from perdure_replay.turns import next_event
from perdure_sandbox.worker import is_scaffolding

log = logging.getLogger(__name__)

T = TypeVar("T")

_PARKED = Counter("perdure_agents_parked", "Agents parked because they kept killing their worker.")


class Parked(Exception):
    pass


class _Errand(NamedTuple):
    work: Callable[[Seat], Awaitable[Any]]
    done: asyncio.Future[Any]


class Driver:
    def __init__(
        self,
        node: Node,
        journal: Journal,
        deployment: Deployment,
        on_finish: Callable[[Invoke], None],
    ) -> None:
        self.node = node
        self.journal = journal
        self.deployment = deployment
        self.calls = OpenCalls(self)
        self.replayed = False
        """Set once the code is known to agree with the log."""
        self.still = asyncio.Lock()
        """Whoever holds it keeps the agent between two turns."""
        self._state = state = journal.state
        self._on_finish = on_finish
        self._seat: Seat | None = None
        self._alone = state.crashes > 0
        self._mid_turn = bool(state.running or state.calls)
        """Set while the last event's outputs may not all be in the log."""
        self._wake_at: Instant | None = None
        self._errands: deque[_Errand] = deque()
        self._poked = asyncio.Event()
        self._resting = False
        self._closed: Exception | None = None

    @property
    def busy(self) -> bool:
        calling = self._state.calling and not self._state.parked
        return not self._closed and (calling or not self._resting or self._poked.is_set())

    def poke(self) -> None:
        self._poked.set()

    async def between_turns(self, work: Callable[[Seat], Awaitable[T]]) -> T:
        """Do something with the agent's seat while its code is still."""
        if self._closed:
            raise self._closed
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._errands.append(_Errand(work, done))
        self.poke()
        return await done

    async def with_files(self, work: Callable[[trees.Tree], T]) -> T:
        async def errand(seat: Seat) -> T:
            if seat.files is None:
                raise NeedsFiles
            return await asyncio.to_thread(work, trees.Tree(seat.files, is_scaffolding))

        return await self.between_turns(errand)

    def switch_to(self, deployment: Deployment) -> None:
        """While it is held still. Calls in flight finish on the code that they began on."""
        self._stand_up()
        self.deployment = deployment
        self._mid_turn = bool(self._state.running)
        self.poke()

    async def drive(self) -> None:
        """Run until cancelled. Raises `Diverged` or `Parked` if the agent cannot go on."""
        try:
            async with self.calls.tasks:
                while True:
                    await self._work()
                    await self._rest()
        finally:
            self._stand_up()

    async def wind_down(self) -> None:
        """Let the calls in flight finish, and then keep the agent still for good."""
        await self.calls.wind_down()
        await self.still.acquire()

    def close(self, reason: Exception) -> None:
        self._closed = reason
        self._refuse_errands(reason)

    async def _work(self) -> None:
        while True:
            try:
                async with self.still:
                    if not await self._step():
                        return
            except NeedsOwnWorker:
                self._stand_up()
                self._alone = True
            except WorkerLost as lost:
                self._stand_up()
                await self._after_crash(lost)

    async def _step(self) -> bool:
        """Do the next thing, if there is one."""
        self._poked.clear()
        state, seat = self._state, self._seat
        if seat:
            self.node.seating.use(seat)
        if state.schedules and not state.parked:
            for entry in schedules.fall_due(state, now()):
                self.journal.add(entry)
        event = (
            None if state.parked else next_event(state, self.calls.oldest_end, self._wake_at, now())
        )
        snapshot_due = (due := self._snapshot_due()) is not None and due <= now()
        if not (self._errands or event or snapshot_due or (self._mid_turn and not state.parked)):
            return False
        if seat is None or not seat.usable:
            await self._sit_down()
        elif self._errands:
            await self._run_errand(seat)
        elif snapshot_due:
            await self._take_snapshot(seat)
        elif event:
            await self._turn(seat, event)
        return True

    def _snapshot_due(self) -> Instant | None:
        if self._state.running or self._state.parked:
            return None
        agent_type = self.deployment.definitions.agents[self.journal.agent.type]
        return self._state.snapshot_due(agent_type.snapshot)

    async def _turn(self, seat: Seat, event: Entry) -> None:
        self._mid_turn = True
        self.calls.delivered(self.journal.add(event))
        self._absorb(seat, await seat.catch_up())

    async def _take_snapshot(self, seat: Seat) -> None:
        try:
            entry = await snapshots.capture(self.journal, self.deployment, seat)
        except WorkerLost as lost:
            if lost.shared:
                raise
            entry = snapshots.unsaved(f"Its worker {lost}.")
        if isinstance(entry, Snapshot):
            await snapshots.complete(self.node, self.journal, entry, self._state.revision)
            await self._turn(seat, entry)
        else:
            self.journal.add(entry)

    async def _sit_down(self) -> None:
        self._stand_up()
        seat, turn = await self.node.seating.replay(
            self.journal, self.deployment, alone=self._alone
        )
        self._seat = seat
        if not self.replayed and not self._state.parked:
            self.calls.inherit()
        self.replayed = True
        if not self._state.parked:
            self._absorb(seat, turn)

    def _stand_up(self) -> None:
        self.journal.on_entry = None
        if self._seat:
            self.node.seating.give_up(self._seat)
            self._seat = None

    async def _run_errand(self, seat: Seat) -> None:
        errand = self._errands[0]
        error: Exception | None = None
        try:
            result = None if errand.done.done() else await errand.work(seat)
        except WorkerLost as lost:
            if lost.shared:
                raise
            # The agent's history is not at fault, so it is not charged.
            error = Refusal(Code.CONFLICT, f"The worker of {self.journal.agent} {lost}.")
        except (Refusal, trees.UnfitFiles, OSError) as refusal:
            error = refusal
        self._errands.popleft()
        if not errand.done.done():
            errand.done.set_exception(error) if error else errand.done.set_result(result)

    def _refuse_errands(self, reason: Exception) -> None:
        while self._errands:
            if not (done := self._errands.popleft().done).done():
                done.set_exception(reason)

    def _absorb(self, seat: Seat, turn: Turn) -> None:
        if not vetting.is_sound_turn(turn.outputs, self._state):
            raise seat.worker.kill("reported something that its agent cannot have done")
        for output in turn.outputs:
            running = self._state.running
            if running and isinstance(output, Finish | Report):
                output.invocation = running.index
            self.journal.add(output)
            if isinstance(output, Start):
                self.calls.begin(output.index)
            elif isinstance(output, Abandon):
                self.calls.abandon(output.start)
            elif running and isinstance(output, Finish):
                self._on_finish(running)
        self._wake_at = turn.wake_at if self._state.running else None
        self._mid_turn = False

    async def _after_crash(self, lost: WorkerLost) -> None:
        self._alone = True
        if lost.shared:
            return
        agent, state = self.journal.agent, self._state
        reason = f"Its worker {lost}"
        log.warning("%s: %s", agent, reason)
        if state.parked or not (state.running or state.queue or state.calls):
            # Only a look at it was wanted, and a look leaves no entry.
            self._refuse_errands(Refusal(Code.HALTED, f"{agent} cannot be replayed. {reason}."))
            if self._snapshot_due() is not None:
                self.journal.add(snapshots.unsaved(f"{reason}."))
            self._mid_turn = False
            return
        self.journal.add(Crash(reason=f"{reason}."))
        if state.crashes < AFTER_CRASH.attempts:
            await asyncio.sleep(back_off(AFTER_CRASH, state.crashes - 1))
            return
        during = f" in {state.running.method}()" if state.running else ""
        self.journal.add(Park(reason=f"{reason}{during}, on {state.crashes} attempts."))
        await self.journal.committed()
        _PARKED.inc()
        raise Parked

    async def _rest(self) -> None:
        state = self._state
        noted = state.sleep and state.sleep.until == self._wake_at
        if state.running and not (noted or state.calling or state.parked):
            self.journal.add(Sleep(until=self._wake_at))
        self.journal.flush()
        if self._seat:
            self.node.seating.rest(self._seat)
        times = [self._wake_at, self._snapshot_due()]
        for schedule in state.schedules.values():
            times.append(schedule.next)
        timer = None
        if any(times) and not state.parked:
            soonest = min(filter(None, times))
            # The loop's timers are in whole milliseconds, and this one must not ring early.
            delay = min((soonest - now()) / SECOND + 0.001, 3600)
            timer = asyncio.get_running_loop().call_later(delay, self.poke)
        self._resting = True
        try:
            await self._poked.wait()
        finally:
            self._resting = False
            if timer:
                timer.cancel()
