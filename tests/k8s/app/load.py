import asyncio

import perdure


@perdure.tool(at_most_once=True)
async def work() -> None:
    """If an executor leaves without letting this finish, the invocation fails."""
    await asyncio.sleep(1)


@perdure.agent(snapshot=perdure.Snapshot.every(20))
class Counter:
    count = 0

    async def add(self) -> int:
        await work()
        self.count += 1
        return self.count

    @perdure.read_only
    async def read(self) -> int:
        return self.count
