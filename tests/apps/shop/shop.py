"""A shop's returns desk, which gives the console something of everything to show."""

import asyncio
import contextlib
import json
from typing import Literal

from pydantic import BaseModel

import perdure

_BOOKINGS = set()


@perdure.tool
async def look_up_order(order: str, seconds: float = 0) -> dict:
    await asyncio.sleep(seconds)
    return {"order": order, "item": "espresso machine", "price": 900}


@perdure.tool
async def ask_model(prompt: str, seconds: float = 0) -> str:
    await asyncio.sleep(seconds)
    return f"An answer to: {prompt}"


@perdure.tool(retry=perdure.Retry(attempts=2, first_wait=0.3))
async def book_pickup(order: str, seconds: float = 0) -> str:
    await asyncio.sleep(seconds)
    if perdure.idempotency_key() not in _BOOKINGS:
        _BOOKINGS.add(perdure.idempotency_key())
        raise ConnectionError("The carrier answered 503.")
    return "Tuesday"


@perdure.tool
async def refund(order: str, amount: int, port: int) -> str:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        writer.write(json.dumps(["refund", perdure.idempotency_key()]).encode() + b"\n")
        await reader.readline()
    return f"Refunded {amount} for {order}."


@perdure.tool
async def email(text: str, seconds: float = 0) -> str:
    await asyncio.sleep(seconds)
    return text


@perdure.tool
async def close_account() -> None:
    raise AssertionError("The card forbids this.")


class Address(BaseModel):
    town: str
    floor: int | None = None


@perdure.agent(snapshot=perdure.Snapshot.every(2))
class Returns:
    """One customer's returns."""

    async def take_back(self, order: str, port: int, pace: float = 0) -> dict:
        """Refund an order, and have it picked up."""
        found = await look_up_order(order, pace)
        await asyncio.gather(
            ask_model("Is the damage covered?", 3 * pace), book_pickup(order, pace)
        )
        with contextlib.suppress(perdure.Denied):
            await close_account()
        await refund(order, found["price"], port)
        await email("Your refund is on its way.", pace)
        return {"refunded": found["price"], "pickup": "Tuesday"}

    async def note(self, text: str, file: str = "notes.txt") -> str:
        """Print the text, keep it in a file, and send it."""
        print(text)
        perdure.path(f"/workspace/{file}").write_text(text)
        return await email(text)

    async def deliver(
        self,
        parcels: int,
        to: Address,
        speed: Literal["post", "courier"] = "post",
        insured: bool = False,
        tags: list[str] | None = None,
    ) -> dict:
        """Give the arguments back, unless there are no parcels."""
        if not parcels:
            raise ValueError("There is nothing to deliver.")
        return {"parcels": parcels, "to": to, "speed": speed, "insured": insured, "tags": tags}

    async def wait(self) -> str:
        return await perdure.promise("word", str)

    async def chatter(self, calls: int) -> None:
        for number in range(calls):
            await email(f"Number {number}")
