"""Reading, following and checking one agent's log, straight from its stream."""

import asyncio
import contextlib

from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import TypeAdapter

from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.entries import Entry
from perdure_contracts.executor_api import AgentRequest
from perdure_contracts.frames import BrokenChain, Head, NewerFormat, encode_entry
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import APPENDED, ChainReport, HistoryPage, HistoryRequest
from perdure_contracts.payloads import Blob
from perdure_contracts.problems import Code, Refusal
from perdure_oplog.cursors import decode_cursor, encode_cursor

_HEAD = TypeAdapter(Head)


def no_such_agent(agent: AgentId) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        f"There is no agent {agent}. An agent exists from its first invocation; "
        "`perdure agent list` shows those that do.",
    )


class History:
    def __init__(self, nats: Client, storage: Storage) -> None:
        self._nats = nats
        self._logs = storage.logs
        self._blobs = storage.blobs

    async def read(self, request: HistoryRequest) -> HistoryPage:
        agent = AgentId.parse(request.agent)
        head = decode_cursor(_listing(agent), request.cursor, _HEAD) if request.cursor else Head()
        if request.wait:
            await self._wait_for_frame(agent, head, request.wait)
        page = await self._page(agent, head, request.limit)
        if not (page.entries or head.length or request.wait):
            raise no_such_agent(agent)
        return page

    async def check(self, request: AgentRequest) -> ChainReport:
        agent = AgentId.parse(request.agent)
        frames = whole = 0
        try:
            async for _, entries in self._logs.read(agent):
                for entry in entries:
                    await self._check_blobs(entry)
                    whole += 1
                frames += 1
        except BrokenChain as error:
            return ChainReport(ok=False, frames=frames, entries=whole, reason=str(error))
        except NewerFormat as error:
            raise _unreadable(agent, error) from None
        if not frames:
            raise no_such_agent(agent)
        return ChainReport(ok=True, frames=frames, entries=whole)

    async def _page(self, agent: AgentId, head: Head, limit: int) -> HistoryPage:
        page: list[Entry] = []
        size, more = 0, False
        try:
            # One frame beyond the page shows whether the log goes on.
            async for next_head, entries in self._logs.read(agent, head, batch=limit + 1):
                if more := len(page) >= limit or size >= limits.PAGE_BYTES:
                    break
                head = next_head
                page += entries
                size += sum(len(encode_entry(entry)) for entry in entries)
        except (BrokenChain, NewerFormat) as error:
            if not page:
                raise _unreadable(agent, error) from None
            more = True
        return HistoryPage(entries=page, cursor=encode_cursor(_listing(agent), head), more=more)

    async def _wait_for_frame(self, agent: AgentId, head: Head, seconds: float) -> None:
        appended = asyncio.Event()

        async def notice(_: Msg) -> None:
            appended.set()

        # Listen before looking, or a frame could slip in between.
        subscription = await self._nats.subscribe(APPENDED + agent.subject, cb=notice)
        try:
            if await self._logs.last_sequence(agent) <= head.sequence:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(appended.wait(), seconds)
        finally:
            await subscription.unsubscribe()

    async def _check_blobs(self, entry: Entry) -> None:
        for field in entry.PAYLOADS:
            blob = getattr(entry, field)
            if isinstance(blob, Blob) and not await self._blobs.holds(blob):
                raise BrokenChain(
                    f"entry {entry.index} names the blob {blob.sha256}, which is missing"
                )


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
