"""Takes each call from its Start to its End, by the table at the bottom."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from perdure.testing import _requests
from perdure.testing._context import CallContext
from perdure.testing._gate import Gate
from perdure.testing._resident import Resident
from perdure.testing._tools import call_tool
from perdure.testing._web import call_http
from perdure_contracts.entries import End, Via
from perdure_contracts.executor_api import InvokeRequest
from perdure_contracts.holdings import HeldCard
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards import Request, derive
from perdure_replay import cycles, judged_as
from perdure_replay.state import OpenCall


async def run(caller: Resident, call: OpenCall, *, inherited: bool) -> End:
    context = CallContext(caller, call, in_doubt=inherited and call.attempts > 0)
    try:
        result = await _RUNNERS[call.start.via](context)
    except Refusal as refusal:
        denied = refusal.code is Code.FORBIDDEN
        outcome = Result.failed("denied", "Denied", refusal.detail)
        result = outcome if denied else Result.failed("error", "Refused", refusal.detail)
    return End(start=call.start.index, changes=context.changes, **dict(result))


async def _call_agent(context: CallContext) -> Result:
    caller, start, key = context.caller, context.call.start, context.idempotency_key
    target = start.target
    assert target
    agent = AgentId.parse(target.agent)
    context.check(Request("agent", "invoke", target.method, f"{agent.app}/{agent.type}"))
    gate = Gate(context, judged_as.agent(target), str(start.args))
    if not context.tried and (refusal := await gate.let_through(may_have_run=False)):
        return refusal
    context.begin_attempt()
    request = InvokeRequest(
        agent=target.agent,
        key=key,
        method=target.method,
        args=start.args,
        caller=str(caller.agent),
        detached=start.via == "send",
        at=target.at,
        card=_lend(caller, target.card) if target.card else None,
    )
    callee = _requests.invoke(caller.world, request)
    if start.via == "send":
        return Result.ok(json.dumps(key))
    if isinstance(callee, Resident) and (cycle := await _cycle(caller, target.agent, key)):
        deadlock = cycles.deadlock(str(caller.agent), cycle)
        _requests.cancel(callee, key, by=str(caller.agent), error=deadlock.error)
        return deadlock
    if isinstance(callee, Resident):
        await callee.until(lambda: callee.finish_of(key))
    result = callee.finish_of(key) if isinstance(callee, Resident) else callee
    assert result
    return await gate.screen(
        Result(outcome="error" if result.error else "ok", result=result.result, error=result.error)
    )


def _lend(lender: Resident, grants: tuple[str, ...]) -> HeldCard:
    if lender.definition.ephemeral:
        raise Refusal(Code.FORBIDDEN, "Only a durable agent passes on cards.")
    card, _ = derive(lender.wallet, grants)
    card_id = hashlib.sha256(f"{lender.agent} {card.model_dump_json()}".encode()).hexdigest()[:16]
    return HeldCard(id=card_id, card=card, by=str(lender.agent), derived=True)


async def _cycle(caller: Resident, callee: str, key: str) -> list[str] | None:
    residents, started = caller.world.residents, caller.world.started

    async def waits(agent: str, key: str) -> list[cycles.Edge]:
        resident = residents.get((agent, None)) or residents.get((agent, key))
        edges = cycles.waits_of(resident.state, key) if resident else []
        return [(other, its_key, started[its_key]) for other, its_key, _ in edges]

    return await cycles.find_cycle(waits, str(caller.agent), (callee, key, started[key]))


async def _await_promise(context: CallContext) -> Result:
    name, promises = str(context.call.promise), context.caller.state.promises
    await context.caller.until(lambda: name in promises)
    return Result.ok(promises[name])


async def _sign_webhook(context: CallContext) -> Result:
    """A URL that leads nowhere. A test completes the promise with `app.complete`."""
    name = json.loads(str(context.call.start.args))["name"]
    return Result.ok(
        json.dumps(f"https://perdure.invalid/{quote(f'{context.caller.agent}/{name}')}")
    )


_RUNNERS: dict[Via, Callable[[CallContext], Awaitable[Result]]] = {
    "tool": call_tool,
    "http": call_http,
    "agent": _call_agent,
    "send": _call_agent,
    "promise": _await_promise,
    "webhook": _sign_webhook,
}
