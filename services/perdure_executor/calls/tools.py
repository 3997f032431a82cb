"""A call to a tool: the gate, and as many attempts as it gets."""

import asyncio
from collections.abc import Awaitable

from perdure_contracts.base import SECOND, now
from perdure_contracts.entries import Setback
from perdure_contracts.payloads import Result
from perdure_contracts.revisions import ToolOptions
from perdure_executor.calls.chain import Chain
from perdure_executor.calls.context import CallContext
from perdure_executor.calls.gate import Gate
from perdure_executor.calls.plans import Plan, plan_of, request_for
from perdure_executor.workers.process import WorkerLost
from perdure_replay import attempts, judged_as
from perdure_replay.gate import NeedsRuling


def call_tool(context: CallContext) -> Awaitable[Result]:
    return _ToolCall(context).run()


class _ToolCall:
    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._call = context.call
        self._tool = context.call.start.tool
        self._agent_type = context.journal.agent.type
        self._alone = context.call.crashes > 0

    @property
    def _plan(self) -> Plan:
        """An update may change it between two attempts."""
        return plan_of(self._context.caller.deployment, self._agent_type, self._tool)

    def _may_have_run(self, plan: Plan) -> bool:
        return self._call.admitted or (self._context.tried and not plan.middleware)

    async def run(self) -> Result:
        context, call = self._context, self._call
        while True:
            args, plan = await context.journal.text(call.start.args), self._plan
            gate = Gate(context, judged_as.tool(plan.tool, plan.options), args)
            if call.hold and (refusal := await gate.ruling(may_have_run=self._may_have_run(plan))):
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
        context, plan = self._context, self._plan
        # A neighbour's crash must not leave the outcome of an at_most_once call unknown.
        alone = self._alone or bool(plan.options and plan.options.at_most_once)
        chain = Chain(context, gate, plan, alone=alone)
        # Room first, which can take long, so that the call is judged just before it runs.
        if alone or plan.uses_files:
            async with context.traffic.private_room, context.caller.node.private_calls:
                return await self._judge_and_attempt(gate, plan, chain, args)
        async with context.traffic.shared_room:
            return await self._judge_and_attempt(gate, plan, chain, args)

    async def _judge_and_attempt(
        self, gate: Gate, plan: Plan, chain: Chain, args: str
    ) -> Result | Setback | None:
        context, options, may_have_run = self._context, plan.options, self._may_have_run(plan)
        if context.wallet is not plan.allowed_by and (
            refusal := context.refusal(request_for(self._tool), may_have_run=may_have_run)
        ):
            return refusal
        if options is None:
            return attempts.no_such_tool(self._tool)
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
