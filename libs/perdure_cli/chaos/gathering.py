"""Reading back what happened, once the faults have healed.

All of this goes to the oplog service. No executor is asked, so work that finishes meanwhile does so
unprompted.
"""

import contextlib
import hashlib
import itertools
import json
import time
from collections.abc import Collection
from functools import partial
from typing import Any

from perdure._api import Api, Document
from perdure.errors import RequestError
from perdure_cli.chaos.checks.any_app import AT_REST, unfinished
from perdure_cli.chaos.history import History
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_cli.chaos.workloads import Workload
from perdure_contracts import limits
from perdure_contracts.problems import Code

_SEARCHES: tuple[dict[str, str], ...] = ({}, {"kind": "snapshot"}, {"outcome": "denied"})
_REREADINGS = 5


class Gatherer:
    def __init__(self, api: Api, workload: Workload, history: History) -> None:
        self._api = api
        self._workload = workload
        self._history = history
        self._before: dict[str, Document] = {}

    async def note_bystanders(self) -> None:
        """An agent that is there already is checked only if the run changes it."""
        self._before = await self._summaries()

    async def gather(self, settle_seconds: float) -> None:
        """Give unfinished work that long. What it has not done by then is left for the checks."""
        await patiently(self._list, limits.CHAOS_REBUILD_SECONDS)
        deadline = time.monotonic() + settle_seconds
        with contextlib.suppress(NotYet):
            await patiently(self._come_to_rest, settle_seconds)
        invoked = {one.agent for one in self._history.operations if one.logged}
        unread = sorted(invoked | self._history.summaries.keys())
        # A log can grow after its last invocation has finished, as by a snapshot.
        for _ in range(1 + _REREADINGS):
            for agent in unread:
                await patiently(partial(self._read, agent, deadline), limits.CHAOS_REBUILD_SECONDS)
            await patiently(self._list, limits.CHAOS_REBUILD_SECONDS)
            if not (unread := self._grown()):
                break

    async def answers(self) -> dict[str, Any]:
        """What the index says, by question. Long answers are given by their digest."""
        answers: dict[str, Any] = {}
        summaries, searches = await self._summaries(), itertools.cycle(_SEARCHES)
        for (agent, summary), filters in zip(summaries.items(), searches, strict=False):
            answers[f"the listing of {agent}"] = summary
            answers[f"the description of {agent}"] = await self._api.show_agent(agent)
            answers[f"the search {filters} in {agent}"] = await self._search(agent, filters)
        return answers

    async def _search(self, agent: str, filters: dict[str, str]) -> str:
        digest, count = hashlib.sha256(), 0
        async for hit in self._api.search(agent=agent, **filters):
            digest.update(json.dumps(hit, sort_keys=True).encode())
            if (count := count + 1) == limits.PAGE_ITEMS:
                break
        return f"{count} hits, {digest.hexdigest()}"

    async def _summaries(self) -> dict[str, Document]:
        listing = self._api.agents(app=self._workload.app, name=self._workload.prefix or None)
        return {one["agent"]: one async for one in listing if one != self._before.get(one["agent"])}

    async def _list(self) -> None:
        self._history.summaries = await self._summaries()

    def _grown(self) -> list[str]:
        """The agents that the index counts more entries of than were read before it was asked."""
        return [
            agent
            for agent, summary in self._history.summaries.items()
            if summary["entries"] > len(self._history.logs.get(agent, ()))
            and agent not in self._history.unreadable
        ]

    async def _come_to_rest(self) -> None:
        await self._list()
        if _busy(self._history.summaries.values()):
            raise NotYet

    async def _read(self, agent: str, deadline: float) -> None:
        log = self._history.logs[agent] = []
        try:
            async for entry in self._api.oplog(agent):
                log.append(entry)
        except RequestError as error:
            if error.code == Code.HALTED:
                self._history.unreadable[agent] = str(error)
            elif error.code != Code.NOT_FOUND:
                raise
        else:
            # The index does not count timers that have yet to ring.
            if any(unfinished(log)) and time.monotonic() < deadline:
                raise NotYet(f"{agent} has unfinished work")


def _busy(summaries: Collection[Document]) -> bool:
    return any(one["unfinished"] and one["status"] in AT_REST for one in summaries)
