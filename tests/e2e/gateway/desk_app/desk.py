"""An app that waits, reports and keeps a list, for the tests of operating on agents."""

import asyncio
import sys
from typing import Any

import perdure


@perdure.agent
class Desk:
    def __init__(self, name: str) -> None:
        self.notes: list[str] = []

    async def note(self, text: str = "x") -> list[str]:
        print(text)
        print("noted", file=sys.stderr)
        self.notes.append(text)
        return self.notes

    async def await_(self, name: str = "go") -> Any:
        return await perdure.promise(name)

    async def report(self, values: list[Any], gate: str | None = None, fail: bool = False) -> str:
        """Reports the first value, awaits the promise `gate`, and reports the rest."""
        try:
            for place, value in enumerate(values):
                if gate and place == 1:
                    await perdure.promise(gate)
                perdure.progress(value)
        except asyncio.CancelledError:
            perdure.progress("tidying up")
            raise
        if fail:
            raise ValueError("It went wrong.")
        return "done"

    @perdure.read_only
    async def read(self) -> list[str]:
        return self.notes


@perdure.agent(snapshot=perdure.Snapshot.every(1))
class Safe:
    def __init__(self, name: str) -> None:
        self.held: object = None

    async def keep(self, text: str) -> None:
        self.held = text

    async def spoil(self) -> None:
        self.held = (letter for letter in "no snapshot can hold a generator")


@perdure.agent(mode=perdure.Mode.EPHEMERAL)
class Temp:
    def __init__(self, name: str) -> None:
        pass

    async def nap(self, seconds: float) -> str:
        await asyncio.sleep(seconds)
        return "rested"
