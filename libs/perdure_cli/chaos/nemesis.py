"""Injecting a list of faults: in order for each role, while those of different roles overlap."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from random import Random

from perdure_cli.chaos.faults import FAULTS, Fault, Scene
from perdure_cli.chaos.history import Injection
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_contracts import limits

_PAUSE_SECONDS = (0.5, 2.5)
# Beyond those that run, some wait for their role, so that one slow role does not hold up the rest.
_UNDER_WAY = 8
# How far, in faults, the nemesis may get ahead of the workload, and how long it then waits for it.
_LEAD, _LEAD_SECONDS = 5, 5
# The same before the first fault, which would otherwise strike a cluster that does nothing yet.
_WARM_UP, _WARM_UP_SECONDS = 100, 20
# And between two faults of NATS, each of which stalls nearly all work.
_REST, _REST_SECONDS = 100, 5


class Nemesis:
    def __init__(self, scene: Scene, seed: int, report: Callable[[Injection], None]) -> None:
        self._scene = scene
        self._seed = seed
        self._report = report
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._places: dict[str, asyncio.Semaphore] = {}
        self._room = asyncio.Semaphore(_UNDER_WAY)
        self._executors_at_once = 1
        self._failed = False

    async def inject(self, names: list[str], invocations: int) -> None:
        """Spread them over that many invocations. Stop early if one does not heal."""
        # Two at once still leave one to take over.
        self._executors_at_once = 2 if len(await self._scene.target.members("executor")) > 2 else 1
        await self._wait_for_work(_WARM_UP, _WARM_UP_SECONDS)
        async with asyncio.TaskGroup() as injections:
            for number, name in enumerate(names, 1):
                dice = Random(f"{self._seed} fault {number}")
                await asyncio.sleep(dice.uniform(*_PAUSE_SECONDS))
                await self._wait_for_work(
                    (number - _LEAD) * invocations / len(names), _LEAD_SECONDS
                )
                await self._room.acquire()
                if self._failed:
                    return
                injections.create_task(self._inject(number, name, dice))

    async def _wait_for_work(self, answered: float, seconds: float) -> None:
        async def check() -> None:
            if self._scene.driver.answered < answered:
                raise NotYet

        with contextlib.suppress(NotYet):
            await patiently(check, seconds)

    async def _inject(self, number: int, name: str, dice: Random) -> None:
        async with self._turn_of(FAULTS[name]):
            if not self._failed:
                injection = Injection(number, name, self._scene.driver.now())
                self._scene.history.injections.append(injection)
                await self._break_and_heal(injection, dice)
                self._scene.struck[FAULTS[name].role].discard(injection.victim)
                self._failed |= injection.error is not None
                self._report(injection)
                if FAULTS[name].role == "nats":
                    await self._wait_for_work(self._scene.driver.answered + _REST, _REST_SECONDS)
        self._room.release()

    @contextlib.asynccontextmanager
    async def _turn_of(self, fault: Fault) -> AsyncIterator[None]:
        at_once = self._executors_at_once if fault.role == "executor" else 1
        places = self._places.setdefault(fault.role, asyncio.Semaphore(at_once))
        async with contextlib.AsyncExitStack() as taken:
            async with self._turns[fault.role]:
                for _ in range(at_once if fault.strikes_all else 1):
                    await taken.enter_async_context(places)
            yield

    async def _break_and_heal(self, injection: Injection, dice: Random) -> None:
        fault, seconds = FAULTS[injection.fault], limits.CHAOS_HEAL_SECONDS

        async def check_healed() -> None:
            others = self._scene.struck[fault.role] - {injection.victim}
            await self._scene.target.check_whole(fault.role, excused=others)

        try:
            async with asyncio.timeout(2 * seconds):
                injection.victim = await fault.inject(self._scene, fault.role, dice)
            await patiently(check_healed, seconds)
        except (NotYet, TimeoutError) as error:
            injection.error = str(error) or f"It was not over after {2 * seconds} s."
        except Exception as error:  # noqa: BLE001 - it fails the run, which keeps its evidence
            injection.error = f"Injecting it met {error!r}."
        else:
            injection.healed = self._scene.driver.now()
