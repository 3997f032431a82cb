import asyncio
import collections
import datetime
import json
import random
import socket
import time
import uuid
from typing import Any

import perdure


def tell(port, what):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(json.dumps([what, perdure.idempotency_key()]).encode() + b"\n")
        return int(connection.makefile().readline())


@perdure.tool
def report(port: int, what: str) -> int:
    return tell(port, what)


@perdure.tool(at_most_once=True)
def once(port: int, what: str) -> int:
    return tell(port, what)


@perdure.tool(retry=perdure.Retry(attempts=3, first_wait=0.01, factor=400))
def patient(port: int) -> None:
    raise ConnectionError(f"failure {tell(port, 'patient')}")


@perdure.tool
def pay(port: int, what: str, amount: float, currency: str = "EUR") -> int:
    return tell(port, what)


@perdure.tool
def pay_more(port: int, what: str, amount: float) -> float:
    tell(port, what)
    return amount


@perdure.middleware("tenfold")
async def tenfold(call, underlying):
    return await underlying(call.with_args(amount=10 * call.args["amount"]))


@perdure.tool
async def bash(command: str) -> str:
    return "pretended"


@perdure.tool
async def recite(text: str) -> str:
    return text


def other(address, **options):
    kind, name = address.split("/")[-2:]
    return perdure.ref(globals()[kind], name, **options)


class Base:
    def __init__(self, name: str) -> None:
        self.name = name
        self.kept = []

    async def keep(self, value: Any) -> list:
        self.kept.append(value)
        return self.kept

    async def run(self, script: str, port: int = 0) -> Any:
        """Runs lines of Python as if they were the method's body."""
        body = "".join(f"    {line}\n" for line in script.splitlines())
        scope = globals() | {"self": self, "port": port}
        exec(f"async def body():\n{body}", scope)
        try:
            return await scope["body"]()
        except perdure.PerdureError as error:
            return f"{type(error).__name__}: {error}"


class Readable(Base):
    @perdure.read_only
    async def look(self, expression: str = "self.kept") -> Any:
        value = eval(expression)
        return await value if asyncio.iscoroutine(value) else value


@perdure.agent
class Citizen(Readable):
    pass


@perdure.agent
class Apprentice(Readable):
    pass


@perdure.agent(snapshot=perdure.Snapshot.every(2))
class Diarist(Readable):
    pass


@perdure.agent(snapshot=perdure.Snapshot.periodic(datetime.timedelta(seconds=0.5)))
class Clockwatcher(Readable):
    pass


@perdure.agent(mode=perdure.Mode.EPHEMERAL)
class Visitor(Base):
    pass


@perdure.agent(snapshot=perdure.Snapshot.every(1))
class Packer(Readable):
    loaded = None

    @perdure.save(version=2)
    def pack(self) -> bytes:
        return json.dumps(self.kept).encode()

    @perdure.load
    def unpack(self, data: bytes, version: int) -> None:
        self.kept = json.loads(data)
        if self.kept[-1] == "poison":
            raise ValueError("This snapshot is no good.")
        self.loaded = version, len(self.kept)


USED_BY_SCRIPTS = collections, random, time, uuid
