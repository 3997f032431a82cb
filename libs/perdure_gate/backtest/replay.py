"""Putting each recorded call, and its result, to the draft."""

import functools
import json
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from perdure_contracts import limits
from perdure_contracts.backtests import ChangedCall
from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.calls import Call, Machine, User
from perdure_contracts.models_api import NameKind
from perdure_contracts.payloads import storable
from perdure_contracts.rules import REFUSALS, Rule, Verdict
from perdure_gate.backtest.draft import ALLOW, FINDINGS, Doubts, Draft, Revisions
from perdure_gate.backtest.fields import Field, hidden_in
from perdure_gate.backtest.sessions import Sessions
from perdure_gate.backtest.tally import Tally
from perdure_gate.events import RESULT, Body

_SCORE = (("result", "injection_score"), ("result", "injection_coverage"))
_ARGS = ("args",)
_UNSAID = {"machine": Machine(), "user": User()}
"""Or each call would get its own, which costs as much as all the rest of it."""


@dataclass(slots=True)
class _Open:
    """A call that has no result yet. Only its first event has its arguments."""

    args: dict[str, Any]
    hidden: tuple[Field, ...]
    size: int = 0
    passed_on: "_Open | None" = None
    """The arguments that middleware gave the tool instead, with which its result is judged."""
    labels: tuple[str, ...] | None = None
    """Those with which the draft judged it. Nothing, until rules have seen it."""
    is_refused: bool = False
    is_changed: bool = False
    is_uncertain: bool = False
    has_result: bool = False
    counted: set[object] = field(default_factory=set)
    """A call may be judged several times, and counts once for each rule and each doubt."""


class Backtest:
    """Give it the record's events in their order."""

    def __init__(
        self,
        rules: Sequence[Rule],
        revisions: Revisions,
        since: Instant | None = None,
        until: Instant | None = None,
    ) -> None:
        self._since, self._until = since or 0, limits.LAST_INSTANT if until is None else until
        seconds = (min(self._until, now()) - since) / SECOND if since else 0
        self.tally = Tally((rule.id for rule in rules), seconds)
        self._draft = Draft(rules, revisions)
        self._sessions = Sessions()
        self._open = OrderedDict[tuple[str, str], _Open]()
        self._open_bytes = 0

    def take(self, index: int, event: Body, size: int) -> ChangedCall | None:
        """`size` is the event's, in bytes."""
        kind, at = event["kind"], event["at"]
        if not (isinstance(at, int) and self._since <= at < self._until):
            return None
        if kind in ("agent", "containment"):
            self._sessions.follow(event)
        if kind not in ("call", "verdict", "result") or "call" not in event:
            return None
        key = event.get("session", ""), event.get("call_id", "")
        if kind == "call":
            self.tally.call(at)
            opened = _opened_by(event, size)
            self._close(key)
            self._keep(key, opened)
        else:
            opened = self._open.get(key) or _Open({}, (_ARGS,))
        if kind == "result":
            self._close(key)
            if self._draft.passes_clean_results and _is_clean(event):
                return None
        elif event.get("action") == "rewritten":
            self._pass_on(key, opened, _opened_by(event, size))
        if "verdict" in event:
            return self._compare(index, event, opened, _verdict(event["verdict"]))
        # There were no rules for results then. The draft may have some.
        was_run = opened.labels is not None and event.get("outcome") in ("ok", "error")
        if was_run and not opened.has_result and "result" in event["call"]:
            return self._compare(index, event, opened, ALLOW)
        return None

    def _compare(
        self, index: int, event: Body, opened: _Open, recorded: Verdict
    ) -> ChangedCall | None:
        call, hidden = _rebuilt(event, opened, recorded)
        session, call_id = event.get("session", ""), event.get("call_id", "")
        had = call.session.labels
        verdict, doubts = self._judge(call, hidden, recorded, opened, (session, call_id))
        if verdict is ALLOW and not doubts and _says_nothing(event.get("verdict", {})):
            return None
        if _leaves_a_mark(recorded) or _leaves_a_mark(verdict):
            standing = self._sessions[session]
            standing.recorded.note(recorded, call_id, had)
            standing.draft.note(verdict, call_id, call.session.labels)
            self._sessions.settle(session)
        if opened.is_refused:
            return None
        opened.is_refused = verdict.action in REFUSALS
        if call.result is None and recorded.action in REFUSALS:
            self._close((session, call_id))
        if doubts or verdict is not ALLOW:
            self._count(index, opened, verdict, doubts)
        if opened.is_changed or _effect(verdict) == _effect(recorded):
            return None
        opened.is_changed = True
        changed = ChangedCall(
            index=index,
            time=event["at"],
            source=call.source,
            session=session,
            call_id=call_id,
            tool=call.tool,
            preview=storable(
                json.dumps(call.args, ensure_ascii=False), limits.BACKTEST_PREVIEW_CHARS
            ),
            stage="call" if call.result is None else "result",
            recorded=recorded,
            draft=verdict,
            hidden=sorted({name for _, name in doubts}),
        )
        self.tally.change(event["at"], changed)
        return changed

    def _judge(
        self,
        call: Call,
        hidden: tuple[Field, ...],
        recorded: Verdict,
        opened: _Open,
        key: tuple[str, str],
    ) -> tuple[Verdict, Doubts]:
        if opened.is_refused:
            return ALLOW, ()  # Under the draft it has not come this far, and earns nothing.
        had, standing = call.session.labels, self._sessions.get(key[0])
        if call.result and call.source != "agent" and opened.labels is not None:
            call.session.labels = opened.labels  # A guard judges a result with its call's.
        elif standing:
            call.session.labels = standing.labels(call, key[1])
        opened.labels, opened.has_result = call.session.labels, call.result is not None
        if recorded.contained and not standing:
            return recorded, ()
        if standing and call.result is None and (contained := standing.containment(recorded)):
            return contained, ()
        return self._draft.judge(call, hidden, recorded, is_relabelled=opened.labels != had)

    def _count(self, index: int, opened: _Open, verdict: Verdict, doubts: Doubts) -> None:
        for rule in (*verdict.rules, *verdict.observed):
            self.tally.matches[rule] += rule not in opened.counted
            opened.counted.add(rule)
        for doubt in doubts:
            if doubt not in opened.counted:
                self.tally.doubt(*doubt, index)
                opened.counted.add(doubt)
        if doubts and not opened.is_uncertain:
            opened.is_uncertain = True
            self.tally.uncertain += 1

    def _pass_on(self, key: tuple[str, str], opened: _Open, passed_on: _Open) -> None:
        opened.passed_on = passed_on
        if self._close(key):
            opened.size += passed_on.size
            self._keep(key, opened)

    def _keep(self, key: tuple[str, str], opened: _Open) -> None:
        self._open[key] = opened
        self._open_bytes += opened.size
        while self._open_bytes > limits.BACKTEST_OPEN_BYTES:
            self._close(next(iter(self._open)))

    def _close(self, key: tuple[str, str]) -> _Open | None:
        if opened := self._open.pop(key, None):
            self._open_bytes -= opened.size
        return opened


def _opened_by(event: Body, size: int) -> _Open:
    hidden = tuple(each for each in hidden_in(event) if each[0] == "args")
    return _Open(event["call"].get("args", {}), hidden, size)


def _rebuilt(event: Body, opened: _Open, recorded: Verdict) -> tuple[Call, tuple[Field, ...]]:
    """The call as the rules saw it, but for the fields that come with it."""
    call, hidden = Call.model_validate(_UNSAID | event["call"]), hidden_in(event)
    if not call.args and event.get("action") != "rewritten":
        given = (call.result and opened.passed_on) or opened
        call.args, hidden = given.args, tuple(dict.fromkeys(hidden + given.hidden))
    for each in hidden:
        if len(each) == 2 and each[0] == "args" and each[1] not in call.args:
            call.args[each[1]] = ""  # A request's body, which was there.
    if call.result:
        if recorded.injection_score is None:
            hidden += _SCORE
        if not call.result.findings and ("result", "text") in hidden:
            kinds = event["redaction"].get("changed", {}).get(RESULT, ())
            call.result.findings = tuple(k for k in kinds if k not in get_args(NameKind))
            hidden += (FINDINGS,)
    return call, hidden


def _is_clean(event: Body) -> bool:
    """Nothing was found in its result, and no rule had anything to say of it."""
    if "redaction" in event or "findings" in event["call"].get("result", ()):
        return False
    return "verdict" not in event or _says_nothing(event["verdict"])


def _says_nothing(verdict: Body) -> bool:
    return verdict.keys() == {"action", "revision"} and verdict["action"] == "allow"


def _verdict(fields: Body) -> Verdict:
    return _cleared(fields["revision"]) if _says_nothing(fields) else Verdict.model_validate(fields)


@functools.lru_cache(limits.BACKTEST_REVISIONS)
def _cleared(revision: int) -> Verdict:
    return Verdict(revision=revision)


def _leaves_a_mark(verdict: Verdict) -> bool:
    return bool(verdict.labels) or verdict.action == "lockdown"


def _effect(verdict: Verdict) -> object:
    """What happens to the call, whichever rule it is by."""
    if verdict.action in REFUSALS:
        return verdict.action
    if verdict.action != "ask":
        return verdict.action, verdict.redact
    terms = {(a.decider, a.wait, a.on_timeout, a.reviewer_may_approve) for a in verdict.asks}
    return verdict.action, verdict.redact, terms
