"""Which handler answers which endpoint."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from faststream.nats import NatsBroker
from nats.aio.client import Client

from perdure_bus import rpc
from perdure_contracts import executor_api as api
from perdure_contracts.endpoints import Endpoint
from perdure_contracts.names import AgentId
from perdure_executor.requests import branches, cards, files, invoking, steering, updates, waiting
from perdure_executor.resident import Resident
from perdure_executor.residents import Residents

Handler = Callable[[Resident, Any], Awaitable[Any]]

_HANDLERS: dict[Endpoint[Any, Any], Handler] = {
    api.AWAIT: invoking.progress,
    api.CANCEL: steering.cancel,
    api.INTERRUPT: steering.interrupt,
    api.RESUME: steering.resume,
    api.DELETE: steering.delete,
    api.INSPECT: steering.inspect,
    api.COMPLETE: waiting.complete,
    api.PROMISE_URL: waiting.promise_url,
    api.NUDGE: waiting.nudge,
    api.WAITS: waiting.waits,
    api.LIST_FILES: files.list_files,
    api.READ_FILE: files.read_file,
    api.UPDATE: updates.update,
    api.REVERT: branches.revert,
    api.FORK: branches.fork,
    api.ADOPT: branches.adopt,
    api.EXPORT: branches.export,
    api.GRANT: cards.grant,
    api.REVOKE: cards.revoke,
}


async def answer_all(broker: NatsBroker, nats: Client, residents: Residents, executor: str) -> None:
    async def visit(handler: Handler, request: api.AgentRequest) -> Any:
        agent = AgentId.parse(request.agent)
        key = request.key if isinstance(request, api.AwaitRequest | api.CancelRequest) else None
        async with residents.visit(agent, key) as resident:
            return await handler(resident, request)

    for endpoint, handler in _HANDLERS.items():
        rpc.answer(broker, endpoint, functools.partial(visit, handler), executor=executor)
    rpc.answer(broker, api.HANDOVER, residents.released, executor=executor)
    # This one finds its resident for itself, since an ephemeral agent has one for each invocation.
    invoke = functools.partial(invoking.invoke, residents)
    await rpc.answer_directly(nats, api.INVOKE, invoke, executor=executor)
