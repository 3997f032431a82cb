"""The decision: all rules are considered, and the strictest wins."""

from collections import Counter
from collections.abc import Iterable, Sequence

from perdure_contracts.calls import Call
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import REFUSALS, STRICTNESS, Ask, Rule, Stage, Verdict
from perdure_gate.cel import Invalid, Unevaluable
from perdure_gate.quoting import quoted
from perdure_gate.rules.conditions import Condition, compile_condition, placed
from perdure_gate.rules.index import Index
from perdure_gate.rules.variables import CallScope

Finding = tuple[Rule, str]
"""A rule that is not false on a call, and why it could not be evaluated, if it could not."""

TOO_LONG = "The call is too long for the rules to follow to its end. Split it into smaller ones."


class Rulebook:
    """One revision's rules, compiled. Nothing in it changes, so any thread may judge.

    It refuses rules that it cannot compile, so that whoever holds the last good book keeps that.
    """

    def __init__(self, rules: Iterable[Rule], revision: int = 0) -> None:
        self._rules = tuple(rules)
        self._revision = revision
        for name, count in Counter(rule.id for rule in self._rules).items():
            if count > 1:
                raise Refusal(Code.INVALID, f"Two rules have the id {quoted(name)}. Rename one.")
        self._calls = _Chapter(self._rules, "call")
        self._results = _Chapter(self._rules, "result")
        self._enforces = any(rule.mode == "enforce" for rule in self._rules)
        for model in (Ask, Verdict):
            model.model_rebuild()  # Or the first threads to judge would race to build them.

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self._rules

    @property
    def revision(self) -> int:
        return self._revision

    @property
    def judges_results(self) -> bool:
        """If not, nobody need prepare a result for it."""
        return bool(self._results.rules)

    @property
    def may_redact_by_call(self) -> bool:
        return any(rule.action == "redact" and rule.mode == "enforce" for rule in self._calls.rules)

    @property
    def reads_score(self) -> bool:
        """If not, no model need score a result for it."""
        return self._results.reads_score

    @property
    def reads_findings(self) -> bool:
        """If not, nobody need search a result for it."""
        return self._results.reads_findings

    def judge(self, call: Call) -> Verdict:
        """By the rules of the result stage if the call has a result, or else by the others."""
        findings = self.findings(call, scope := CallScope(call))
        verdict = (
            verdict_of(findings, self._revision) if findings else Verdict(revision=self._revision)
        )
        if scope.is_partial:
            verdict = self.on_a_part(verdict)
        if call.result is not None and self.reads_score:
            # Nobody could work them out again, so they go wherever the verdict is kept.
            verdict.injection_score = call.result.injection_score
            verdict.injection_coverage = call.result.injection_coverage
        return verdict

    def on_a_part(self, verdict: Verdict) -> Verdict:
        """If the rules saw only a part of the call. Padding must not hide a command or a path."""
        if not self._enforces or verdict.action in REFUSALS:
            return verdict
        return verdict.model_copy(update={"action": "block", "reason": TOO_LONG, "asks": ()})

    def findings(self, call: Call, scope: CallScope) -> list[Finding]:
        """What `judge` makes its verdict of, the strictest first."""
        return (self._calls if call.result is None else self._results).findings(scope)


class _Chapter:
    """The rules of one stage, the strictest first."""

    def __init__(self, rules: Iterable[Rule], stage: Stage) -> None:
        self.rules = sorted((rule for rule in rules if rule.stage == stage), key=strictest_first)
        conditions = [condition_of(rule) for rule in self.rules]
        self._holds = [each.holds for each in conditions]
        self.reads_score = any(each.reads_score for each in conditions)
        self.reads_findings = any(each.reads_findings for each in conditions)
        self._index = Index(each.needs for each in conditions)

    def findings(self, scope: CallScope) -> list[Finding]:
        findings, holds = [], self._holds
        for position in self._index.candidates(scope):
            # Each rule has the whole bound, so that none depends on what ran before it.
            scope.spent = 0
            try:
                if holds[position](scope):
                    findings.append((self.rules[position], ""))
            except Unevaluable as error:
                findings.append((self.rules[position], str(error)))
        return findings


def strictest_first(rule: Rule) -> tuple[int, str]:
    """The order in which `verdict_of` must be given its findings."""
    return -STRICTNESS[rule.action], rule.id


def condition_of(rule: Rule) -> Condition:
    try:
        return compile_condition(rule.when, rule.stage)
    except Invalid as invalid:
        faults = (f"Rule {quoted(rule.id)}: {placed(each, rule.when)}" for each in invalid.faults)
        raise Refusal(Code.INVALID, "\n".join(faults)) from None


def verdict_of(findings: Sequence[Finding], revision: int) -> Verdict:
    matched = [
        (rule, failure) for rule, failure in findings if not failure or rule.action != "flag"
    ]
    enforced = [rule for rule, _ in matched if rule.mode == "enforce"]
    action = enforced[0].action if enforced else "allow"
    deciding = [each for each in matched if each[0].mode == "enforce" and each[0].action == action]
    return Verdict(
        action=action,
        revision=revision,
        rules=tuple(rule.id for rule in enforced),
        reason=" ".join(dict.fromkeys(_reason(*each) for each in deciding)),
        unevaluated=tuple(rule.id for rule, failure in findings if failure),
        observed=tuple(rule.id for rule, _ in matched if rule.mode == "observe"),
        labels=tuple(sorted({label for rule in enforced for label in rule.labels})),
        asks=tuple(_ask(*each) for each in deciding) if action == "ask" else (),
        redact=any(rule.action == "redact" for rule in enforced),
    )


def _reason(rule: Rule, failure: str) -> str:
    if not failure:
        return rule.reason or f"The rule {quoted(rule.id)} matched."
    note = f"The rule {quoted(rule.id)} could not be evaluated, so it counts as matched: {failure}."
    return f"{rule.reason} {note}".lstrip()


def _ask(rule: Rule, failure: str) -> Ask:
    return Ask(
        rule=rule.id,
        reason=_reason(rule, failure) if failure else rule.reason,
        decider=rule.decider,
        wait=rule.wait,
        on_timeout=rule.on_timeout,
        reviewer_may_approve=rule.reviewer_may_approve,
    )
