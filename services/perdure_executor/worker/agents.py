"""A worker that holds agents, and runs one turn at a time."""

import functools
import os
import sys
import time
from collections.abc import Iterator
from importlib.abc import MetaPathFinder

from perdure._definitions import App
from perdure._hosting import listings, web
from perdure._hosting.agents import HostedAgent, Unreadable
from perdure._hosting.files import AgentFiles
from perdure_contracts import limits
from perdure_contracts.entries import Create, Entry, Event, Snapshot
from perdure_contracts.manifest import Card
from perdure_contracts.names import AgentId
from perdure_contracts.worker import (
    AskRequest,
    Diverged,
    Done,
    Feed,
    ForSeat,
    Hogging,
    Message,
    NeedsFiles,
    Read,
    Requested,
    Setup,
    Turn,
    Unload,
)
from perdure_executor.worker.channel import Channel
from perdure_executor.worker.shares import Hog, Shares
from perdure_gate.cards import Wallet
from perdure_replay import divergence
from perdure_sandbox.worker import Confined

_SIGN_OF_LIFE_SECONDS = 0.1
_HOLD_SECONDS = 0.002
"""After this long, replies wait for no further turn."""

_wallet = functools.lru_cache(limits.WORKER_WALLETS)(Wallet)


class _ImportWatcher(MetaPathFinder):
    """A first import of a large library takes seconds, and must not look like a spin."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._most = len(sys.modules)

    def find_spec(self, *_: object, **__: object) -> None:
        if len(sys.modules) > self._most:
            self._most = len(sys.modules)
            self._channel.send(Done())


class AgentHost:
    def __init__(
        self, channel: Channel, app: App, setup: Setup, confined: Confined, has_files: bool
    ) -> None:
        self._channel = channel
        self._app = app
        self._setup = setup
        self._confined = confined
        self._has_files = has_files
        self._agents: dict[int, HostedAgent] = {}
        self._files: dict[int, AgentFiles] = {}
        self._shares = Shares()
        self._acting_as: tuple[str, tuple[Card, ...] | None] | None = None

    def serve(self) -> None:
        listings.install(lambda: self._confined)
        sys.meta_path.insert(0, _ImportWatcher(self._channel))
        while True:
            messages, flushed = self._channel.receive(), _seconds()
            for message in messages:
                reply = self._handle(message) if isinstance(message, ForSeat) else Done()
                if isinstance(message, Unload):
                    self._unload(message.seat)
                reply.id = message.id
                self._channel.hold(reply)
                if message is messages[-1] or _seconds() - flushed > _HOLD_SECONDS:
                    self._channel.flush()
                    flushed = _seconds()

    def _handle(self, request: ForSeat) -> Message:
        self._act_as(request)
        try:
            reply = self._reply_to(request)
        except Hog:
            return Hogging()
        return NeedsFiles() if self._files[request.seat].missed else reply

    def _reply_to(self, request: ForSeat) -> Message:
        if isinstance(request, Feed):
            return self._feed(request)
        agent = self._agents[request.seat]
        if isinstance(request, Read):
            self._shares.begin(request.seat)
            deeply = self._setup.check_reads
            result = agent.read(request.method, request.args, request.at, deeply=deeply)
            self._charge(request.seat)
            return Done(result=result)
        if isinstance(request, AskRequest):
            found = web.request_of(agent, request.start)
            return Requested(request=found) if found else Done()
        return Done(result=agent.save())

    def _charge(self, seat: int) -> None:
        if not self._has_files:  # Only a shared worker has none.
            self._shares.end(seat)

    def _act_as(self, request: ForSeat) -> None:
        if (request.agent, request.cards) == self._acting_as:
            return
        os.environ["PERDURE_AGENT_ID"] = request.agent
        if self._acting_as is None or request.cards != self._acting_as[1]:
            app, initial = request.agent.partition("/")[0], self._setup.initial_cards
            self._confined.use(_wallet(app, request.cards or initial, initial))
        self._acting_as = request.agent, request.cards

    def _feed(self, feed: Feed) -> Message:
        try:
            entries = feed.entries if feed.seat in self._files else self._seat(feed)
            if (agent := self._agents.get(feed.seat)) is None:
                raise Unreadable("An earlier batch of this history failed.")
            agent.feed(self._paced(feed.seat, entries))
        except (divergence.Diverged, Unreadable) as error:
            return Diverged(reason=str(error), unreadable=isinstance(error, Unreadable))
        machine = agent.machine
        return Turn(
            outputs=machine.outputs,
            wake_at=machine.wake_at,
            changed_results=machine.changed_results,
        )

    def _seat(self, feed: Feed) -> list[Entry]:
        """Make the agent from the first entry, and return the rest."""
        base, *rest = feed.entries
        assert isinstance(base, Create | Snapshot)
        files = self._files[feed.seat] = AgentFiles(self._confined, present=self._has_files)
        definition = self._app.agents[AgentId.parse(feed.agent).type]
        self._agents[feed.seat] = HostedAgent(
            definition, base, files, self._setup.file_tools, upgrade=feed.upgrade
        )
        return rest

    def _unload(self, seat: int) -> None:
        self._files.pop(seat, None)
        self._shares.forget(seat)
        if agent := self._agents.pop(seat, None):
            agent.close()

    def _paced(self, seat: int, entries: list[Entry]) -> Iterator[Entry]:
        """The time limit is for one turn. A replay of many must not look like a spin."""
        last = _seconds()
        for entry in entries:
            if not isinstance(entry, Event):
                yield entry
                continue
            self._shares.begin(seat)
            yield entry
            self._charge(seat)
            if (now := _seconds()) - last > _SIGN_OF_LIFE_SECONDS:
                self._channel.send(Done())
                last = now


def _seconds() -> float:
    """`time.monotonic` would give an agent's own clock."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)
