"""The app that the tests of the gateway, the client and the command line call."""

import asyncio
import os
from datetime import date
from typing import Any

from pydantic import BaseModel

import perdure


class Visit(BaseModel):
    day: date
    guests: int = 1


@perdure.tool
async def polish(text: str, seconds: float = 0) -> str:
    await asyncio.sleep(seconds)
    return text.upper()


@perdure.agent
class Mirror:
    """Gives back what it is given."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.calls = 0

    async def echo(self, value: Any = None) -> Any:
        """Return the value."""
        return value

    async def count(self, by: int = 1) -> tuple[str, int]:
        self.calls += by
        return self.name, self.calls

    async def invite(self, visit: Visit, more: int = 1) -> Visit:
        return Visit(day=visit.day, guests=visit.guests + more)

    async def shine(self, text: str, seconds: float = 0) -> str:
        return await polish(text=text, seconds=seconds)

    async def write(self, path: str, hexadecimal: str, times: int = 1) -> None:
        perdure.path(path).write_bytes(bytes.fromhex(hexadecimal) * times)

    async def chatter(self, lines: int) -> None:
        for line in range(lines):
            await polish(text=f"line {line}")

    async def crack(self, message: str) -> None:
        raise ValueError(message)

    async def shatter(self) -> None:
        os._exit(1)
