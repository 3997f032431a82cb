"""Takes a call from its Start to its End: the gate, and as many attempts as it gets."""

import asyncio
from collections.abc import Callable

from prometheus_client import Counter

from perdure_contracts.base import SECOND, now
from perdure_contracts.entries import Attempt, End, Setback
from perdure_contracts.payloads import Result
from perdure_executor.chain import Chain, CopyFiles
from perdure_executor.deployment import Deployment
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.workers.process import WorkerLost
from perdure_gate.cards import Request
from perdure_replay import attempts
from perdure_replay.state import OpenCall

_STEPS = Counter("perdure_steps", "Calls that have come to an End.", ["outcome"])


class CallRunner:
    def __init__(
        self,
        node: Node,
        journal: Journal,
        deployment: Deployment,
        call: OpenCall,
        copy_files: CopyFiles,
        on_setback: Callable[[], None],
    ) -> None:
        self._node = node
        self._journal = journal
        self._deployment = deployment
        self._call = call
        self._copy_files = copy_files
        self._on_setback = on_setback
        self._alone = False
        self._changes: str | None = None

    async def run(self, *, inherited: bool) -> End:
        """`inherited` says that an earlier copy of the agent logged the Start."""
        result = self._refusal() or await self._attempts(again=inherited)
        _STEPS.labels(result.outcome).inc()
        return End(start=self._call.start.index, changes=self._changes, **dict(result))

    def _refusal(self) -> Result | None:
        agent, tool = self._journal.agent, self._call.start.tool
        wallet = self._deployment.wallet(agent.type)
        if not wallet.allows(request := Request("tool", "invoke", "*", tool)):
            reason = wallet.explain(request, f"{agent.type}/{agent.name}", agent.type)
            return Result.failed("denied", "Denied", reason)
        if tool not in self._deployment.definitions.tools:
            reason = f'The app has no tool "{tool}". Define it at the top of one of its modules.'
            return Result.failed("error", "UnknownTool", reason)
        return None

    async def _attempts(self, *, again: bool) -> Result:
        call, journal = self._call, self._journal
        options = self._deployment.definitions.tools[call.start.tool]
        has_middleware = bool(self._deployment.manifest.chain(journal.agent.type, call.start.tool))
        while True:
            may_have_run = call.admitted or (again and not has_middleware)
            if may_have_run and options.at_most_once:
                return attempts.unknown(f'The tool "{call.start.tool}" was interrupted')
            if again:
                await asyncio.sleep(max(0, (call.retry_at or 0) - now()) / SECOND)
                journal.add(Attempt(start=call.start.index, number=call.attempts + 1))
            await journal.committed()
            outcome = await self._attempt(may_have_run)
            if isinstance(outcome, Result):
                return outcome
            if outcome:
                journal.add(outcome)
                self._on_setback()
            again = True

    async def _attempt(self, may_have_run: bool) -> Result | Setback | None:
        """Nothing means to try again at no cost to this call."""
        call, deployment = self._call, self._deployment
        options = self._deployment.definitions.tools[call.start.tool]
        alone = self._alone or call.crashes > 0
        chain = Chain(self._node, self._journal, deployment, call, self._copy_files, alone=alone)
        args = await self._journal.text(call.start.args)
        try:
            async with asyncio.timeout(options.timeout):
                result = await chain.run(args)
        except TimeoutError:
            return attempts.after_timeout(call, options, now())
        except WorkerLost as lost:
            self._alone = True
            return None if lost.shared else attempts.after_crash(call, options, str(lost), now())
        if result.outcome == "denied" and result.error and may_have_run and not chain.reached_tool:
            reason = result.error.message
            return attempts.unknown(f"An attempt was interrupted, and the next denied ({reason})")
        self._changes = chain.changes
        return attempts.after_result(call, options, result, now())
