import asyncio
import datetime
import os
import random
import time
import uuid
from typing import Any

import tools

import perdure


class Base:
    def __init__(self, name: str) -> None:
        self.name = name
        self.kept = []

    async def keep(self, value: Any) -> list:
        self.kept.append(value)
        return self.kept

    async def recall(self) -> list:
        return self.kept

    async def use(self, tool: str, args: dict) -> Any:
        try:
            return await getattr(tools, tool)(**args)
        except perdure.PerdureError as error:
            return f"{type(error).__name__}: {error}"

    async def keep_outcome(self, tool: str, args: dict) -> None:
        self.kept.append(await self.use(tool, args))

    async def evaluate(self, expression: str) -> Any:
        try:
            value = eval(expression)
            return await value if asyncio.iscoroutine(value) else value
        except OSError as error:
            return f"{type(error).__name__}: {error}"


@perdure.agent
class Worker(Base):
    async def steps(self, port: int) -> list:
        """Calls of each kind: plain, behind middleware, denied by it and by the card."""
        results = [await tools.report(port, f"{self.name} 1")]
        results.append(await self.use("unlisted", {}))
        await asyncio.sleep(0.01)
        for times in (9, 0):
            args = {"port": port, "what": f"{self.name} guarded {times}", "allowed_times": times}
            results.append(str(await self.use("guarded", args)).lstrip("0123456789"))
        results.append(await tools.report(port, f"{self.name} 2"))
        return [result.replace(self.name, "").replace(self.name.upper(), "") for result in results]

    async def draw(self) -> list:
        tasks = {asyncio.create_task(tools.echo(number)) for number in range(5)}
        done, _ = await asyncio.wait(tasks)
        drawn = [time.time(), str(datetime.datetime.now()), random.random(), str(uuid.uuid4())]
        drawn += [[task.result() for task in done], list({"a", "b", "c", "d", "e"})]
        print("drew", len(drawn))
        return await self.keep(drawn)

    async def nap(self, seconds: float) -> float:
        before = time.time()
        await asyncio.sleep(seconds)
        return time.time() - before

    async def with_cleanup(self, port: int) -> None:
        try:
            await tools.report(port, "work")
        finally:
            await tools.report(port, "clean-up")

    async def impatient(self, port: int) -> str:
        try:
            return await asyncio.wait_for(tools.report(port, "slow"), 0.2)
        except TimeoutError:
            return "gave up"

    async def by_process(self) -> int:
        return await tools.echo(os.getpid())

    async def go_wrong(self, how: str) -> None:
        tools.go_wrong(how)


@perdure.agent
class Scribe(Base):
    async def meanwhile(self, port: int) -> list:
        notes = perdure.path("notes")
        notes.write_text("agent ")
        call = asyncio.create_task(tools.append("notes", "tool ", port))
        await tools.peek(os.devnull)
        seen = [notes.read_text(), await self.evaluate("perdure.path('other').write_text('x')")]
        print("looked")
        return [*seen, await call, notes.read_text()]

    async def both(self) -> list:
        return await asyncio.gather(tools.append("list", "a"), tools.append("list", "b"))


@perdure.agent
class Layered(Base):
    pass
