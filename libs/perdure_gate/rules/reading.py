"""Reads a rule file, and refuses one that would not do what it seems to say."""

import re
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from perdure_contracts import limits
from perdure_contracts.calls import Call
from perdure_contracts.rules import STRICTNESS, Rule
from perdure_gate import documents
from perdure_gate.cel import Invalid
from perdure_gate.documents import Fault
from perdure_gate.quoting import quoted
from perdure_gate.rules.conditions import compile_condition, placed

_NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_.:/-]{{0,{limits.RULE_ID_CHARS - 1}}}")
_NAME_ADVICE = (
    f"Use up to {limits.RULE_ID_CHARS} letters, digits and - _ . : /, a letter or a digit first."
)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_SPAN = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([dhms]) ?")
_ONLY_FOR_ASK = ("decider", "wait", "on_timeout", "reviewer_may_approve")
_MISREAD = re.compile(
    r"""\s*(?:-\s+)?when:\s+(?:[\[{]|"[^"\\]*"\s*[^\s#,}]|'[^']*'\s*[^\s#,}']|[^\s"'>|][^#]*:\s)"""
)


class _Draft(Rule):
    """Lets the rest of a rule be checked when these are wrong. `_faults_of_rule` demands them."""

    id: str = ""
    when: str = ""
    action: Literal["flag", "redact", "ask", "block", "lockdown"] = "ask"
    wait: str = ""  # type: ignore[assignment]


class _File(BaseModel):
    version: Literal[1] = 1
    mode: Literal["enforce", "observe"] = "enforce"
    """For the rules that do not say."""
    rules: tuple[_Draft, ...] = ()


def read_rules(data: bytes, name: str) -> tuple[Rule, ...]:
    """Raises one refusal, with a line for each fault: `file:line: key: what to do`."""
    file = documents.load(data, name, _File, check=_faults_of, advise=_advise, any_case=True).value
    return tuple(_finished(draft, file) for draft in file.rules)


def _finished(draft: _Draft, file: _File) -> Rule:
    mode = draft.mode if "mode" in draft.model_fields_set else file.mode
    read = {"wait": seconds_of(draft.wait), "reason": draft.reason.strip(), "mode": mode}
    return Rule(**vars(draft) | read)


def seconds_of(duration: str) -> float | None:
    """Of `90s`, `2d` or `1h30m`. A bare number is no duration, since its unit would be a guess."""
    text = duration.lower()
    if not text or _SPAN.sub("", text):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in _SPAN.findall(text))


def _faults_of(file: _File) -> Iterator[Fault]:
    if "rules" not in file.model_fields_set:
        yield ("rules",), '"rules" is missing. For a workspace without any, write "rules: []".'
    seen: set[str] = set()
    for position, rule in enumerate(file.rules):
        if rule.id in seen:
            yield ("rules", position, "id"), "An earlier rule has this id. Rename one."
        elif rule.id:
            seen.add(rule.id)
        for check in (_faults_of_rule, _faults_of_hold, _faults_of_examples):
            for location, text in check(rule):
                yield ("rules", position, *location), text


def _faults_of_rule(rule: _Draft) -> Iterator[Fault]:
    if not rule.id:
        yield ("id",), '"id" is missing. Give the rule a name, such as no-force-push.'
    elif not _NAME.fullmatch(rule.id):
        yield ("id",), f"{quoted(rule.id)} cannot be an id. {_NAME_ADVICE}"
    if "action" not in rule.model_fields_set:
        yield ("action",), f'"action" is missing. Choose from: {", ".join([*STRICTNESS][1:])}.'
    for position, label in enumerate(rule.labels):
        if not _NAME.fullmatch(label):
            yield ("labels", position), f"{quoted(label)} cannot be a label. {_NAME_ADVICE}"
    if not rule.when.strip():
        yield ("when",), '"when" is missing. Write a CEL expression, or true for every call.'
        return
    try:
        compile_condition(rule.when, rule.stage)
    except Invalid as invalid:
        yield from ((("when",), placed(fault, rule.when)) for fault in invalid.faults)


def _faults_of_hold(rule: _Draft) -> Iterator[Fault]:
    given = [key for key in _ONLY_FOR_ASK if key in rule.model_fields_set]
    if rule.action != "ask":
        for key in given:
            yield (
                (key,),
                'Only a rule that holds calls has this. Remove it, or write "action: ask".',
            )
        return
    if rule.reviewer_may_approve and rule.decider != "reviewer":
        fault = 'The reviewer sees only the holds that are handed to it. Add "decider: reviewer".'
        yield ("reviewer_may_approve",), fault
    if "wait" in given:
        if (seconds := seconds_of(rule.wait)) is None:
            yield ("wait",), f"{quoted(rule.wait)} is not a duration. Write 30s, 10m, 1h30m or 2d."
        elif not 0 < seconds <= limits.RULE_WAIT_DAYS * _SECONDS["d"]:
            yield ("wait",), f"A wait is longer than 0s, and at most {limits.RULE_WAIT_DAYS}d."


def _faults_of_examples(rule: _Draft) -> Iterator[Fault]:
    for expected, examples in rule.examples:
        for position, example in enumerate(examples):
            if rule.stage == "call" and isinstance(example, Call) and example.result:
                fault = 'This rule never sees a result. Remove it, or add "stage: result".'
                yield ("examples", expected, position, "result"), fault


def _advise(line: str) -> str | None:
    if not _MISREAD.match(line):
        return None
    return 'YAML misreads this expression. Write "when: |", and the expression indented below it.'
