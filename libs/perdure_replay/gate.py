"""The workspace's policy, applied to one attempt at a call and to its result.

It does no I/O of its own. An executor and `perdure.testing` each supply the abstract methods.
"""

import abc
import functools
from typing import Protocol

import pydantic_core

from perdure_contracts import limits
from perdure_contracts.base import Instant
from perdure_contracts.calls import Call, Machine, Session, Tool, User
from perdure_contracts.entries import Entry, Held, Judged, Setback
from perdure_contracts.holds import hold_id
from perdure_contracts.margins import Judgement
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Payload, Result
from perdure_contracts.policy import Lockdown
from perdure_contracts.rules import Ask, Ruling, Verdict
from perdure_contracts.web import HttpResponse
from perdure_gate import cleaning, screening
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_gate.terms import terms_of
from perdure_replay import attempts
from perdure_replay.state import AgentState, OpenCall

_NOWHERE, _NOBODY = Machine(), User()


@functools.lru_cache(maxsize=8)
def _clear(revision: int) -> Verdict:
    """The verdict of rules that have nothing to say. It is only compared with."""
    return Verdict(revision=revision)


class NeedsRuling(Exception):
    """Middleware has passed on arguments that need a ruling. It ends the attempt."""


class Host(Protocol):
    """Whatever runs the call, and keeps its agent's log."""

    call: OpenCall
    changes: str | None
    """To the agent's files, for the End."""

    @property
    def agent(self) -> AgentId: ...

    @property
    def state(self) -> AgentState: ...

    @property
    def durable(self) -> bool: ...

    @property
    def idempotency_key(self) -> str: ...

    def add(self, entry: Entry) -> None: ...

    def defer(self) -> None:
        """If no attempt was made, log so."""


class BaseGate(abc.ABC):
    def __init__(self, host: Host, tool: Tool, args: str) -> None:
        self.tool = tool
        self.has_judged = False
        """Whether rules have read the arguments, which the tool must then get unchanged."""
        self._host = host
        self._first_args = self._args = args
        self._logged_args = args
        """The last that the log has of this attempt."""
        # From the log, since a call that another agent has accepted is not judged again.
        logged = host.call.verdict
        self._redaction = logged if logged and logged.redact else None

    async def let_through(self, *, may_have_run: bool) -> Result | None:
        """A refusal, or nothing once the call may be attempted, however long it was held."""
        while True:
            refusal = await self.ruling(may_have_run=may_have_run) or await self.admit(
                may_have_run=may_have_run
            )
            if refusal or self._host.call.hold is None:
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
        if self._host.call.hold:
            raise NeedsRuling
        return None

    async def ruling(self, *, may_have_run: bool) -> Result | None:
        """Wait for as long as the call is held. A refusal, unless it is then to be judged anew."""
        call = self._host.call
        if (hold := call.hold) is None:
            return None
        if call.denial is None:
            args = await self._text(hold.args or self._first_args)
            await self._wait_out(hold, self._call("{}"), args)
        if call.denial is None:
            return None
        return attempts.refused(_explain_denial(hold, call.denial), may_have_run=may_have_run)

    async def screen(self, result: Result) -> Result:
        """The result as the agent may have it, and as it is logged."""
        verdict, policy = _clear(0), await self._policy()
        if policy.judges_results and result.outcome in ("ok", "error"):
            call, verdict = await self._judge_result(policy, result, self._scorer())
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
        verdict, policy = Verdict(), await self._policy()
        if policy.judges_results:
            failed = Result(outcome="error", error=setback.error)
            _, verdict = await self._judge_result(policy, failed, None)
        if screening.fate_of(verdict, redact=self._redaction is not None) != "kept":
            redactor = await self._redactor()
            setback.error = cleaning.clean_failure(setback.error, redactor)
        return setback

    @abc.abstractmethod
    def _now(self) -> Instant: ...

    @abc.abstractmethod
    async def _text(self, payload: Payload) -> str: ...

    @abc.abstractmethod
    async def _policy(self) -> Policy: ...

    @abc.abstractmethod
    async def _redactor(self, *, current: bool = True) -> Redactor:
        """Unless it is to be `current`, it may lack the newest stored secrets."""

    @abc.abstractmethod
    def _scorer(self) -> screening.Scorer | None: ...

    @abc.abstractmethod
    async def _lock_down(self, lockdown: Lockdown) -> None: ...

    @abc.abstractmethod
    async def _wait_out(self, hold: Held, call: Call, args: str) -> None:
        """Until the ruling is logged."""

    @abc.abstractmethod
    def _gloss(self, judgement: Judgement) -> None:
        """Note it for the frame's margin, which the record reads."""

    async def _judge_result(
        self, policy: Policy, result: Result, scorer: screening.Scorer | None
    ) -> tuple[Call, Verdict]:
        text = await self._text_of(result)
        redactor = await self._redactor(current=policy.searches_results)
        return await screening.judge_result(policy, self._call(self._args), text, redactor, scorer)

    async def _cleaned(self, result: Result) -> Result:
        redactor = await self._redactor()
        if result.error:
            error = cleaning.clean_failure(result.error, redactor)
            return Result(outcome=result.outcome, error=error)
        text = await self._text(result.result or "null")
        is_http = self._host.call.start.via == "http"
        clean = cleaning.clean_response if is_http else cleaning.clean_value
        return await screening.aside(len(text), lambda: clean(text, redactor))

    def _withheld(self, reason: str) -> Result:
        self._host.changes = None
        return attempts.withheld(self.tool.name, reason)

    async def _judge_call(self, args: str, masked: str, *, may_have_run: bool) -> Result | None:
        policy, host = await self._policy(), self._host
        if policy.is_empty and args == self._logged_args:
            self._gloss(Judgement(cleared=policy.revision))
            self._args = args
            return None
        self.has_judged |= not policy.is_empty
        call = self._call(args)
        verdict = policy.judge(call)
        is_logged = args == self._logged_args and (
            args == self._first_args or verdict == host.call.verdict
        )
        await self._heed(verdict, call, None if is_logged else masked, is_masked=masked != args)
        self._logged_args = args
        if verdict.action in ("allow", "flag", "redact") or self._is_approved(verdict, call):
            self._args, self._redaction = args, verdict if verdict.redact else self._redaction
            return None
        host.defer()
        if reason := self._why_refused(verdict):
            return attempts.refused(reason, may_have_run=may_have_run)
        if host.call.hold is None:  # Middleware can pass on several at once.
            hold = Held(
                start=host.call.start.index,
                id=self._hold_id(call, verdict.asks),
                terms=terms_of(verdict, policy.settings, self._now()),
                args=None if args == self._first_args else masked,
            )
            host.add(hold)
        return None

    def _why_refused(self, verdict: Verdict) -> str | None:
        """Nothing, if the call can be held instead."""
        if verdict.action != "ask":
            return _explain(verdict)
        if not self._host.durable:
            return f"{_explain(verdict)} An ephemeral agent cannot wait for an approval."
        if len(self._host.call.approved) >= limits.HOLDS_OF_CALL:
            return (
                f"{_explain(verdict)} The call was held {limits.HOLDS_OF_CALL} times already. "
                "Make its middleware pass on the same arguments each time that it runs."
            )
        return None

    async def _heed(
        self, verdict: Verdict, call: Call, args: str | None = None, *, is_masked: bool = False
    ) -> None:
        """`args` are to be logged with the verdict, whatever that is."""
        state = self._host.state
        if verdict.action == "lockdown":
            lockdown = Lockdown(
                session=call.session.id,
                rules=verdict.rules,
                revision=verdict.revision,
                at=self._now(),
            )
            await self._lock_down(lockdown)
        open_call = self._host.call
        is_news = args is not None or vars(verdict) != vars(_clear(state.rules_revision))
        is_repeat = args is None and not call.result and verdict == open_call.verdict
        if is_repeat and (is_news or self._logged_args != self._first_args):
            return
        judgement = Judgement(labels=call.session.labels, masked=is_masked)
        if call.result:
            judgement.stage, judgement.findings = "result", call.result.findings
        if is_news:
            start = open_call.start.index
            self._host.add(Judged(start=start, stage=judgement.stage, verdict=verdict, args=args))
        else:
            judgement.cleared = verdict.revision
        self._gloss(judgement)

    def _is_approved(self, verdict: Verdict, call: Call) -> bool:
        """An approval answers the rules that asked then, and none that has come to match since."""
        answered = {
            ask.rule
            for hold in self._host.call.approved
            if hold.id == self._hold_id(call, hold.terms.asks)
            for ask in hold.terms.asks
        }
        return verdict.action == "ask" and all(ask.rule in answered for ask in verdict.asks)

    def _hold_id(self, call: Call, asks: tuple[Ask, ...]) -> str:
        return hold_id(call, " ".join([self._host.idempotency_key, *(ask.rule for ask in asks)]))

    def _call(self, args: str) -> Call:
        host, values = self._host, pydantic_core.from_json(args)
        return Call(
            client=host.agent.type,
            session=Session(id=str(host.agent), labels=host.state.labels_against(host.call)),
            machine=_NOWHERE,
            user=_NOBODY,
            tool=self.tool,
            args=values if isinstance(values, dict) else {},
        )

    async def _text_of(self, result: Result) -> str:
        if result.error:
            return result.error.message
        text = await self._text(result.result or "null")
        if self._host.call.start.via == "http":
            return HttpResponse.model_validate_json(text).body.decode(errors="replace")
        return value if isinstance(value := pydantic_core.from_json(text), str) else text


def _explain(verdict: Verdict) -> str:
    if not verdict.rules:
        return verdict.reason
    return f"{verdict.reason} (rules: {', '.join(verdict.rules)}; revision {verdict.revision})"


def _explain_denial(hold: Held, ruling: Ruling) -> str:
    rules = ", ".join(ask.rule for ask in hold.terms.asks)
    what = f"{ruling.by} denied it" if ruling.by else "nobody approved it in time"
    return f"The call was held (rules: {rules}), and {what}. {ruling.note}".rstrip()
