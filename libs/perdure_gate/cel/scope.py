"""What one evaluation reads, how much work it may do, and how it fails."""

from typing import Any

from perdure_contracts import limits
from perdure_gate.cel.types import NAMES

_CHARS_A_STEP = 32


class Unevaluable(Exception):
    """CEL's error. Its text comes from the expression and from types, never from a value."""


class Scope(dict[str, Any]):
    """The variables by name. A subclass may compute them in `__missing__`."""

    __slots__ = ("spent",)

    def __init__(self, **variables: Any) -> None:
        self.update(variables)
        self.spent = 0
        """Whoever evaluates a second expression here sets this back to 0."""

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > limits.RULE_STEPS:
            raise Unevaluable(f"it takes more than {limits.RULE_STEPS:,} steps on this call")


def steps_for(chars: int) -> int:
    return chars // _CHARS_A_STEP


def weight(*values: Any) -> int:
    """The steps that one pass over these values takes."""
    steps = 0
    for value in values:
        if type(value) is str:
            steps += len(value) // _CHARS_A_STEP
        elif type(value) is list:
            steps += len(value)
    return steps


def mismatch(name: str, *values: Any) -> Unevaluable:
    given = " and ".join(NAMES.get(type(value), "a value that is not JSON") for value in values)
    return Unevaluable(f'"{name}" does not apply to {given}')
