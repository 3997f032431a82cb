"""An agent's HTTP request. The log has only its digest, so each attempt asks the worker for it."""

import tenacity

from perdure_contracts import limits
from perdure_contracts.entries import Log
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.web import HttpRequest, RequestDigest
from perdure_contracts.worker import AskRequest, Requested
from perdure_executor.calls.context import CallContext
from perdure_executor.calls.gate import Gate
from perdure_executor.seat import Seat
from perdure_gate.cards import Request
from perdure_replay import attempts, judged_as

_KEY_HEADER = "Idempotency-Key"


async def call_http(context: CallContext) -> Result:
    try:
        request = await _request_of(context)
    except Refusal as refusal:
        return Result.failed("error", "WriteError", refusal.detail)
    gate = Gate(context, judged_as.HTTP, judged_as.http_args(request))
    may_have_run = context.tried
    while not (denial := await gate.ruling(may_have_run=may_have_run)):
        # Room first, which can take long, so that the request is judged just before it leaves.
        async with context.traffic.http_room:
            if denial := await gate.admit(may_have_run=may_have_run):
                break
            if context.call.hold is None:
                return await _attempt(context, gate, request)
    return denial


async def _attempt(context: CallContext, gate: Gate, request: HttpRequest) -> Result:
    may_have_run = context.tried
    if not request.header(_KEY_HEADER.lower()):
        request.headers.append((_KEY_HEADER, context.idempotency_key))
    async with context.attempt():
        result = await gate.screen(await context.caller.node.egress.send(request, _Agent(context)))
    if result.outcome != "denied" or result.error is None:
        return result
    # Only a card or a secret that has changed since could have let an earlier attempt through.
    cards_differ = context.journal.state.cards_changed > context.call.start.index
    may_differ = cards_differ or bool(request.secret_names())
    return attempts.refused(result.error.message, may_have_run=may_have_run and may_differ)


@tenacity.retry(  # A worker that is lost meanwhile is replaced, and the agent replayed into it.
    retry=tenacity.retry_if_exception_type(Refusal),
    stop=tenacity.stop_after_attempt(limits.CRASHES),
    reraise=True,
)
async def _request_of(context: CallContext) -> HttpRequest:
    start = context.call.start
    logged = RequestDigest.model_validate_json(await context.journal.text(start.args))

    async def ask(seat: Seat) -> HttpRequest:
        await seat.catch_up()  # Only from the log does the worker learn the Start's index.
        reply = await seat.ask(AskRequest(seat=0, agent="", start=start.index))
        if isinstance(reply, Requested) and reply.request.digest() == logged:
            return reply.request
        raise seat.worker.kill("gave a request other than the one that it logged")

    return await context.caller.between_turns(ask)


class _Agent:
    def __init__(self, context: CallContext) -> None:
        self._context = context
        self.agent: AgentId = context.journal.agent

    def check(self, request: Request) -> None:
        if (refusal := self._context.refusal(request, may_have_run=False)) and refusal.error:
            raise Refusal(Code.FORBIDDEN, refusal.error.message)

    async def note(self, line: Log) -> None:
        await self._context.note(line)
