"""One payload, put through the gate."""

import asyncio
import contextlib
from functools import partial

from perdure_contracts import limits
from perdure_contracts.calls import Call, Session, Tool
from perdure_contracts.problems import Code, Refusal
from perdure_guard import weight
from perdure_guard.clients import CLIENTS
from perdure_guard.clients.dialect import Answer, Client, Sighting
from perdure_guard.clients.payloads import TooMuch
from perdure_guard.gate import Caller, Gate
from perdure_guard.home import GuardHome
from perdure_guard.hooks import failing, prompts, reading, rewriting
from perdure_guard.hooks.reading import Request


async def answer_request(gate: Gate, body: bytes) -> bytes:
    request = Request.of(body)
    if request.client not in CLIENTS:
        raise Refusal(Code.NOT_FOUND, "There is no such client.")
    return (await answer(gate, request)).encode()


def alone(home: GuardHome, request: Request) -> Answer:
    """Without the daemon. Its events wait in the inbox."""

    async def decide() -> Answer:
        gate = Gate(home)
        try:
            given = await answer(gate, request)
        except (OSError, Refusal, ImportError):
            raise
        except Exception as error:  # noqa: BLE001
            # With rules at hand this is no outage, and the agent may have provoked it.
            await gate.workspace.policy()
            given = await _unchecked(gate, request, f"it caused a {type(error).__name__}")
        await gate.inbox.flush()
        return given

    return asyncio.run(decide())


async def answer(gate: Gate, request: Request) -> Answer:
    if len(request.payload) > limits.HOOK_PAYLOAD_BYTES:
        why = f"it takes more than {limits.HOOK_PAYLOAD_BYTES // limits.MIB} MiB"
        return await _unchecked(gate, request, why)
    try:
        is_heavy = len(request.payload) > limits.GUARD_LIGHT_BYTES
        client, seen = await weight.run(is_heavy, reading.read, request)
    except TooMuch as excess:
        return await _unchecked(gate, request, str(excess))
    except reading.Unreadable as fault:
        return failing.by_failure_mode(gate.home, *reading.unread(request), str(fault))
    route = f"{request.client} {seen.event}"
    match seen.moment:
        case "call":
            if seen.transcript:
                await prompts.heed(gate, client, seen)
            return await _on_call(gate, client, seen, route)
        case "result" | "failure":
            return await _on_result(gate, client, seen, route)
        case "prompt":
            await prompts.heed(gate, client, seen)
        case "start" | "end" if client.name == request.client:
            action = "began" if seen.moment == "start" else "ended"
            await gate.note_session(client.name, seen.session, action)
    return client.no_objection(seen)


async def _on_call(gate: Gate, client: Client, seen: Sighting, route: str) -> Answer:
    caller = Caller(route, seen.call_id, partial(client.can_prompt, seen), retries=True)
    call = _call(client, seen)
    decision = await gate.judge(call, patience=limits.HOOK_HOLD_SECONDS, caller=caller)
    if decision.outcome == "refuse":
        return client.refuse(seen, decision.reason)
    is_asked = decision.outcome == "prompt"
    given = client.prompt(seen, decision.reason) if is_asked else client.no_objection(seen)
    starts_shell = seen.shape.kind == "shell" and not seen.shape.typed
    if starts_shell and (command := await rewriting.rewritten(gate, client, seen, decision)):
        return client.rewrite(seen, given, seen.given | {seen.shape.subject: command})
    return given


async def _on_result(gate: Gate, client: Client, seen: Sighting, route: str) -> Answer:
    call = _call(client, seen)
    screened = await gate.screen(
        call,
        await gate.ticket_for(call, seen.call_id),
        seen.result,
        failed=seen.moment == "failure",
        can_change=client.replace(seen, "") is not None,
        route=route,
    )
    changed = None
    if screened.outcome == "redacted":
        changed = client.replace(seen, screened.value)
    elif screened.outcome == "withheld":
        changed = client.withhold(seen, screened.reason)
    return changed or client.no_objection(seen)


async def _unchecked(gate: Gate, request: Request, why: str) -> Answer:
    client, seen = reading.unread(request)
    # Its refusal must not depend on anything that can fail.
    with contextlib.suppress(OSError, Refusal):
        await gate.note_session(client.name, "", "unchecked", f"A payload was refused: {why}.")
    return failing.refused(client, seen, why)


def _call(client: Client, seen: Sighting) -> Call:
    if seen.shape.kind == "shell" and isinstance(seen.given.get(seen.shape.subject), str):
        command = rewriting.original(seen.given[seen.shape.subject])
        seen.given = seen.given | {seen.shape.subject: command}
    return Call(
        source="hook",
        client=client.name,
        session=Session(id=seen.session),
        tool=Tool(name=seen.tool, kind=seen.shape.kind, server=seen.server),
        args=seen.args,
        cwd=seen.cwd,
    )
