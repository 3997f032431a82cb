"""An agent's calls that are in flight, and the Ends that it has not had yet."""

import asyncio
import functools
from collections.abc import Awaitable, Callable

from prometheus_client import Counter

from perdure_contracts.calls import Tool, ToolKind
from perdure_contracts.entries import End, Entry, Start, Via
from perdure_contracts.payloads import Result
from perdure_executor.calls import agents, holding, promises, tools, web
from perdure_executor.calls.context import CallContext, Caller, Traffic
from perdure_executor.calls.plans import plan_of
from perdure_replay.attempts import abandoned

RUNNERS: dict[Via, Callable[[CallContext], Awaitable[Result]]] = {
    "tool": tools.call_tool,
    "http": web.call_http,
    "agent": agents.call_agent,
    "send": agents.call_agent,
    "promise": promises.await_promise,
    "webhook": promises.sign_webhook,
}

_STEPS = Counter("perdure_steps", "Calls that have come to an End.", ["outcome"])
_steps = functools.cache(_STEPS.labels)
_steps("ok")  # So that an executor that has made no step says 0, and not nothing.


class OpenCalls:
    def __init__(self, caller: Caller) -> None:
        self.tasks = asyncio.TaskGroup()
        self.traffic = Traffic()
        self._caller = caller
        self._running: dict[int, tuple[asyncio.Task[None], CallContext]] = {}
        self._ends: dict[int, End] = {}

    @property
    def oldest_end(self) -> End | None:
        return next(iter(self._ends.values()), None)

    def delivered(self, event: Entry) -> None:
        if isinstance(event, End):
            del self._ends[event.start]
            _steps(event.outcome).inc()
            self.traffic.changed.set()

    def inherit(self) -> None:
        """Take up the calls that an earlier copy of the agent left open."""
        for start, call in self._caller.journal.state.calls.items():
            self._gloss(call.start)
            self.abandon(start) if call.abandoned else self.begin(start, inherited=True)

    def begin(self, start: int, *, inherited: bool = False) -> None:
        call = self._caller.journal.state.calls[start]
        self._gloss(call.start)
        context = CallContext(self._caller, call, inherited and call.attempts > 0, self.traffic)
        self._running[start] = self.tasks.create_task(self._run(context)), context

    def abandon(self, start: int) -> None:
        """Even if the call has just finished: the agent may be writing to its files again."""
        if running := self._running.pop(start, None):
            running[0].cancel()
        self.withdraw_hold(start)
        self._ends[start] = abandoned(start)

    def nudge(self) -> None:
        for _, context in self._running.values():
            context.nudged.set()

    async def wind_down(self) -> None:
        """Begin no more attempts, and wait until the agent has had the Ends of those in flight."""
        traffic = self.traffic
        traffic.winding_down = True
        while traffic.in_flight or self._ends:
            traffic.changed.clear()
            await traffic.changed.wait()

    def defer_untried(self) -> None:
        for _, context in self._running.values():
            if context.call.start.via in ("tool", "http"):
                context.defer()

    def withdraw_hold(self, start: int) -> None:
        node, journal = self._caller.node, self._caller.journal
        if hold := journal.state.calls[start].hold:
            node.spawn(holding.withdraw(node, journal, hold))

    def _gloss(self, start: Start) -> None:
        journal = self._caller.journal
        if start.via == "tool":
            tool = plan_of(self._caller.deployment, journal.agent.type, start.tool).tool
        else:
            server = start.target.agent if start.target else ""
            kind: ToolKind = "fetch" if start.via == "http" else "other"
            tool = Tool(name=start.tool, kind=kind, server=server)
        journal.margin.open(start, tool)

    async def _run(self, context: CallContext) -> None:
        start = context.call.start
        result = await RUNNERS[start.via](context)
        if self._running.pop(start.index, None):
            self._ends[start.index] = End(
                start=start.index, changes=context.changes, **vars(result)
            )
            self._caller.poke()
