"""A draft's verdict on a recorded call, which may lack something that a rule reads."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from perdure_contracts import limits
from perdure_contracts.calls import Call, Returned, Tool
from perdure_contracts.rules import Rule, Stage, Verdict
from perdure_gate.backtest.fields import Field, Read, met, reads_of
from perdure_gate.cel import Unevaluable, compile_expression
from perdure_gate.cel.closures import Closure, condition
from perdure_gate.rules.rulebook import TOO_LONG, Finding, Rulebook, strictest_first, verdict_of
from perdure_gate.rules.variables import VARIABLES, CallScope

Revisions = Mapping[int, Mapping[str, str]]
"""The fingerprints of the rules that gave the recorded verdicts, by revision and id."""

Doubts = Sequence[tuple[str, str]]
"""Each is a rule's id, and a hidden field on which its answer may depend."""

ALLOW = Verdict()
FINDINGS = ("result", "findings")
_LABELS = ("session", "labels")
_UNRECORDED = "the record does not say why"


class _Part(NamedTuple):
    """An operand of a rule's outermost `&&`."""

    holds: Closure
    reads: frozenset[Read]


class _Exposed(NamedTuple):
    """A rule that reads something hidden."""

    rule: Rule
    fields: list[str]
    clear: list[Closure]
    """Its parts that do not. If one is false, so is the rule."""
    reads_labels: bool


class Draft:
    def __init__(self, rules: Sequence[Rule], revisions: Revisions) -> None:
        self._book = Rulebook(rules)
        self._parts = [(rule, _parts_of(rule)) for rule in rules]
        own = {(rule.id, rule.fingerprint) for rule in rules}
        self._unchanged = {
            revision: {name for name, _ in own & theirs.items()}
            for revision, theirs in revisions.items()
        }
        self._exposed = functools.lru_cache(limits.BACKTEST_SHAPES)(self._find_exposed)
        self.passes_clean_results = self._passes_clean_results()
        """If so, a result in which nothing was found need not be judged, and most are such."""

    def judge(
        self, call: Call, hidden: tuple[Field, ...], recorded: Verdict, *, is_relabelled: bool
    ) -> tuple[Verdict, Doubts]:
        """A rule that has seen the real call is believed over one that sees what is left of it."""
        scope = CallScope(call)
        findings, doubts = self._book.findings(call, scope), list[tuple[str, str]]()
        stage = "call" if call.result is None else "result"
        if hidden and (exposed := self._exposed(stage, hidden)):
            # Containment is judged first, so then no rule has seen the call.
            unchanged = () if recorded.contained else self._unchanged.get(recorded.revision, ())
            known = set[str]()
            for rule, fields, clear, reads_labels in exposed:
                if rule.id in unchanged and not (is_relabelled and reads_labels):
                    known.add(rule.id)
                elif not any(_is_false(part, scope) for part in clear):
                    doubts += ((rule.id, field) for field in fields)
            if known:
                findings = self._as_recorded(findings, known, exposed, recorded)
        verdict = verdict_of(findings, 0) if findings else ALLOW
        # What the record has left of a call that was too long may be short enough.
        if scope.is_partial or (recorded.reason == TOO_LONG and "commands" in scope):
            verdict = self._book.on_a_part(verdict)
        return verdict, doubts

    def _passes_clean_results(self) -> bool:
        parts = (part for rule, parts in self._parts if rule.stage == "result" for part in parts)
        fields = {read.field for part in parts for read in part.reads if read.field[0] in VARIABLES}
        clean = Call(tool=Tool(name=""), result=Returned())
        return fields <= {FINDINGS} and not self._book.findings(clean, CallScope(clean))

    def _as_recorded(
        self, findings: list[Finding], known: set[str], exposed: list[_Exposed], recorded: Verdict
    ) -> list[Finding]:
        findings = [each for each in findings if each[0].id not in known]
        if matched := known & {*recorded.rules, *recorded.observed, *recorded.unevaluated}:
            findings += (
                (each.rule, _UNRECORDED if each.rule.id in recorded.unevaluated else "")
                for each in exposed
                if each.rule.id in matched
            )
        return sorted(findings, key=lambda each: strictest_first(each[0]))

    def _find_exposed(self, stage: Stage, hidden: tuple[Field, ...]) -> list[_Exposed]:
        exposed = []
        for rule, parts in self._parts:
            reads = [read for part in parts for read in part.reads]
            if rule.stage == stage and (fields := met(reads, hidden)):
                clear = [part.holds for part in parts if not met(part.reads, hidden)]
                exposed.append(_Exposed(rule, sorted(fields), clear, bool(met(reads, [_LABELS]))))
        return exposed


def _parts_of(rule: Rule) -> list[_Part]:
    tree = compile_expression(rule.when, VARIABLES).tree
    operands = tree.operands if tree.form == "and" else (tree,)
    return [_Part(condition(each), frozenset(reads_of(each))) for each in operands]


def _is_false(part: Closure, scope: CallScope) -> bool:
    scope.spent = 0
    try:
        return not part(scope)
    except Unevaluable:
        return False
