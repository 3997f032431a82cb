"""Runs the examples that rules carry."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from perdure_contracts.calls import Call, Returned, Tool
from perdure_contracts.rules import Rule
from perdure_gate.cel import Unevaluable
from perdure_gate.quoting import quoted
from perdure_gate.rules.rulebook import condition_of
from perdure_gate.rules.variables import CallScope

HOME = "/home/user"
"""Fixed, so that an example comes out the same wherever it is run."""


class FailedExample(NamedTuple):
    rule: str
    expected: Literal["match", "no_match"]
    position: int
    """In that list, from 0."""
    example: str | Call
    failure: str
    """Why the rule could not be evaluated, if it could not."""

    def __str__(self) -> str:
        shown = self.example
        shown = quoted(shown) if isinstance(shown, str) else f"a call to {quoted(shown.tool.name)}"
        if self.failure:
            fault = f"The rule could not be evaluated on {shown}: {self.failure}."
        elif self.expected == "match":
            fault = f"The rule should match {shown}, and does not."
        else:
            fault = f"The rule should not match {shown}, and does."
        return f"Rule {quoted(self.rule)}, examples.{self.expected}[{self.position}]: {fault}"


def failed_examples(rules: Iterable[Rule]) -> list[FailedExample]:
    """An example on which its rule cannot be evaluated fails, in either list."""
    failed = []
    for rule in rules:
        for expected in ("match", "no_match"):
            for position, example in enumerate(getattr(rule.examples, expected)):
                try:
                    holds, failure = condition_of(rule).holds(CallScope(_call(example, rule))), ""
                except Unevaluable as error:
                    holds, failure = None, str(error)
                if holds is not (expected == "match"):
                    failed.append(FailedExample(rule.id, expected, position, example, failure))
    return failed


def _call(example: str | Call, rule: Rule) -> Call:
    if isinstance(example, str):
        shell = Call(source="hook", tool=Tool(name="Bash", kind="shell"), cwd=f"{HOME}/project")
        if rule.stage == "call":
            example = shell.with_args(command=example)
        else:
            example = shell.model_copy(update={"result": Returned(text=example)})
    result = (example.result or Returned()) if rule.stage == "result" else None
    user = example.user.model_copy(update={"home": example.user.home or HOME})
    return example.model_copy(update={"result": result, "user": user})
