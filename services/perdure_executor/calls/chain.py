"""One attempt at a call: through its middleware to its tool, each in a worker of its own authority.

The chain is walked here, from the manifest. An agent names only the tool, so it cannot skip a link.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable

from perdure._hosting import trees
from perdure_contracts import limits
from perdure_contracts.entries import Admit, Remark, Report
from perdure_contracts.files import Change
from perdure_contracts.manifest import Authority
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Refusal
from perdure_contracts.worker import Done, Fetch, FromWorker, Noted, Proceed, Run, Stop
from perdure_executor import vetting
from perdure_executor.calls import file_copies, sandboxes
from perdure_executor.calls.context import CallContext
from perdure_executor.calls.gate import Gate
from perdure_executor.calls.plans import Plan
from perdure_executor.secrets.lending import Borrower
from perdure_executor.secrets.masking import Mask
from perdure_executor.workers.pool import Purpose
from perdure_executor.workers.process import Unasked, Worker, WorkerLost
from perdure_replay import attempts
from perdure_replay.attempts import BAD_VALUE
from perdure_replay.machine import too_many_notes

_STOP_SECONDS = 1.0
_Work = Callable[[], Awaitable[Result]]


class Chain:
    def __init__(self, context: CallContext, gate: Gate, plan: Plan, *, alone: bool) -> None:
        self.reached_tool = False
        self.changes: str | None = None
        self._context = context
        self._gate = gate
        self._node = context.caller.node
        self._journal = context.journal
        self._deployment = context.caller.deployment
        self._call = context.call
        self._alone = alone
        self._plan = plan
        self._middleware = plan.middleware
        self._changes: list[Change] = []
        self._mask = Mask()
        self._tool_args: dict[str, int] = {}
        self._room_for_notes = itertools.count(limits.NOTES_AT_ONCE - 1, -1)
        self._room_for_reports = itertools.count(limits.REPORTS_AT_ONCE - 1, -1)

    async def run(self, args: str) -> Result:
        """Raises `WorkerLost` if any link's worker dies, or `NeedsRuling`."""
        try:
            result = await self._link(0, args)
            if result.outcome == "ok" and self._changes:
                self.changes = trees.encode(self._changes)
            return result
        except trees.UnfitFiles as error:
            return Result.failed("error", BAD_VALUE, f"The agent's files cannot be kept: {error}")

    async def _link(self, position: int, args: str) -> Result:
        journal, start = self._journal, self._call.start
        if position and (
            refusal := await self._gate.readmit(
                args, self._mask.json(args), may_have_run=self.reached_tool
            )
        ):
            return refusal
        key = self._context.idempotency_key
        run = Run(
            agent=str(journal.agent),
            tool=start.tool,
            tool_kind=self._gate.tool.kind,
            labels=journal.state.labels_against(self._call),
            args=args,
            judged=self._gate.has_judged,
            idempotency_key=key,
        )
        if position < len(self._middleware):
            run.middleware = self._middleware[position].name
            return await self._run_with(self._middleware[position], run, position)
        options, authority = self._plan.options, self._plan.authority
        assert options
        if self.reached_tool and options.at_most_once:
            return attempts.unknown(f'Middleware may not run the at_most_once "{start.tool}" again')
        self.reached_tool = True
        # Middleware that calls again with other arguments means another effect, under another key.
        if variant := self._tool_args.setdefault(args, len(self._tool_args)):
            run.idempotency_key = f"{key}-{variant}"
        if self._middleware:
            if not self._call.admitted:
                self._context.add(Admit(start=start.index))
            await journal.committed()
        if options.sandbox:
            return await sandboxes.call_sandbox(self._context, authority, args)
        return await self._run_with(authority, run, position)

    async def _run_with(self, authority: Authority, run: Run, position: int) -> Result:
        pool, agent, wallet = self._node.pool, self._journal.agent, self._context.wallet
        borrower = Borrower(agent, authority, lambda: self._context.wallet, self._context.note)
        seen: tuple[object, ...] = ()
        if borrower.held:
            run.secrets, seen = await borrower.borrow(self._node.vault, self._mask)
        purpose = Purpose(
            self._deployment, "tools", agent.type, wallet.cards, authority.network, seen
        )
        if authority.filesystem_access == "denied":
            worker = await (pool.dedicate(purpose, agent) if self._alone else pool.share(purpose))
            try:
                return await self._converse(worker, run, position, borrower)
            finally:
                pool.release(worker)
        # A copy for each run, so that one which fails leaves nothing, whatever middleware does.
        async with file_copies.FileCopy(self._context.caller, purpose) as copy:
            result = await self._converse(copy.worker, run, position, borrower)
            if result.outcome == "ok":
                self._changes += map(self._mask.change, await copy.changes(wallet))
            return result

    async def _converse(
        self, worker: Worker, run: Run, position: int, borrower: Borrower
    ) -> Result:
        worker.saw_secrets |= bool(self._mask)
        reply = worker.ask(run)
        rest: list[asyncio.Task[None]] = []

        def serve(request: int, work: _Work) -> None:
            rest.append(asyncio.create_task(_serve(worker, request, work, reply)))

        def listen(message: Unasked) -> None:
            if isinstance(message, Noted) and vetting.is_sound_note(message.note):
                self._note(self._mask.note(message.note))
            elif isinstance(message, Proceed) and run.middleware and vetting.is_value(message.args):
                serve(message.id, lambda: self._link(position + 1, message.args))
            elif isinstance(message, Fetch):
                serve(message.id, lambda: self._node.egress.send(message.request, borrower))
            else:
                worker.kill("asked for something that it may not")

        worker.listeners[run.id] = listen
        try:
            answer = await reply
        except BaseException:
            _stop(worker, run)
            raise
        finally:
            del worker.listeners[run.id]
            for task in rest:
                task.cancel()
        if isinstance(answer, Done) and answer.result and vetting.is_sound_result(answer.result):
            return self._mask.result(answer.result)
        raise worker.kill("gave a reply that is not a result")

    def _note(self, note: Remark) -> None:
        state, start = self._journal.state, self._call.start.index
        if isinstance(note, Report):
            note.invocation = state.running.index if state.running else 0
            room = next(self._room_for_reports)
        else:
            room = next(self._room_for_notes)
        if room >= 0 and start in state.calls:
            note = note if room else too_many_notes()
            note.start = start
            with contextlib.suppress(Refusal):  # This copy of the agent has just ended.
                self._journal.add(note)


async def _serve(
    worker: Worker,
    request: int,
    work: _Work,
    reply: asyncio.Future[FromWorker],
) -> None:
    """Answer what a run has asked for."""
    try:
        result = await work()
    except Exception as error:  # noqa: BLE001 - it ends the attempt, past the middleware
        if not reply.done():
            reply.set_exception(error)
    else:
        worker.tell(Done(id=request, result=result))


def _stop(worker: Worker, run: Run) -> None:
    """Cancel a run. A worker in which it lingers gets no new work, and ends when its others do."""
    if not worker.alive or not worker.shared:
        return
    worker.tell(Stop(id=run.id))
    stopped = worker.expect(run.id)

    def check() -> None:
        if stopped.cancel():
            worker.retired = True
            if not worker.users:
                worker.kill()
        else:
            with contextlib.suppress(WorkerLost):
                stopped.result()

    asyncio.get_running_loop().call_later(_STOP_SECONDS, check)
