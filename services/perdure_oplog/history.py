"""Reading, following and checking one agent's log, straight from its stream and its archive."""

import asyncio
import time

from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import TypeAdapter

from perdure_bus.bell import hear
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.entries import Delete, Entry, Fork
from perdure_contracts.executor_api import AgentRequest
from perdure_contracts.frames import BrokenChain, Head, NewerFormat, encode_entry
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import APPENDED, ChainReport, HistoryPage, HistoryRequest
from perdure_contracts.payloads import Blob
from perdure_contracts.problems import Code, Refusal
from perdure_oplog.cursors import decode_cursor, encode_cursor
from perdure_oplog.tombstones import last_tombstone

_LOOK_SECONDS = 2
"""A frame's announcement is lost if a NATS node dies at that moment."""
_PLACE = TypeAdapter(tuple[Head, int])
"""How far a log has been read, and the first index that is wanted."""


def no_such_agent(agent: AgentId) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        f"There is no agent {agent}. An agent exists from its first invocation; "
        "`perdure agent list` shows those that do.",
    )


class History:
    def __init__(self, nats: Client, storage: Storage) -> None:
        self._nats = nats
        self._storage = storage
        self._logs = storage.logs
        self._blobs = storage.blobs

    async def read(self, request: HistoryRequest) -> HistoryPage:
        agent = AgentId.parse(request.agent)
        head, since = Head(), request.since
        if request.cursor:
            head, since = decode_cursor(_listing(agent), request.cursor, _PLACE)
        first, deleted = await self._life(agent)
        followed_the_deleted = request.cursor and 0 < max(head.length, since) < first
        if followed_the_deleted or (deleted and not request.wait):
            raise _deleted(agent)
        if (since := max(since, first)) > head.length:
            head = await self._seek(agent, since)
        page, head = await self._page(agent, head, since, request.limit)
        if request.wait and not page.entries:
            await self._wait_for_frame(agent, head, request.wait)
            page, head = await self._page(agent, head, since, request.limit)
        if not (head.length or request.wait):
            raise no_such_agent(agent)
        return page

    async def check(self, request: AgentRequest) -> ChainReport:
        agent = AgentId.parse(request.agent)
        first, deleted = await self._life(agent)
        if deleted:
            raise _deleted(agent)
        frames = whole = 0
        try:
            head = await self._logs.seek(agent, first) if first else Head()
            async for _, entries in self._logs.read(agent, head):
                own = [entry for entry in entries if entry.index >= first]
                for entry in own:
                    await self._check_blobs(entry)
                    whole += 1
                frames += bool(own)
        except BrokenChain as error:
            return ChainReport(ok=False, frames=frames, entries=whole, reason=str(error))
        except NewerFormat as error:
            raise _unreadable(agent, error) from None
        if not frames:
            raise no_such_agent(agent)
        return ChainReport(ok=True, frames=frames, entries=whole)

    async def _life(self, agent: AgentId) -> tuple[int, bool]:
        """The index after the log's last tombstone, and whether no agent has come since."""
        try:
            tombstone = await last_tombstone(self._storage, agent)
        except (BrokenChain, NewerFormat):
            tombstone = None  # Reading will come to the same fault, after all that lies before it.
        return (tombstone.end, not tombstone.succeeded) if tombstone else (0, False)

    async def _seek(self, agent: AgentId, index: int) -> Head:
        try:
            return await self._logs.seek(agent, index)
        except (BrokenChain, NewerFormat) as error:
            raise _unreadable(agent, error) from None

    async def _page(
        self, agent: AgentId, head: Head, since: int, limit: int
    ) -> tuple[HistoryPage, Head]:
        page: list[Entry] = []
        size, more, follows_on = 0, False, head.length > 0
        try:
            # One frame beyond the page shows whether the log goes on.
            async for next_head, entries in self._logs.read(agent, head, batch=limit + 1):
                if more := len(page) >= limit or size >= limits.PAGE_BYTES:
                    break
                head, wanted = next_head, [entry for entry in entries if entry.index >= since]
                if follows_on and any(isinstance(entry, Delete) for entry in wanted):
                    raise _deleted(agent)
                page += wanted
                size += sum(len(encode_entry(entry)) for entry in wanted)
        except (BrokenChain, NewerFormat) as error:
            if not page:
                raise _unreadable(agent, error) from None
            more = True
        cursor = encode_cursor(_listing(agent), (head, since))
        return HistoryPage(entries=page, cursor=cursor, more=more), head

    async def _wait_for_frame(self, agent: AgentId, head: Head, seconds: float) -> None:
        appended = asyncio.Event()

        async def notice(_: Msg) -> None:
            appended.set()

        # Listen before looking, or a frame could slip in between.
        subscription = await self._nats.subscribe(APPENDED + agent.subject, cb=notice)
        try:
            deadline = time.monotonic() + seconds
            while (left := deadline - time.monotonic()) > 0 and not appended.is_set():
                if await self._logs.last_sequence(agent) > head.sequence:
                    return
                await hear(appended, min(left, _LOOK_SECONDS))
        finally:
            await subscription.unsubscribe()

    async def _check_blobs(self, entry: Entry) -> None:
        payloads = [getattr(entry, field) for field in entry.PAYLOADS]
        for blob in payloads + (entry.blobs if isinstance(entry, Fork) else []):
            if isinstance(blob, Blob) and not await self._blobs.holds(blob):
                raise BrokenChain(
                    f"entry {entry.index} names the blob {blob.sha256}, which is missing"
                )


def _deleted(agent: AgentId) -> Refusal:
    detail = f"The agent {agent} was deleted, and its log with it. An invocation makes a new one."
    return Refusal(Code.NOT_FOUND, detail)


def _listing(agent: AgentId) -> str:
    return f"the log of {agent}"


def _unreadable(agent: AgentId, error: BrokenChain | NewerFormat) -> Refusal:
    if isinstance(error, NewerFormat):
        return Refusal(Code.CONFLICT, f"{agent} cannot be read any further. {error}")
    return Refusal(
        Code.HALTED,
        f"The log of {agent} is corrupt: {error}. Nothing after that can be trusted. "
        "Restore the streams from a backup.",
    )
