import asyncio

import perdure


@perdure.tool
async def work() -> None:
    await asyncio.sleep(1)


@perdure.tool(at_most_once=True)
async def linger() -> str:
    """If its executor leaves without letting this finish, the invocation fails."""
    print("lingering")
    await asyncio.sleep(15)
    return "finished"


@perdure.tool
async def pay(to: str, amount: int) -> str:
    return f"paid {amount}"


@perdure.agent(snapshot=perdure.Snapshot.every(20))
class Counter:
    count = 0

    async def add(self) -> int:
        await work()
        self.count += 1
        return self.count

    async def linger(self) -> str:
        return await linger()

    async def pay(self, to: str, amount: int) -> str:
        try:
            return await pay(to=to, amount=amount)
        except perdure.Denied as denial:
            return f"denied: {denial}"

    @perdure.read_only
    async def read(self) -> int:
        return self.count
