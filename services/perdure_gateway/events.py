"""One invocation's progress as server-sent events, which end with its result or a problem."""

from collections.abc import AsyncIterator

from fastapi import Request
from fastapi.responses import StreamingResponse

from perdure_bus import rpc
from perdure_bus.patience import Patience
from perdure_contracts import http, limits
from perdure_contracts.entries import Branch, Cancel, Finish, Park, Unschedule
from perdure_contracts.executor_api import Progress
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import HISTORY, HistoryPage, HistoryRequest
from perdure_contracts.payloads import Result
from perdure_gateway import problems, results
from perdure_gateway.access import authenticate
from perdure_gateway.cluster import cluster_of
from perdure_gateway.trail import Trail

_KEEP_ALIVE = b":\n\n"
# After one of these, or a silence, the executor may have news of the invocation.
_TURNING_POINTS = (Finish, Cancel, Unschedule, Branch, Park)


class EventStream(StreamingResponse):
    media_type = http.EVENTS_MEDIA_TYPE


class Follower:
    """Reports come from the log. How the invocation came out is for its executor to say."""

    def __init__(self, request: Request, agent: AgentId, key: str, progress: Progress) -> None:
        self._request = request
        self._agent = agent
        self._key = key
        self._index = progress.index
        self._result = progress.finished

    async def stream(self, after: int | None) -> EventStream:
        if self._index is None:
            waiting = self._wait()
        else:
            trail = Trail(self._key, self._index, after)
            # Read before the answer begins, so that a fault still has its own status.
            first = await self._read(since=trail.since)
            waiting = self._follow(trail, first)
        # The second asks nginx not to hold events back.
        headers = {http.KEY_HEADER: http.encode_key(self._key), "X-Accel-Buffering": "no"}
        return EventStream(self._to_the_end(waiting), headers=headers)

    async def _to_the_end(self, waiting: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        try:
            async for events in waiting:
                yield events
            assert self._result
            last = await self._last_event(self._result)
        except Exception as error:  # noqa: BLE001 - the caller is told, and faults are logged
            last = _problem_event(problems.document_for(error))
        yield last

    async def _last_event(self, result: Result) -> bytes:
        if result.outcome != "ok":
            return _problem_event(problems.failed_invocation(result))
        return _event("result", await results.value_of(self._request, result))

    async def _wait(self) -> AsyncIterator[bytes]:
        """Nothing is logged for this invocation, so it has only a result."""
        while self._result is None:
            yield _KEEP_ALIVE
            await authenticate(self._request)
            await self._poll(limits.EVENT_SILENCE_SECONDS)

    async def _follow(self, trail: Trail, page: HistoryPage) -> AsyncIterator[bytes]:
        while True:
            reports = filter(None, map(trail.see, page.entries))
            events = (_event("progress", each.value.encode(), each.index) for each in reports)
            yield b"".join(events) or _KEEP_ALIVE
            if self._result:
                # The page was read after the result was known, so no report is still to come.
                if trail.over or not page.more:
                    return
            elif not page.entries or any(isinstance(e, _TURNING_POINTS) for e in page.entries):
                await self._poll()
            # A stream can last for days, and must not outlive its token.
            await authenticate(self._request)
            wait = 0 if self._result else limits.EVENT_SILENCE_SECONDS
            retry = Patience(limits.UNAVAILABLE_SECONDS)
            page = await retry(self._read, 0, page.cursor, wait)

    async def _poll(self, wait: float = 0) -> None:
        self._result = (await results.poll(self._request, self._agent, self._key, wait)).finished

    async def _read(self, since: int, cursor: str = "", wait: float = 0) -> HistoryPage:
        query = HistoryRequest(agent=str(self._agent), since=since, cursor=cursor, wait=wait)
        nats = cluster_of(self._request).nats
        return await rpc.ask(nats, HISTORY, query, timeout=wait + limits.REQUEST_SECONDS)


def _problem_event(document: http.ProblemDocument) -> bytes:
    return _event("problem", document.model_dump_json(exclude_none=True).encode())


def _event(name: str, json: bytes, index: int | None = None) -> bytes:
    # In JSON a line break is only spacing. Here it would end the data, and could forge an event.
    data = json.replace(b"\n", b" ").replace(b"\r", b" ")
    event = b"event: %s\ndata: %s\n\n" % (name.encode(), data)
    return event if index is None else b"id: %d\n%s" % (index, event)
