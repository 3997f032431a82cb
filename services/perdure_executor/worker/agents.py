"""A worker that holds agents, and runs one turn at a time."""

import os
import time
from collections.abc import Iterator

from perdure._definitions import App
from perdure._hosting.agents import HostedAgent
from perdure_contracts.entries import Create, Entry
from perdure_contracts.names import AgentId
from perdure_contracts.worker import Diverged, Done, Feed, Message, NeedsFiles, Setup, Turn, Unload
from perdure_executor.worker import listings
from perdure_executor.worker.channel import Channel
from perdure_executor.worker.files import AgentFiles
from perdure_replay import divergence
from perdure_sandbox.worker import Confined

_SIGN_OF_LIFE_SECONDS = 0.1


class AgentHost:
    def __init__(
        self, channel: Channel, app: App, setup: Setup, confined: Confined, has_files: bool
    ) -> None:
        self._channel = channel
        self._app = app
        self._file_tools = frozenset(setup.file_tools)
        self._confined = confined
        self._has_files = has_files
        self._seats: dict[int, tuple[HostedAgent, AgentFiles]] = {}
        self._last_agent = ""

    def serve(self) -> None:
        listings.install(self._confined)
        while True:
            for message in self._channel.receive():
                if isinstance(message, Feed):
                    self._channel.send(self._feed(message))
                    continue
                if isinstance(message, Unload) and (seat := self._seats.pop(message.seat, None)):
                    seat[0].close()
                self._channel.send(Done(id=message.id))

    def _feed(self, feed: Feed) -> Message:
        if feed.agent != self._last_agent:
            os.environ["PERDURE_AGENT_ID"] = self._last_agent = feed.agent
        if feed.seat not in self._seats:
            self._seats[feed.seat] = self._seat(feed)
        agent, files = self._seats[feed.seat]
        reply: Message
        try:
            agent.feed(self._with_signs_of_life(feed.entries))
            reply = Turn(id=feed.id, outputs=agent.machine.outputs, wake_at=agent.machine.wake_at)
        except divergence.Diverged as diverged:
            reply = Diverged(id=feed.id, reason=str(diverged))
        return NeedsFiles(id=feed.id) if files.missed else reply

    def _seat(self, feed: Feed) -> tuple[HostedAgent, AgentFiles]:
        agent, create = AgentId.parse(feed.agent), feed.entries[0]
        assert isinstance(create, Create)
        files = AgentFiles(self._confined, create.at, present=self._has_files)
        definition = self._app.agents[agent.type]
        return HostedAgent(definition, agent, create, files, self._file_tools), files

    def _with_signs_of_life(self, entries: list[Entry]) -> Iterator[Entry]:
        """The time limit is for one turn. A replay of many must not look like a spin."""
        last = time.clock_gettime(time.CLOCK_MONOTONIC)
        for entry in entries:
            yield entry
            if (now := time.clock_gettime(time.CLOCK_MONOTONIC)) - last > _SIGN_OF_LIFE_SECONDS:
                self._channel.send(Done())
                last = now
