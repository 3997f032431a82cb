"""An expression as a tree, and what can be wrong with one."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from perdure_gate.cel.types import DYN, Type

Form = Literal[
    "constant",  # `value`
    "variable",  # `name`
    "local",  # A loop's variable, by its slot in the scope, which is `name`.
    "field",  # `operands[0].name`
    "has",  # `has(operands[0].name)`
    "list",
    "map",  # Keys and values in turn.
    "call",  # A function or an operator. After checking, also a method.
    "method",  # `operands[0].name(*operands[1:])`
    "and",
    "or",
    "choice",  # `operands[0] ? operands[1] : operands[2]`
    "loop",  # The macro `name`, over `operands[0]`. `value` is the slot of its variable.
]


class Node(NamedTuple):
    form: Form
    name: str = ""
    operands: tuple["Node", ...] = ()
    value: Any = None
    at: int = 0
    """Its offset in the text."""
    type: Type = DYN
    metered: bool = False
    """Whether its own work counts towards the bound, so that it may fail for that alone."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def size(self) -> int:
        return sum(1 for _ in self.walk())


class Fault(NamedTuple):
    at: int
    text: str


class Invalid(Exception):
    """The expression cannot be compiled."""

    def __init__(self, *faults: Fault) -> None:
        self.faults = sorted(set(faults))
        super().__init__(" ".join(fault.text for fault in self.faults))
