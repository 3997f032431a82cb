"""A call to a tool: the gate, and as many attempts as it gets."""

import asyncio
from contextlib import nullcontext

from perdure_contracts.base import SECOND, now
from perdure_contracts.calls import Tool, ToolKind
from perdure_contracts.entries import Setback
from perdure_contracts.payloads import Result
from perdure_contracts.revisions import ToolOptions
from perdure_executor.calls.chain import Chain
from perdure_executor.calls.context import CallContext
from perdure_executor.calls.gate import Gate, NeedsRuling
from perdure_executor.workers.process import WorkerLost
from perdure_gate.cards import Request
from perdure_replay import attempts


async def call_tool(context: CallContext) -> Result:
    return await _ToolCall(context).run()


class _ToolCall:
    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._call = context.call
        self._tool = context.call.start.tool
        self._agent_type = context.journal.agent.type
        self._alone = context.call.crashes > 0

    @property
    def _may_have_run(self) -> bool:
        has_middleware = self._context.caller.deployment.manifest.chain(
            self._agent_type, self._tool
        )
        return self._call.admitted or (self._context.tried and not has_middleware)

    @property
    def _kind(self) -> ToolKind:
        deployment = self._context.caller.deployment
        options = deployment.definitions.tools.get(self._tool)
        if options and options.sandbox and self._tool == "sandbox_open":
            return "read"  # Of the files that it is given.
        return deployment.manifest.tool(self._agent_type, self._tool).kind

    async def run(self) -> Result:
        context, call = self._context, self._call
        while True:
            args = await context.journal.text(call.start.args)
            gate = Gate(context, Tool(name=self._tool, kind=self._kind), args)
            if refusal := await gate.ruling(may_have_run=self._may_have_run):
                return refusal
            if call.retry_at:
                await asyncio.sleep(max(0, call.retry_at - now()) / SECOND)
            outcome = await self._pass_through(gate, args)
            if isinstance(outcome, Result):
                return outcome
            if outcome:
                self._alone |= outcome.cause == "crash"
                context.journal.add(outcome)
                context.caller.poke()

    async def _pass_through(self, gate: Gate, args: str) -> Result | Setback | None:
        """Nothing means to go round again, at no cost to this call."""
        context, may_have_run = self._context, self._may_have_run
        options = context.caller.deployment.definitions.tools.get(self._tool)
        # A neighbour's crash must not leave the outcome of an at_most_once call unknown.
        chain = Chain(context, gate, alone=self._alone or bool(options and options.at_most_once))
        traffic, private = context.traffic, chain.needs_own_worker
        # Room first, which can take long, so that the call is judged just before it runs.
        async with (
            traffic.private_room if private else traffic.shared_room,
            context.caller.node.private_calls if private else nullcontext(),
        ):
            request = Request("tool", "invoke", "*", self._tool)
            if refusal := context.refusal(request, may_have_run=may_have_run):
                return refusal
            if options is None:
                fix = "Define it at the top of one of its modules."
                return Result.failed(
                    "error", "UnknownTool", f'The app has no tool "{self._tool}". {fix}'
                )
            if may_have_run and options.at_most_once:
                return attempts.unknown(f'The tool "{self._tool}" was interrupted')
            if (refusal := await gate.admit(may_have_run=may_have_run)) or self._call.hold:
                return refusal
            async with context.attempt():
                outcome = await self._attempt(chain, args, options, may_have_run)
                if isinstance(outcome, Result):
                    return await gate.screen(outcome)
                return outcome and await gate.screen_setback(outcome)

    async def _attempt(
        self, chain: Chain, args: str, options: ToolOptions, may_have_run: bool
    ) -> Result | Setback | None:
        call = self._call
        try:
            async with asyncio.timeout(options.timeout):
                result = await chain.run(args)
        except TimeoutError:
            return attempts.after_timeout(call, options, now())
        except NeedsRuling:
            return None
        except WorkerLost as lost:
            self._alone |= lost.shared
            return None if lost.shared else attempts.after_crash(call, options, str(lost), now())
        if result.outcome == "denied" and result.error and not chain.reached_tool:
            return (
                attempts.refused(result.error.message, may_have_run=True)
                if may_have_run
                else result
            )
        self._context.changes = chain.changes
        return attempts.after_result(call, options, result, now())
