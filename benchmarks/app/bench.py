import asyncio
import os
import socket
import time

import perdure


@perdure.tool
async def step() -> str:
    return "x" * 200


@perdure.tool
def knock(port: int) -> None:
    """Tell the benchmark which process has come this far, and wait to be let on."""
    with socket.create_connection(("127.0.0.1", port)) as door:
        door.sendall(b"%d\n" % os.getpid())
        door.recv(1)


@perdure.tool
async def stay(until: float) -> float:
    began = time.time()
    await asyncio.sleep(until - began)
    return began


@perdure.agent
class Stepper:
    received = 0

    async def linger(self, until: float) -> float:
        """When the last attempt at its call began."""
        return await stay(until)

    async def run(self, steps: int) -> float:
        began = time.time()
        for _ in range(steps):
            await step()
        return time.time() - began

    async def race(self, steps: int, door: int = 0) -> int:
        received = 0
        for _ in range(steps):
            received += len(await step())
        if door:
            await knock(door)
        self.received += received
        return received

    @perdure.read_only
    async def read(self) -> int:
        return self.received


@perdure.agent
class Writer:
    async def race(self, steps: int) -> None:
        for number in range(steps):
            perdure.path(f"/workspace/{number}.txt").write_text(await step())

    @perdure.read_only
    async def read(self) -> int:
        return sum(len(file.read_text()) for file in perdure.path("/workspace").iterdir())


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
