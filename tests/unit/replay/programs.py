"""Random programs, made of asyncio's forms, and the agent that runs them.

A program is a tree of `[form, number, *children]`. Whatever a form observes goes into a trace, and
each call carries a digest of the trace so far. So any difference shows at the next call.
"""

import asyncio
import contextlib
import datetime
import random
import time
import uuid
import zlib

import perdure

LEAVES, BRANCHES = {}, {}


def leaf(form):
    LEAVES[form.__name__] = form
    return form


def branch(form):
    BRANCHES[form.__name__] = form
    return form


def generate(rng, depth=3):
    if depth == 0 or (depth < 3 and rng.random() < 0.25):
        return [rng.choice([*LEAVES, "call", "call", "call"]), rng.randint(0, 3)]
    children = [generate(rng, depth - 1) for _ in range(rng.randint(2, 3))]
    return [rng.choice(list(BRANCHES)), rng.randint(0, 3), *children]


@perdure.tool
async def step(label: str) -> str: ...


@perdure.agent
class Runner:
    def __init__(self):
        self.trace = []

    async def run(self, program: list) -> list[str]:
        await self.do(program)
        await call(self, 0, [])
        return self.trace

    def see(self, *values):
        self.trace.append(" ".join(map(str, values)))

    def do(self, node):
        return self._do(*node)

    async def _do(self, form, number, *children):
        try:
            await (LEAVES | BRANCHES)[form](self, number, children)
        except (TimeoutError, ExceptionGroup) as error:
            self.see(form, "raised", type(error).__name__)
        except asyncio.CancelledError:
            self.see(form, "was cancelled")
            raise
        self.see(form, "ended")
        return len(self.trace)

    def spawn(self, nodes):
        return [asyncio.create_task(self.do(node)) for node in nodes]


@leaf
async def call(agent, *_):
    try:
        agent.see(await step(f"{zlib.crc32(repr(agent.trace).encode()):x}"))
    except perdure.ToolError as error:
        agent.see(error)


@leaf
async def sleep(agent, seconds, _):
    await asyncio.sleep(seconds)


@leaf
async def clocks(agent, *_):
    agent.see(time.time(), time.monotonic(), datetime.datetime.now(datetime.UTC))


@leaf
async def chance(agent, *_):
    agent.see(random.random(), random.sample(range(99), 3), uuid.uuid4(), uuid.uuid1())


@leaf
async def strings(agent, *_):
    agent.see(*{f"word {random.randrange(99)}" for _ in range(6)})


@leaf
async def to_thread(agent, *_):
    agent.see(await asyncio.to_thread(lambda: (time.time(), random.random())))


@branch
async def sequence(agent, _, nodes):
    for node in nodes:
        await agent.do(node)


@branch
async def gather(agent, _, nodes):
    agent.see(await asyncio.gather(*map(agent.do, nodes), return_exceptions=True))


@branch
async def wait(agent, number, nodes):
    pending = set(agent.spawn(nodes))
    when = asyncio.FIRST_COMPLETED if number % 2 else asyncio.ALL_COMPLETED
    while pending:
        done, pending = await asyncio.wait(pending, timeout=number + 1, return_when=when)
        agent.see(*(task.get_name() for task in [*done, *pending]))


@branch
async def wait_for(agent, seconds, nodes):
    await asyncio.wait_for(sequence(agent, 0, nodes), seconds)


@branch
async def timeout(agent, seconds, nodes):
    async with asyncio.timeout(seconds):
        await gather(agent, 0, nodes)


@branch
async def as_completed(agent, _, nodes):
    for finished in asyncio.as_completed([agent.do(node) for node in nodes]):
        agent.see(await finished)


@branch
async def task_group(agent, number, nodes):
    async def fail():
        await call(agent)
        raise ValueError

    async with asyncio.TaskGroup() as group:
        for work in [*map(agent.do, nodes), *([] if number else [fail()])]:
            group.create_task(work)


@branch
async def cancel(agent, _, nodes):
    victims = set(agent.spawn(nodes[1:]))
    await agent.do(nodes[0])
    for victim in victims:
        victim.cancel()
    for victim in victims:
        with contextlib.suppress(asyncio.CancelledError):
            agent.see(await asyncio.shield(victim))


@branch
async def clean_up(agent, _, nodes):
    try:
        await sequence(agent, 0, nodes)
    finally:
        await call(agent)


@branch
async def lock(agent, number, nodes):
    guard = asyncio.Semaphore(2) if number == 0 else asyncio.Lock()

    async def guarded(node):
        async with guard:
            await agent.do(node)

    await asyncio.gather(*map(guarded, nodes))


@branch
async def queue(agent, _, nodes):
    items = asyncio.Queue(1)

    async def produce(node):
        await items.put(await agent.do(node))

    async with asyncio.TaskGroup() as group:
        for node in nodes:
            group.create_task(produce(node))
        for _ in nodes:
            agent.see(await items.get())
