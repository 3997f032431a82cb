import asyncio
import time

import perdure


@perdure.tool
async def step() -> str:
    return "x" * 200


@perdure.tool
async def stay(until: float) -> float:
    began = time.time()
    await asyncio.sleep(until - began)
    return began


@perdure.agent
class Stepper:
    async def linger(self, until: float) -> float:
        """When the last attempt at its call began."""
        return await stay(until)

    async def run(self, steps: int) -> float:
        began = time.time()
        for _ in range(steps):
            await step()
        return time.time() - began


class Counting:
    count = 0

    async def add(self) -> int:
        self.count += 1
        return self.count

    async def sleep(self) -> None:
        await asyncio.sleep(30 * 86400)


@perdure.agent(snapshot=perdure.Snapshot.every(100))
class Counter(Counting):
    @perdure.read_only
    async def read(self) -> int:
        return self.count


@perdure.agent
class Durable(Counting):
    pass


@perdure.agent(mode=perdure.Mode.EPHEMERAL)
class Ephemeral(Counting):
    pass
