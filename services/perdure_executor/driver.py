"""Moves one agent forward: logs the next event, has the worker run the turn, logs what it did."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from perdure._hosting import trees
from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.entries import Abandon, Begin, Crash, End, Finish, Park, Sleep, Start, Wake
from perdure_contracts.payloads import Failure
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.worker import Turn
from perdure_executor import vetting
from perdure_executor.calls import CallRunner
from perdure_executor.deployment import Deployment
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.seat import NeedsFiles, Seat
from perdure_executor.workers.process import WorkerLost
from perdure_replay.attempts import AFTER_CRASH, back_off
from perdure_sandbox.worker import is_scaffolding

log = logging.getLogger(__name__)

T = TypeVar("T")
Errand = tuple[Callable[[Seat], Awaitable[Any]], asyncio.Future[Any]]

_ABANDONED = Failure(type="Cancelled", message="The agent stopped waiting for the call.")


class Parked(Exception):
    pass


class Driver:
    def __init__(
        self,
        node: Node,
        journal: Journal,
        deployment: Deployment,
        on_finish: Callable[[Finish], None],
    ) -> None:
        self.replayed = False
        """Set once the code is known to agree with the log."""
        self._node = node
        self._journal = journal
        self._state = state = journal.state
        self._deployment = deployment
        self._on_finish = on_finish
        self._seat: Seat | None = None
        self._alone = state.crashes > 0
        self._mid_turn = bool(state.running or state.calls)
        """Set while the last event's outputs may not all be in the log."""
        self._wake_at: Instant | None = None
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._ends: dict[int, End] = {}
        self._errands: deque[Errand] = deque()
        self._tasks = asyncio.TaskGroup()
        self._poked = asyncio.Event()
        self._resting = False

    @property
    def busy(self) -> bool:
        return (
            not self._resting
            or self._poked.is_set()
            or (self.replayed and self._state.calling and not self._state.parked)
        )

    def poke(self) -> None:
        self._poked.set()

    async def between_turns(self, errand: Callable[[Seat], Awaitable[T]]) -> T:
        """Do something with the agent's seat while its code is still."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._errands.append((errand, done))
        self.poke()
        return await done

    async def with_files(self, work: Callable[[trees.Tree], T]) -> T:
        async def errand(seat: Seat) -> T:
            if seat.files is None:
                raise NeedsFiles
            return await asyncio.to_thread(work, trees.Tree(seat.files, is_scaffolding))

        return await self.between_turns(errand)

    async def drive(self) -> None:
        """Run until cancelled. Raises `Diverged` or `Parked` if the agent cannot go on."""
        try:
            async with self._tasks:
                while True:
                    try:
                        await self._work()
                    except NeedsFiles:
                        self._stand_up()
                        self._alone = True
                        if self._mid_turn:
                            self._deployment.uses_files.add(self._journal.agent.type)
                    except WorkerLost as lost:
                        self._stand_up()
                        await self._after_crash(lost)
                    else:
                        await self._rest()
        finally:
            self._stand_up()

    def close(self, reason: Exception) -> None:
        for _, done in self._errands:
            if not done.done():
                done.set_exception(reason)

    async def _work(self) -> None:
        if self._seat and not self._node.seating.use(self._seat):
            self._stand_up()
        while self._errands or self._has_event() or (self._mid_turn and not self._state.parked):
            if self._seat is None:
                await self._sit_down()
            elif self._errands:
                await self._run_errand(self._seat)
            else:
                self._mid_turn = True
                self._journal.add(self._next_event())
                self._absorb(self._seat, await self._seat.catch_up())

    def _has_event(self) -> bool:
        state = self._state
        timer_due = self._wake_at is not None and self._wake_at <= now()
        return not state.parked and bool(
            self._ends or timer_due or (state.queue and not state.running)
        )

    def _next_event(self) -> End | Begin | Wake:
        if self._ends:
            return self._ends.pop(next(iter(self._ends)))
        if self._state.running:
            return Wake()
        return Begin(invocation=self._state.queue[0].index)

    async def _sit_down(self) -> None:
        state, deployment = self._state, self._deployment
        seat = self._seat = await self._node.seating.take(
            self._journal, deployment, alone=self._alone
        )
        if state.parked:  # Short of the turn that kills its worker, so that its files can be read.
            await seat.replay(before=state.last_event)
            return
        turn = await seat.replay()
        inherited = [] if self.replayed else list(state.calls.values())
        self.replayed = True
        for call in inherited:
            if call.abandoned:
                self._abandon(call.start.index)
            else:
                self._begin_call(call.start.index, inherited=True)
        self._absorb(seat, turn)

    def _stand_up(self) -> None:
        if self._seat:
            self._node.seating.give_up(self._seat)
            self._seat = None

    async def _run_errand(self, seat: Seat) -> None:
        errand, done = self._errands[0]
        try:
            result = None if done.done() else await errand(seat)
        except (Refusal, trees.UnfitFiles, OSError) as error:
            if not done.done():
                done.set_exception(error)
        else:
            if not done.done():
                done.set_result(result)
        self._errands.popleft()

    def _absorb(self, seat: Seat, turn: Turn) -> None:
        if not vetting.is_sound_turn(turn.outputs, self._state):
            raise seat.worker.kill("reported something that its agent cannot have done")
        for output in turn.outputs:
            self._journal.add(output)
            match output:
                case Start():
                    self._begin_call(output.index, inherited=False)
                case Abandon():
                    self._abandon(output.start)
                case Finish():
                    self._on_finish(output)
        self._wake_at = turn.wake_at if self._state.running else None
        self._mid_turn = False

    def _begin_call(self, start: int, *, inherited: bool) -> None:
        async def copy_files(folder: Path) -> trees.Fingerprints:
            return await self.with_files(lambda tree: tree.copy_to(folder))

        async def run() -> None:
            self._ends[start] = await runner.run(inherited=inherited)
            del self._calls[start]
            self.poke()

        call = self._state.calls[start]
        runner = CallRunner(
            self._node, self._journal, self._deployment, call, copy_files, self.poke
        )
        self._calls[start] = self._tasks.create_task(run())

    def _abandon(self, start: int) -> None:
        """Even if the call has just finished: the agent may be writing to its files again."""
        if task := self._calls.pop(start, None):
            task.cancel()
        self._ends[start] = End(start=start, outcome="cancelled", error=_ABANDONED)

    async def _after_crash(self, lost: WorkerLost) -> None:
        self._alone = True
        if lost.shared:
            return
        agent, state = self._journal.agent, self._state
        reason = f"Its worker {lost}"
        if state.parked:
            self.close(Refusal(Code.HALTED, f"{agent} cannot be replayed. {reason}."))
            self._errands.clear()
            return
        log.warning("%s: %s", agent, reason)
        self._journal.add(Crash(reason=f"{reason}."))
        if state.crashes < AFTER_CRASH.attempts:
            await asyncio.sleep(back_off(AFTER_CRASH, state.crashes - 1))
            return
        during = f" in {state.running.method}()" if state.running else ""
        self._journal.add(Park(reason=f"{reason}{during}, on {state.crashes} attempts."))
        await self._journal.committed()
        raise Parked

    async def _rest(self) -> None:
        state = self._state
        if state.running and not (state.sleep or state.calling or state.parked):
            self._journal.add(Sleep(until=self._wake_at))
        self._journal.flush()
        if self._seat:
            self._node.seating.rest(self._seat)
        timer = None
        if self._wake_at is not None:
            # Timers are kept in whole milliseconds, and must not ring before their time.
            delay = min((self._wake_at - now()) / SECOND + 0.001, 3600)
            timer = asyncio.get_running_loop().call_later(delay, self.poke)
        self._resting = True
        self._poked.clear()
        try:
            await self._poked.wait()
        finally:
            self._resting = False
            if timer:
                timer.cancel()
