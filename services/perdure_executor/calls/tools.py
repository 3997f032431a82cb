"""A call to a tool: the gate, and as many attempts as it gets."""

import asyncio
from contextlib import nullcontext

from perdure_contracts.base import SECOND, now
from perdure_contracts.entries import Setback
from perdure_contracts.payloads import Result
from perdure_contracts.revisions import ToolOptions
from perdure_executor.calls.chain import Chain
from perdure_executor.calls.context import CallContext
from perdure_executor.workers.process import WorkerLost
from perdure_gate.cards import Request
from perdure_replay import attempts


async def call_tool(context: CallContext) -> Result:
    call, journal = context.call, context.journal
    tool, alone = call.start.tool, call.crashes > 0
    while True:
        if call.retry_at:
            await asyncio.sleep(max(0, call.retry_at - now()) / SECOND)
        deployment = context.caller.deployment
        has_middleware = bool(deployment.manifest.chain(journal.agent.type, tool))
        may_have_run = call.admitted or (context.tried and not has_middleware)
        if refusal := context.refusal(
            Request("tool", "invoke", "*", tool), may_have_run=may_have_run
        ):
            return refusal
        if (options := deployment.definitions.tools.get(tool)) is None:
            reason = f'The app has no tool "{tool}". Define it at the top of one of its modules.'
            return Result.failed("error", "UnknownTool", reason)
        if may_have_run and options.at_most_once:
            return attempts.unknown(f'The tool "{tool}" was interrupted')
        # A neighbour's crash must not leave the outcome of an at_most_once call unknown.
        chain = Chain(context, alone=alone or options.at_most_once)
        traffic, private = context.traffic, chain.needs_own_worker
        async with (
            traffic.private_room if private else traffic.shared_room,
            context.caller.node.private_calls if private else nullcontext(),
            context.attempt(),
        ):
            outcome = await _attempt(context, chain, options, may_have_run)
        if isinstance(outcome, Result):
            return outcome
        if outcome:
            journal.add(outcome)
            context.caller.poke()
        alone = alone or outcome is None or outcome.cause == "crash"


async def _attempt(
    context: CallContext, chain: Chain, options: ToolOptions, may_have_run: bool
) -> Result | Setback | None:
    """Nothing means to try again alone, at no cost to this call."""
    call = context.call
    args = await context.journal.text(call.start.args)
    try:
        async with asyncio.timeout(options.timeout):
            result = await chain.run(args)
    except TimeoutError:
        return attempts.after_timeout(call, options, now())
    except WorkerLost as lost:
        return None if lost.shared else attempts.after_crash(call, options, str(lost), now())
    if result.outcome == "denied" and result.error and may_have_run and not chain.reached_tool:
        reason = result.error.message
        return attempts.unknown(f"An attempt was interrupted, and the next denied ({reason})")
    context.changes = chain.changes
    return attempts.after_result(call, options, result, now())
