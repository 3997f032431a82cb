"""A call to a tool: the gate, and as many attempts through its middleware as it gets."""

import asyncio
import contextvars
import dataclasses
import sys
import tempfile
from pathlib import Path

from perdure._context import ToolRun, running
from perdure._hosting import trees
from perdure._hosting.files import portable
from perdure._hosting.local import surroundings_of
from perdure._hosting.surroundings import confine_tool, confined_to
from perdure._hosting.tools import run_link
from perdure.testing._context import CallContext
from perdure.testing._gate import Gate
from perdure.testing._loop import surroundings
from perdure.testing._web import Courier, secrets_for
from perdure_contracts.base import SECOND
from perdure_contracts.calls import Tool
from perdure_contracts.entries import Admit, Attempt, Note, Remark, Report, Setback
from perdure_contracts.files import Change
from perdure_contracts.manifest import Authority
from perdure_contracts.payloads import Result
from perdure_contracts.revisions import ToolOptions
from perdure_contracts.worker import Run
from perdure_gate.cards import Request
from perdure_replay import attempts, judged_as
from perdure_replay.gate import NeedsRuling
from perdure_sandbox.worker import is_scaffolding


async def call_tool(context: CallContext) -> Result:
    caller, call, world = context.caller, context.call, context.caller.world
    tool, deployment = call.start.tool, world.code.deployment
    context.check(Request("tool", "invoke", "*", tool))
    if (options := deployment.definitions.tools.get(tool)) is None:
        return attempts.no_such_tool(tool)
    has_middleware = bool(deployment.manifest.chain(caller.agent.type, tool))
    described = Tool(name=tool, kind=deployment.manifest.tool(caller.agent.type, tool).kind)
    while True:
        # A crash adds no entries here. Randomness and keys follow from indexes, and would differ
        # from those of the run that this one is compared with.
        if call.retry_at:
            await asyncio.sleep((call.retry_at - world.loop.clock) / SECOND)
            caller.add(Attempt(start=call.start.index, number=call.attempts + 1))
        gate = Gate(context, judged_as.tool(described, options), str(call.start.args))
        may_have_run = call.admitted or (context.tried and not has_middleware)
        if refusal := await gate.let_through(may_have_run=may_have_run):
            return refusal
        if options.at_most_once and (may_have_run or (context.in_doubt and not has_middleware)):
            return attempts.unknown(f'The tool "{tool}" was interrupted')
        outcome = await _attempt(context, gate, options)
        if isinstance(outcome, Result):
            return await gate.screen(outcome)
        if outcome:
            caller.add(await gate.screen_setback(outcome))


async def _attempt(
    context: CallContext, gate: Gate, options: ToolOptions
) -> Result | Setback | None:
    """Nothing, if the call was held behind its middleware."""
    context.begin_attempt()
    chain, call, loop = _Chain(context, gate, options), context.call, context.caller.world.loop
    try:
        with context.attempting():
            async with asyncio.timeout(options.timeout):
                result = await chain.link(0, str(call.start.args))
    except TimeoutError:
        return attempts.after_timeout(call, options, loop.clock)
    except NeedsRuling:
        return None
    if result.outcome == "ok" and chain.changes:
        context.changes = trees.encode(chain.changes)
    return attempts.after_result(call, options, result, loop.clock)


class _Chain:
    def __init__(self, context: CallContext, gate: Gate, options: ToolOptions) -> None:
        self.changes: list[Change] = []
        self._context = context
        self._gate = gate
        self._options = options
        self._caller = caller = context.caller
        self._start = start = context.call.start
        self._code = caller.world.code
        self._middleware = self._code.deployment.manifest.chain(caller.agent.type, start.tool)
        self._tool_args: dict[str, int] = {}
        self._notes_logged = 0
        """By this same attempt, before a crash."""
        for entry in caller.log[start.index :]:
            if isinstance(entry, Note | Attempt) and entry.start == start.index:
                self._notes_logged = self._notes_logged + 1 if isinstance(entry, Note) else 0

    async def link(self, position: int, args: str) -> Result:
        agent, tool, key = self._caller.agent, self._start.tool, self._context.idempotency_key
        gate, has_run = self._gate, bool(self._tool_args)
        if position and (refusal := await gate.readmit(args, args, may_have_run=has_run)):
            return refusal
        run = Run(
            agent=str(agent),
            tool=tool,
            tool_kind=gate.tool.kind,
            labels=self._caller.state.labels_against(self._context.call),
            args=args,
            judged=gate.has_judged,
            idempotency_key=key,
        )
        if position < len(self._middleware):
            run.middleware = self._middleware[position].name
            return await self._run_with(self._middleware[position], run, position)
        if has_run and self._options.at_most_once:
            return attempts.unknown(f'Middleware may not run the at_most_once "{tool}" again')
        if variant := self._tool_args.setdefault(args, len(self._tool_args)):
            run.idempotency_key = f"{key}-{variant}"
        if self._middleware and not self._context.call.admitted:
            self._caller.add(Admit(start=self._start.index))
        authority = self._code.deployment.manifest.tool(agent.type, tool)
        return await self._run_with(authority, run, position)

    async def _run_with(self, authority: Authority, run: Run, position: int) -> Result:
        if authority.filesystem_access == "denied":
            return await self._run_apart(authority, run, position, None)
        scratch = self._code.deployment.scratch
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            tree = trees.Tree(Path(folder), is_scaffolding)
            try:
                before = self._caller.copy.tree.copy_to(tree.root)
                result = await self._run_apart(authority, run, position, tree.root)
                changes = tree.changes_since(before) if result.outcome == "ok" else []
                trees.check_changes(changes, self._caller.wallet)
            except trees.UnfitFiles as error:
                reason = f"The agent's files cannot be kept: {error}"
                return Result.failed("error", attempts.BAD_VALUE, reason)
        self.changes += changes
        return result

    async def _run_apart(
        self, authority: Authority, run: Run, position: int, files: Path | None
    ) -> Result:
        """In a task of its own, which stands for a worker: it cannot outstay a cancellation."""
        caller, deployment = self._caller, self._code.deployment
        app = dataclasses.replace(
            self._code.app, tools=self._code.app.tools | caller.world.fakes.tools
        )

        held: asyncio.Future[Result] = caller.world.loop.create_future()

        async def proceed(args: str) -> Result:
            rest = self.link(position + 1, args)
            try:
                return await asyncio.create_task(rest, context=contextvars.Context())
            except NeedsRuling:  # It ends the attempt, past the middleware, which is cancelled.
                held.cancel()
                return await asyncio.Future[Result]()

        async def work() -> Result:
            result = await run_link(app, run, proceed)
            sys.stdout.flush()
            if isinstance(result.result, str):
                result.result = portable(result.result, files)
            return result

        secrets = secrets_for(caller.world, authority)
        place = ToolRun(run.idempotency_key, files, self._note, secrets, Courier(caller.world))
        inside = contextvars.Context()
        inside.run(running.set, place)
        inside.run(surroundings.set, surroundings_of(deployment, caller.agent, files))
        if files:
            confined = confined_to(deployment, caller.agent.type, caller.wallet, files, "tool")
            inside.run(confine_tool, confined)
        task = asyncio.create_task(work(), context=inside)
        try:
            await asyncio.wait([task, held], return_when=asyncio.FIRST_COMPLETED)
            if held.done():
                raise NeedsRuling
            return task.result()
        finally:
            task.cancel()

    def _note(self, note: Remark) -> None:
        self._notes_logged -= 1
        state = self._caller.state
        if self._notes_logged < 0 and self._start.index in state.calls:
            note.start = self._start.index
            if isinstance(note, Report) and state.running:
                note.invocation = state.running.index
            self._caller.add(note)
