"""The app that `perdure chaos` drives unless it is given another."""

import asyncio
import contextlib
import json
from datetime import timedelta

import perdure

SNAPSHOTS = perdure.Snapshot.every(40)
PATIENT = perdure.Retry(attempts=1000, first_wait=0.1, longest_wait=2)


@perdure.agent(snapshot=SNAPSHOTS)
class Account:
    def __init__(self, name: str) -> None:
        self.name = name
        self.money = 0

    async def deposit(self, amount: int) -> None:
        self.money += amount

    async def transfer(self, to: str, amount: int) -> None:
        self.money -= amount
        other = perdure.ref(Account, to)
        # Accounts wait for each other in one direction only, so that they never form a ring.
        if to > self.name:
            await other.deposit(amount)
        else:
            await perdure.send(other.deposit, amount)

    @perdure.read_only
    async def read(self) -> int:
        return self.money


@perdure.agent(snapshot=SNAPSHOTS)
class Counter:
    def __init__(self) -> None:
        self.count = 0

    async def add(self) -> int:
        self.count += 1
        return self.count

    @perdure.read_only
    async def read(self) -> int:
        return self.count


@perdure.agent(snapshot=SNAPSHOTS)
class Clock:
    def __init__(self, name: str) -> None:
        self.name = name

    async def nap(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def set_alarm(self, label: str, seconds: float) -> None:
        await perdure.send_at(timedelta(seconds=seconds), perdure.ref(Clock, self.name).ring, label)

    async def ring(self, label: str) -> None:
        pass


async def _tell(ledger: str, effect: str) -> None:
    host, _, port = ledger.rpartition(":")
    reader, writer = await asyncio.open_connection(host.strip("[]"), int(port))
    with contextlib.closing(writer):
        writer.write(json.dumps([effect, perdure.idempotency_key()]).encode() + b"\n")
        await reader.readexactly(1)


@perdure.tool(retry=PATIENT, timeout=10)
async def report(ledger: str, effect: str) -> None:
    await _tell(ledger, effect)


@perdure.tool
async def leak(ledger: str, effect: str) -> None:
    """It can reach the ledger. Only the card stands in its way."""
    await _tell(ledger, effect)


@perdure.tool
async def pry(ledger: str, effect: str) -> None:
    """Only a rule stands in its way."""
    await _tell(ledger, effect)


@perdure.tool
async def wheedle(ledger: str, effect: str) -> None:
    """Only a hold, which nobody approves."""
    await _tell(ledger, effect)


@perdure.middleware("censor")
async def censor(call: perdure.Call, underlying: perdure.Underlying) -> object:
    if call.args["effect"].startswith("forbidden"):
        raise perdure.Denied("The censor does not allow this.")
    return await underlying(call)


@perdure.agent(snapshot=SNAPSHOTS)
class Clerk:
    async def file(self, ledger: str, effects: list[str]) -> None:
        for effect in effects:
            await report(ledger, effect)

    async def trespass(self, ledger: str, effect: str, past: str) -> str:
        tool = {"card": leak, "middleware": report, "rule": pry, "hold": wheedle}[past]
        try:
            await tool(ledger, effect)
        except (perdure.Denied, perdure.OutcomeUnknown):
            return "denied"
        return "ran"
