import asyncio
import os
import time
import uuid
from datetime import timedelta

import httpx
from pydantic import BaseModel

import perdure


class Receipt(BaseModel):
    cents: int


@perdure.tool(retry=perdure.Retry(attempts=3, first_wait=60), timeout=30)
async def charge(cents: int) -> Receipt:
    return Receipt(cents=cents)


@perdure.middleware("cap")
async def cap(call, underlying):
    if call.args["cents"] < 0:
        raise perdure.Denied("No negative amounts.")
    return await underlying(call.with_args(cents=min(call.args["cents"], 500)))


@perdure.tool
def ship(label: str) -> str:
    print(f"shipping {label}")
    return f"{label} from {os.environ.get('REGION')}"


@perdure.tool(at_most_once=True)
async def wire() -> str:
    return "sent"


@perdure.tool
async def stamp(path: str, fail: bool = False) -> None:
    with perdure.path(path).open("a") as file:
        file.write("stamp\n")
    await asyncio.sleep(5)
    if fail:
        raise RuntimeError("out of ink")


@perdure.tool
async def unlock() -> str:
    return perdure.secret("door").reveal()


@perdure.tool
async def unlisted() -> None: ...


@perdure.agent(snapshot=perdure.Snapshot.every(2))
class Order:
    def __init__(self):
        self.notes = []

    async def pay(self, cents: int) -> Receipt:
        return await charge(cents)

    async def fulfil(self) -> list[str]:
        label = str(uuid.uuid4())
        perdure.progress("paying")
        _, shipped = await asyncio.gather(charge(100), ship(label))
        await stamp("ledger")
        await asyncio.sleep(86400)
        self.notes.append(label)
        perdure.progress("done")
        return [shipped, await ship(str(uuid.uuid4())), *self.notes]

    async def use(self, tool: str, args: dict) -> object:
        return await globals()[tool](**args)

    async def write(self, path: str) -> list[str]:
        perdure.path(path).write_text("by hand")
        return os.listdir()

    async def nap(self, seconds: float) -> float:
        before = time.time()
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            await ship("back")
            raise
        return time.time() - before

    async def approval(self) -> bool:
        return await perdure.promise("approved", bool)

    async def note(self, text: str) -> None:
        self.notes.append(text)

    async def remind(self) -> None:
        await perdure.send_at(timedelta(days=7), perdure.ref(Order, "a").note, "reminded")

    async def ask(self, ring: list[str]) -> str:
        return await perdure.ref(Order, ring[0]).ask(ring[1:]) if ring else "the end"

    async def env(self) -> dict[str, str]:
        return dict(os.environ)

    @perdure.read_only
    async def read_notes(self) -> list[str]:
        return self.notes

    @perdure.read_only
    async def pop_note(self) -> str:
        return self.notes.pop()


@perdure.agent(mode=perdure.Mode.EPHEMERAL)
class Counter:
    count = 0

    async def bump(self) -> int:
        self.count += 1
        return self.count


@perdure.agent
class Clerk:
    async def send_off(self) -> str:
        return await ship("lent")


@perdure.agent
class Buyer:
    async def get(self, url: str) -> dict:
        async with httpx.AsyncClient() as client:
            return (await client.get(url)).json()

    async def delegate(self, card: list[str] | None) -> str:
        return await perdure.ref(Clerk, "c", card=card).send_off()
