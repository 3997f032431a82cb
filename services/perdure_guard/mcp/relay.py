"""One conversation between a client and a server: what goes on, and what is answered here."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from perdure_contracts import limits, mcp
from perdure_contracts.mcp import ErrorCode, Fault, Json
from perdure_guard.mcp import messages, results
from perdure_guard.mcp.guarded import Allowed, Guarded
from perdure_guard.mcp.messages import Key
from perdure_guard.recent import Recent

_WITH_THE_BATCH = "This was not sent to the server, since a call in its batch was refused."


@dataclass(eq=False)
class Open:
    """A request that has no answer yet."""

    request: Json
    judging: asyncio.Task[Any] | None = None
    allowed: Allowed | None = None
    is_sent: bool = False
    is_cancelled: bool = False

    @property
    def is_call(self) -> bool:
        return bool(self.request["method"] == mcp.CALL)

    @property
    def brings_result(self) -> bool:
        return _brings_result(self.request)


@dataclass
class Passed:
    """The bytes may go to the server."""

    body: Json | list[Json]
    opened: list[Open] = field(default_factory=list)


@dataclass
class Stopped:
    """They may not."""

    answer: Json | list[Json] | None = None
    is_malformed: bool = False
    is_cancelled: bool = False
    """It asked for something, and no longer wants an answer."""


class Relay:
    def __init__(self, server: Guarded, session: str, peers: Collection["Relay"] = ()) -> None:
        """Without a session, a call that is cancelled here may be held in one of the `peers`."""
        self._server = server
        self._peers = peers
        self._session = session
        self._open: Recent[Key | None, Open] = Recent(limits.MCP_OPEN_REQUESTS)
        self._asked_of_client: Recent[Key | None, object] = Recent(limits.MCP_OPEN_REQUESTS)

    async def from_client(
        self, raw: bytes, headers: Mapping[str, str] | None = None
    ) -> Passed | Stopped:
        """It waits for as long as a call is held."""
        try:
            body = messages.from_client(raw)
            self._check_ids(messages.each(body))
            for message in messages.each(body) if headers else ():
                self._check_headers(message, headers or {})
        except Fault as fault:
            await self.note_unchecked(str(fault))
            return Stopped(fault.answer(messages.loosely(raw)), is_malformed=True)
        if self._take_notices(messages.each(body)):
            return Stopped()

        passed = Passed(body, [Open(m) for m in messages.each(body) if messages.is_request(m)])
        self._open.update((messages.key_of(each.request["id"]), each) for each in passed.opened)
        try:
            reasons = await self._judge([each for each in passed.opened if each.is_call])
        except asyncio.CancelledError:
            self.forget(passed.opened)
            raise
        if not reasons:
            return passed
        self.forget(passed.opened)
        answers = [
            _failure(each, reasons.get(each, _WITH_THE_BATCH))
            for each in passed.opened
            if not each.is_cancelled
        ]
        return Stopped(_shaped_like(body, answers), is_cancelled=not answers)

    async def note_unchecked(self, why: str) -> None:
        await self._server.note_unchecked(self._session, why)

    def _check_headers(self, message: Json, headers: Mapping[str, str]) -> None:
        if mcp.CALL in (message.get("method"), mcp.header_text(headers.get("mcp-method", ""))):
            mcp.check_headers(message, headers, required=False)
            params = message["params"]
            parameters = self._server.parameters(params["name"])
            parameters.check_headers(mcp.part(params, "arguments"), headers)

    def _check_ids(self, body: list[Json]) -> None:
        """A result that was taken for another request's answer would go unscreened."""
        earlier: dict[Key | None, Json] = {}
        for request in filter(messages.is_request, body):
            key = messages.key_of(request["id"])
            other = self._open[key].request if key in self._open else earlier.get(key)
            if other and (_brings_result(other) or _brings_result(request)):
                raise messages.invalid("A request with this id is still open. Use a new id.")
            earlier[key] = request

    def _take_notices(self, body: list[Json]) -> bool:
        """True if all that it does is to cancel calls of which the server knows nothing."""
        withdrawn = 0
        for message in body:
            if "method" not in message:
                self._asked_of_client.pop(messages.key_of(message.get("id")), None)
            elif message["method"] == "notifications/cancelled":
                key = messages.key_of(mcp.part(message, "params").get("requestId"))
                if request := self._named(key):
                    request.is_cancelled = True
                    if request.judging:
                        if not request.judging.cancelling():
                            request.judging.cancel()
                        withdrawn += 1
        return 0 < withdrawn == len(body)

    def _named(self, key: Key | None) -> Open | None:
        found = [each._open[key] for each in {self, *self._peers} if key in each._open]
        return found[0] if len(found) == 1 else None

    async def _judge(self, calls: list[Open]) -> dict[Open, str]:
        """The first call that may not be made, with the reason. Its batch needs no more judging."""
        task = asyncio.current_task()
        assert task
        for call in calls:
            call.judging = task
        try:
            for call in calls:
                outcome = await self._server.judge(call.request["params"], self._session)
                if isinstance(outcome, str):
                    return {call: outcome}
                call.allowed = outcome
        except asyncio.CancelledError:
            # If the client withdrew a call, and that is all, the rest of its batch needs answers.
            if not any(call.is_cancelled for call in calls) or task.uncancel():
                raise
        finally:
            for call in calls:
                call.judging = None
        return {call: "It was cancelled." for call in calls if call.is_cancelled}

    async def from_server(self, raw: bytes) -> bytes | None:
        """What the client gets: `raw` itself, unless a result was changed.

        Nothing, if it cannot be read, and so might be a result that was not screened.
        """
        if not (read := messages.from_server(raw)):
            return None
        body, raw = read
        changed = [await self._screened(message) for message in messages.each(body)]
        if not any(changed):
            return raw
        whole = [new or old for new, old in zip(changed, messages.each(body), strict=True)]
        return mcp.encode(_shaped_like(body, whole))

    async def _screened(self, message: Json) -> Json | None:
        key = messages.key_of(message.get("id"))
        if "result" in message or ("error" in message and key is not None):
            # A server that answers a call which is still held has guessed its id.
            request = self._open.get(key)
            is_awaited = request is not None and request.judging is None
            return await self._screened_answer(self._open.pop(key) if is_awaited else None, message)
        if messages.is_request(message):
            self._asked_of_client[key] = message["id"]
        elif message.get("method", "").startswith("notifications/tasks"):
            return await self._screened_task(message, "params", mcp.part(message, "params"))
        return None

    async def _screened_answer(self, request: Open | None, answer: Json) -> Json | None:
        server, result = self._server, answer.get("result")
        if request is None:
            return await server.screen(None, answer, self._session)
        method, params = request.request["method"], mcp.part(request.request, "params")
        if request.allowed:
            server.note_deferral(request.allowed, result)
            if not results.is_interim(result):
                return await server.screen(request.allowed, answer, self._session)
        elif method == "tasks/result":
            return await server.screen(
                server.behind_task(params.get("taskId")), answer, self._session
            )
        elif method.startswith("tasks/"):
            return await self._screened_task(answer, "result", params)
        elif method == mcp.LIST:
            await server.see_tools(mcp.part(result).get("tools"), self._session)
        return None

    async def _screened_task(self, message: Json, name: str, naming: Json) -> Json | None:
        """In the current revision a task's state holds its result."""
        allowed = self._server.behind_task(naming.get("taskId"))
        task = await self._server.screen(allowed, mcp.part(message, name), self._session)
        return message | {name: task} if task else None

    def forget(self, requests: list[Open]) -> list[Open]:
        """Those of them that were still open."""
        keys = {messages.key_of(request.request["id"]): request for request in requests}
        return [self._open.pop(key) for key in keys if self._open.get(key) is keys[key]]

    def fail(self, passed: Passed, reason: str) -> Json | list[Json] | None:
        """The answer to what the server will never answer."""
        answers = [_failure(each, reason) for each in self.forget(passed.opened)]
        return _shaped_like(passed.body, answers)

    def sent(self) -> list[Open]:
        """The requests whose answers the client still expects from the server."""
        return [each for each in self._open.values() if each.is_sent and not each.is_cancelled]

    def lose_server(self, reason: str) -> list[Json]:
        """What the client is told when the server has gone, and with it all that was open."""
        told = [_failure(each, reason) for each in self.sent()]
        self.forget([each for each in self._open.values() if each.is_sent])
        for identifier in self._asked_of_client.values():
            params = {"requestId": identifier, "reason": reason}
            told.append({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
        self._asked_of_client.clear()
        return told


def _brings_result(request: Json) -> bool:
    return bool(request["method"] == mcp.CALL or request["method"].startswith("tasks/"))


def _failure(request: Open, reason: str) -> Json:
    if request.is_call:
        return results.refusal(request.request, reason)
    return Fault(ErrorCode.INTERNAL, reason).answer(request.request)


def _shaped_like(body: Json | list[Json], answers: list[Json]) -> Json | list[Json] | None:
    if not answers:
        return None
    return answers if isinstance(body, list) else answers[0]
