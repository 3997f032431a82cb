import asyncio
import json
import random
import socket

import perdure


@perdure.tool
def unlock() -> int:
    return sum(map(int, perdure.secret("combination").reveal().split("-")))


@perdure.tool
def wire(port: int) -> int:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(json.dumps(["wire", perdure.idempotency_key()]).encode() + b"\n")
        return int(connection.makefile().readline())


@perdure.agent(snapshot=perdure.Snapshot.every(3))
class Account:
    def __init__(self) -> None:
        self.cents = 0
        self.memo = ""

    async def add(self, cents: int, memo: str = "") -> int:
        self.cents += cents
        self.memo += memo
        return self.cents

    @perdure.read_only
    async def statement(self) -> tuple[int, str]:
        return self.cents, self.memo


@perdure.agent
class Clerk:
    async def shuffle(self, accounts: list[str]) -> int:
        """Move money about, until closing time."""
        closing = asyncio.ensure_future(perdure.promise("closing"))
        moves = 0
        while not closing.done():
            source, target = random.sample(accounts, 2)
            cents = random.randrange(1, 1000)
            await perdure.ref(Account, source).add(-cents)
            await perdure.ref(Account, target).add(cents)
            moves += 1
        return moves

    async def write(self, text: str) -> None:
        perdure.path("/workspace/notes").write_text(text)

    async def nap(self, seconds: float) -> str:
        await asyncio.sleep(seconds)
        return "awake"

    async def address(self) -> str:
        return await perdure.promise_url("answer")

    async def listen(self) -> int:
        return await perdure.promise("answer", int)

    async def open_safe(self) -> int:
        return await unlock()

    async def pay(self, port: int) -> int:
        return await wire(port)
