"""Holding calls over NATS, as an enforcement point does."""

import asyncio
import json
import uuid

from perdure._holds import Holds
from perdure_bus import rpc
from perdure_contracts import holds
from perdure_contracts.base import SECOND, now
from perdure_contracts.calls import Call, Session, Tool
from perdure_contracts.rules import Ask, Terms
from tests.support.servers import off_loop
from tests.support.waiting import eventually

TEAM = Ask(rule="big-refunds", reason="A large refund.")


def new_request(
    source="agent", *, args=None, asks=(TEAM,), seconds=600, on_timeout="block", call=None, **fields
):
    """For a call that no other test makes. `call` replaces fields of the `Call`."""
    session = f"shop/Clerk/{uuid.uuid4().hex}"
    usual = {"source": source, "session": Session(id=session), "tool": Tool(name="refund")}
    call, args = Call(**usual | (call or {})), args or {"amount": 900}
    until = now() + int(seconds * SECOND)
    keyed = source == "agent"
    usual = {
        "id": holds.hold_id(call.with_args(**args), "key" if keyed else ""),
        "call": call,
        "args": json.dumps(args),
        "credential": f"agent:{call.session.id}" if keyed else "token:laptop",
        "terms": Terms(asks=asks, revision=1, until=until, on_timeout=on_timeout),
        "waiter": "" if keyed else "first",
    }
    return holds.HoldRequest(**usual | fields)


def new_hold(source="agent", **options):
    return holds.Hold(**dict(new_request(source, **options)), opened_at=now())


async def ask_to_open(nats, request, **changes):
    return await rpc.ask(nats, holds.OPEN, request.model_copy(update=changes), timeout=60)


def hold_a_call(stack, source="hook", **options):
    """The id of a new hold in a stack."""

    async def hold():
        async with stack.nats() as nats:
            return (await ask_to_open(nats, new_request(source, **options))).id

    return off_loop(asyncio.run, hold())


async def held(agent, count=1):
    """The id of the agent's hold, once the reviewer service has it."""
    hold = (await agent.logged("hold", count))[count - 1]["id"]
    await eventually(lambda: is_pending(agent, hold))
    return hold


async def is_pending(agent, hold):
    return hold in [each["id"] async for each in Holds(agent.api).each("pending")]
