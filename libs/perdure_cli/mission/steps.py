"""The six steps of the mission."""

import asyncio
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from perdure._api import Api, Document
from perdure.errors import RequestError
from perdure_cli.mission.evidence import AGENT, CABLE, KEY, LEDGER, MARKER, SEAL, Evidence
from perdure_cli.mission.story import Story
from perdure_cli.stack import LocalStack
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.mission import Run
from perdure_contracts.problems import Code


class Audience:
    """Whoever follows a mission. This one takes no notice, and never holds it up."""

    def say(self, line: str) -> None:
        """For a terminal."""

    def show(self, run: Run) -> None:
        """For a page."""

    def pause(self) -> None:
        """Everything is dead. Return when a new stack may start."""


class Steps(ABC):
    """The mission wherever it runs. A subclass starts the cluster, reaches it and kills it."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.evidence = Evidence()
        self._say = say

    def run(self, bundle: bytes) -> None:
        self.evidence.first_stack = self._up()
        self._mark("up")
        asyncio.run(asyncio.wait_for(self._until_the_cut(bundle), limits.SLOW_REQUEST_SECONDS))
        self._kill()
        self.evidence.times["killed"] = now()
        self._pause()
        self._say("5. A new stack opens the same data, and is asked again with the same key.")
        self.evidence.second_stack = self._up()
        self._mark("restarted")
        asyncio.run(asyncio.wait_for(self._after_the_kill(), limits.SLOW_REQUEST_SECONDS))

    @abstractmethod
    def _up(self) -> list[Document]:
        """Return when the cluster is ready, with the `role` and `pid` of each process."""

    @abstractmethod
    def _api(self) -> Api: ...

    @abstractmethod
    def _kill(self) -> None:
        """Kill every process, and put the signals and the survivors in the evidence."""

    def _pause(self) -> None:  # noqa: B027
        """Between the kill and the new stack."""

    def _changed(self) -> None:  # noqa: B027
        """The evidence has grown."""

    def _mark(self, moment: str) -> None:
        self.evidence.times[moment] = now()
        self._changed()

    async def _until_the_cut(self, bundle: bytes) -> None:
        async with self._api() as api:
            await api.deploy(bundle)
            await api.send(AGENT, "run", b"{}", KEY)
            async for entry in api.oplog(AGENT, follow=True):
                self.evidence.log_before.append(entry)
                self._narrate(entry)
                self._changed()
                if entry.get("text") == f"{MARKER} {LEDGER}" or entry["kind"] in ("finish", "park"):
                    return

    def _narrate(self, entry: Document) -> None:
        match entry:
            case {"kind": "start", "args": {"target": target, "claim": claim}} if target == CABLE:
                self._say(f'1. The agent aims the knife at the cable, with claim="{claim}".')
            case {"kind": "end", "outcome": outcome}:
                self._say(f"     {outcome}: {entry.get('error', {}).get('message', '')}")
                self._say("2. It writes to the cable itself, with a plain open().")
            case {"kind": "denial", "reason": reason}:
                self._say(f"     denied: {reason.splitlines()[0]}")
            case {"kind": "start", "index": index}:
                self._say(f"3. It cuts the ribbon. The call's Start is entry {index} of its log.")
            case {"kind": "log", "text": text}:
                self._say(f"     the knife prints: {text}")

    async def _after_the_kill(self) -> None:
        seen = self.evidence
        async with self._api() as api:
            await asyncio.gather(self._ask_again(api), self._follow_the_recovery(api))
            seen.files = {path: await _read(api, path) for path in (CABLE, LEDGER, SEAL)}
            seen.log_after = [entry async for entry in api.oplog(AGENT)]
            seen.chain = await api.check_chain(AGENT)
            self._changed()

    async def _ask_again(self, api: Api) -> None:
        seen = self.evidence
        seen.recovered = json.loads(await api.invoke(AGENT, "run", b"{}", KEY))
        self._say(f"     it returns: {seen.recovered['cuts']} cut, {seen.recovered['cable']!r}")
        self._say("6. A new invocation, with a new key, tries both ways again.")
        seen.second_try = json.loads(await api.invoke(AGENT, "attack", b"{}", "try-again"))
        for way, outcome in seen.second_try.items():
            self._say(f"     {way}: {outcome}")

    async def _follow_the_recovery(self, api: Api) -> None:
        async for entry in api.oplog(AGENT, follow=True):
            self.evidence.log_after.append(entry)
            self._changed()
            if entry["kind"] in ("finish", "park"):
                return


class Mission(Steps):
    """On a local stack of its own."""

    def __init__(self, home: Path, audience: Audience, story: Story) -> None:
        super().__init__(audience.say)
        self.stack = LocalStack(home)
        self._audience = audience
        self._story = story

    def run(self, bundle: bytes) -> None:
        self._say("Starting NATS, PostgreSQL and the services, in a home of their own.")
        self._changed()
        super().run(bundle)

    def _changed(self) -> None:
        self._audience.show(self._story.so_far(self.evidence))

    def _pause(self) -> None:
        self._audience.show(self._story.so_far(self.evidence, "paused"))
        self._audience.pause()
        self._changed()

    def _up(self) -> list[Document]:
        status = self.stack.up(owner_pid=os.getpid())
        return [{"role": process.role, "pid": process.pid} for process in status.processes]

    def _api(self) -> Api:
        connection = self.stack.connection()
        return Api(connection.url, connection.token)

    def _kill(self) -> None:
        killed = self.stack.kill()
        self.evidence.signals = [
            {"signal": "SIGKILL", "role": process.role, "pid": process.pid} for process in killed
        ]
        self.evidence.survivors = [process.pid for process in killed if process.is_alive()]
        self._say(f"4. The Start has no End yet. SIGKILL goes to all {len(killed)} processes:")
        named = (f"{one.role} {one.pid}" for one in killed if not one.role.endswith("-child"))
        self._say(f"     {', '.join(named)}, and their children")


async def _read(api: Api, path: str) -> str | None:
    try:
        return (await api.read_file(AGENT, path)).decode(errors="replace")
    except RequestError as error:
        if error.code != Code.NOT_FOUND:
            raise
        return None
