"""What the daemon can be asked. A new kind of request is one line in `KINDS`."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable

from perdure_contracts.problems import Code, Refusal
from perdure_gate.policy import Policy
from perdure_guard.gate import Gate
from perdure_guard.hooks import answering
from perdure_guard.jail import policy as jail_policy

Handler = Callable[[Gate, bytes], Awaitable[bytes]]


async def _status(gate: Gate, body: bytes) -> bytes:
    try:
        policy = await gate.workspace.policy()
    except (Refusal, OSError):
        policy = Policy()  # The workspace describes the fault.
    status = {
        "pid": os.getpid(),
        "machine": gate.workspace.machine,
        "revision": policy.revision,
        "rules": len(policy.rule_set.rules) if policy.rule_set else 0,
        "record_fault": gate.inbox.fault,
        "imposed": [each.model_dump() for each in policy.containment],
    }
    return json.dumps(status | gate.workspace.describe()).encode()


async def _seal(gate: Gate, body: bytes) -> bytes:
    """Answers when all that has happened so far is in the record."""
    await gate.inbox.flush()
    await asyncio.to_thread(gate.inbox.seal)
    return b""


async def _stop(gate: Gate, body: bytes) -> bytes:
    gate.stopping.set()
    return b""


KINDS: dict[str, Handler] = {
    "hook": answering.answer_request,
    "status": _status,
    "seal": _seal,
    "stop": _stop,
    "jail": jail_policy.answer,
}


async def answer(gate: Gate, kind: str, body: bytes) -> bytes:
    if kind not in KINDS:
        fault = f"The daemon knows no request {kind!r}. If perdure was upgraded, run "
        raise Refusal(Code.NOT_FOUND, f"{fault}`perdure guard stop`, and it starts anew.")
    return await KINDS[kind](gate, body)
