import asyncio
import random
import uuid
from datetime import UTC, datetime
from decimal import Decimal

from pydantic import BaseModel

import perdure


class Sale(BaseModel):
    id: uuid.UUID
    at: datetime
    price: Decimal
    lucky: float


@perdure.tool
def stamp(item: str) -> str:
    with perdure.path("/workspace/roll").open("a") as roll:
        roll.write(f"{item[:20]}\n")
    return item


@perdure.tool
def refund(amount: int) -> int:
    return amount


@perdure.tool
def unlock() -> int:
    return sum(map(int, perdure.secret("combination").reveal().split("-")))


@perdure.agent(snapshot=perdure.Snapshot.every(3))
class Till:
    def __init__(self) -> None:
        self.sales: list[Sale] = []

    async def sell(self, item: str) -> int:
        await asyncio.gather(stamp(item), asyncio.sleep(0.01), perdure.ref(Tally, "all").count())
        when, price = datetime.now(UTC), Decimal("2.50")
        self.sales.append(Sale(id=uuid.uuid4(), at=when, price=price, lucky=random.random()))
        return len(self.sales)

    async def give_back(self, amount: int) -> str:
        try:
            return f"gave {await refund(amount)}"
        except perdure.Denied:
            return "denied"

    async def close(self) -> int:
        return await perdure.promise("closing", int) + await unlock()

    @perdure.read_only
    async def state(self) -> list[Sale]:
        return self.sales


@perdure.agent(snapshot=perdure.Snapshot.every(4))
class Tally:
    def __init__(self) -> None:
        self.total = 0

    async def count(self) -> int:
        self.total += 1
        return self.total

    @perdure.read_only
    async def state(self) -> int:
        return self.total

    @perdure.save(version=2)
    def save(self) -> bytes:
        return b"%d" % self.total

    @perdure.load
    def load(self, data: bytes, version: int) -> None:
        self.total = int(data)
