"""The workspace's policy, applied to one attempt at a call and to its result."""

import functools

import pydantic_core

from perdure_bus.models import injection_score
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.calls import Call, Machine, Session, Tool, User
from perdure_contracts.entries import Held, Judged, Setback
from perdure_contracts.holds import hold_id
from perdure_contracts.margins import Judgement
from perdure_contracts.payloads import Result
from perdure_contracts.policy import Lockdown
from perdure_contracts.rules import Ask, Verdict
from perdure_contracts.web import HttpResponse
from perdure_executor.calls import cleaning, holding
from perdure_executor.calls.context import CallContext
from perdure_gate import screening
from perdure_gate.policy import Policy
from perdure_gate.terms import terms_of
from perdure_replay import attempts

_NOWHERE, _NOBODY = Machine(), User()


@functools.lru_cache(maxsize=8)
def _clear(revision: int) -> Verdict:
    """The verdict of rules that have nothing to say. It is only compared with."""
    return Verdict(revision=revision)


class NeedsRuling(Exception):
    """Middleware has passed on arguments that need a ruling. It ends the attempt."""


class Gate:
    def __init__(self, context: CallContext, tool: Tool, args: str) -> None:
        self.tool = tool
        self.has_judged = False
        """Whether rules have read the arguments, which the tool must then get unchanged."""
        self._context = context
        self._journal = context.journal
        self._node = context.caller.node
        self._first_args = self._args = args
        self._logged_args = args
        """The last that the log has of this attempt."""
        # From the log, since a call that another agent has accepted is not judged again.
        logged = context.call.verdict
        self._redaction = logged if logged and logged.redact else None

    async def let_through(self, *, may_have_run: bool) -> Result | None:
        """A refusal, or nothing once the call may be attempted, however long it was held."""
        while True:
            refusal = await self.ruling(may_have_run=may_have_run) or await self.admit(
                may_have_run=may_have_run
            )
            if refusal or self._context.call.hold is None:
                return refusal

    async def admit(self, *, may_have_run: bool) -> Result | None:
        """A refusal, if there is one. Nothing may be attempted while the call has a `hold`."""
        self._redaction = None
        args = self._logged_args = self._first_args
        return await self._judge_call(args, args, may_have_run=may_have_run)

    async def readmit(self, args: str, masked: str, *, may_have_run: bool) -> Result | None:
        """What middleware passes on. Even the same arguments: it may have waited, or run twice.

        `masked` is for the log, with handles in the place of the secrets that middleware has seen.
        """
        if refusal := await self._judge_call(args, masked, may_have_run=may_have_run):
            return refusal
        if self._context.call.hold:
            raise NeedsRuling
        return None

    async def ruling(self, *, may_have_run: bool) -> Result | None:
        """Wait for as long as the call is held. A refusal, unless it is then to be judged anew."""
        call = self._context.call
        if (hold := call.hold) is None:
            return None
        if call.denial is None:
            args = await self._journal.text(hold.args or self._first_args)
            await holding.wait_out(self._context, hold, self._call("{}"), args)
        if call.denial is None:
            return None
        return attempts.refused(holding.explain(hold, call.denial), may_have_run=may_have_run)

    async def screen(self, result: Result) -> Result:
        """The result as the agent may have it, and as it is logged."""
        verdict, policy = _clear(0), await self._node.current_policy()
        if policy.judges_results and result.outcome in ("ok", "error"):
            scorer = functools.partial(injection_score, self._node.nats)
            call, verdict = await self._judge_result(policy, result, scorer)
            await self._heed(verdict, call)
        fate = screening.fate_of(verdict, redact=self._redaction is not None)
        if fate == "kept":
            return result
        if fate == "withheld":
            return self._withheld(_explain(verdict))
        try:
            return await self._cleaned(result)
        except cleaning.Uncleanable as why:
            return self._withheld(f"A rule has it redacted, and {why}.")

    async def screen_setback(self, setback: Setback) -> Setback:
        """No agent reads a failed attempt's error, so it needs no verdict. But it is logged."""
        if setback.cause != "error":
            return setback
        verdict, policy = Verdict(), await self._node.current_policy()
        if policy.judges_results:
            failed = Result(outcome="error", error=setback.error)
            _, verdict = await self._judge_result(policy, failed, None)
        if screening.fate_of(verdict, redact=self._redaction is not None) != "kept":
            redactor = await self._node.current_redactor()
            setback.error = cleaning.clean_failure(setback.error, redactor)
        return setback

    async def _judge_result(
        self, policy: Policy, result: Result, scorer: screening.Scorer | None
    ) -> tuple[Call, Verdict]:
        node, text = self._node, await self._text_of(result)
        redactor = await node.current_redactor() if policy.searches_results else node.redactors.last
        return await screening.judge_result(policy, self._call(self._args), text, redactor, scorer)

    async def _cleaned(self, result: Result) -> Result:
        redactor = await self._node.current_redactor()
        if result.error:
            error = cleaning.clean_failure(result.error, redactor)
            return Result(outcome=result.outcome, error=error)
        text = await self._journal.text(result.result or "null")
        is_http = self._context.call.start.via == "http"
        clean = cleaning.clean_response if is_http else cleaning.clean_value
        return await screening.aside(len(text), lambda: clean(text, redactor))

    def _withheld(self, reason: str) -> Result:
        self._context.changes = None
        return attempts.withheld(self.tool.name, reason)

    async def _judge_call(self, args: str, masked: str, *, may_have_run: bool) -> Result | None:
        policy, context = await self._node.current_policy(), self._context
        if policy.is_empty and args == self._logged_args:
            self._journal.margin.judged(
                context.call.start.index, Judgement(cleared=policy.revision)
            )
            self._args = args
            return None
        self.has_judged |= not policy.is_empty
        call = self._call(args)
        verdict = policy.judge(call)
        is_logged = args == self._logged_args and (
            args == self._first_args or verdict == context.call.verdict
        )
        await self._heed(verdict, call, None if is_logged else masked, is_masked=masked != args)
        self._logged_args = args
        if verdict.action in ("allow", "flag", "redact") or self._is_approved(verdict, call):
            self._args, self._redaction = args, verdict if verdict.redact else self._redaction
            return None
        context.defer()
        if reason := self._why_refused(verdict):
            return attempts.refused(reason, may_have_run=may_have_run)
        if context.call.hold is None:  # Middleware can pass on several at once.
            hold = Held(
                start=context.call.start.index,
                id=self._hold_id(call, verdict.asks),
                terms=terms_of(verdict, policy.settings, now()),
                args=None if args == self._first_args else masked,
            )
            context.add(hold)
        return None

    def _why_refused(self, verdict: Verdict) -> str | None:
        """Nothing, if the call can be held instead."""
        if verdict.action != "ask":
            return _explain(verdict)
        if not self._journal.durable:
            return f"{_explain(verdict)} An ephemeral agent cannot wait for an approval."
        if len(self._context.call.approved) >= limits.HOLDS_OF_CALL:
            return (
                f"{_explain(verdict)} The call was held {limits.HOLDS_OF_CALL} times already. "
                "Make its middleware pass on the same arguments each time that it runs."
            )
        return None

    async def _heed(
        self, verdict: Verdict, call: Call, args: str | None = None, *, is_masked: bool = False
    ) -> None:
        """`args` are to be logged with the verdict, whatever that is."""
        state = self._journal.state
        if verdict.action == "lockdown":
            lockdown = Lockdown(
                session=call.session.id, rules=verdict.rules, revision=verdict.revision, at=now()
            )
            await self._node.policy.lock_down(lockdown)
        open_call = self._context.call
        is_news = args is not None or vars(verdict) != vars(_clear(state.rules_revision))
        is_repeat = args is None and not call.result and verdict == open_call.verdict
        if is_repeat and (is_news or self._logged_args != self._first_args):
            return
        judgement = Judgement(labels=call.session.labels, masked=is_masked)
        if call.result:
            judgement.stage, judgement.findings = "result", call.result.findings
        start = open_call.start.index
        if is_news:
            self._context.add(
                Judged(start=start, stage=judgement.stage, verdict=verdict, args=args)
            )
        else:
            judgement.cleared = verdict.revision
        self._journal.margin.judged(start, judgement)

    def _is_approved(self, verdict: Verdict, call: Call) -> bool:
        """An approval answers the rules that asked then, and none that has come to match since."""
        answered = {
            ask.rule
            for hold in self._context.call.approved
            if hold.id == self._hold_id(call, hold.terms.asks)
            for ask in hold.terms.asks
        }
        return verdict.action == "ask" and all(ask.rule in answered for ask in verdict.asks)

    def _hold_id(self, call: Call, asks: tuple[Ask, ...]) -> str:
        return hold_id(call, " ".join([self._context.idempotency_key, *(ask.rule for ask in asks)]))

    def _call(self, args: str) -> Call:
        agent, values = self._journal.agent, pydantic_core.from_json(args)
        return Call(
            client=agent.type,
            session=Session(id=str(agent), labels=self._context.labels),
            machine=_NOWHERE,
            user=_NOBODY,
            tool=self.tool,
            args=values if isinstance(values, dict) else {},
        )

    async def _text_of(self, result: Result) -> str:
        if result.error:
            return result.error.message
        text = await self._journal.text(result.result or "null")
        if self._context.call.start.via == "http":
            return HttpResponse.model_validate_json(text).body.decode(errors="replace")
        return value if isinstance(value := pydantic_core.from_json(text), str) else text


def _explain(verdict: Verdict) -> str:
    if verdict.contained:
        return verdict.reason
    return f"{verdict.reason} (rules: {', '.join(verdict.rules)}; revision {verdict.revision})"
