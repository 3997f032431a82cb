"""Closures for operators and functions. What types and constants settle is settled once."""

from collections.abc import Callable
from typing import Any

from perdure_gate.cel import patterns, values
from perdure_gate.cel.costs import cost_of
from perdure_gate.cel.functions import overloads
from perdure_gate.cel.scope import Scope, mismatch, weight
from perdure_gate.cel.tree import Node

Closure = Callable[[Scope], Any]
_Choices = dict[tuple[type, ...], Callable[..., Any]]


def call(node: Node, operands: list[Closure]) -> Closure:
    if node.name == "!=":
        equals = call(node._replace(name="=="), operands)
        return lambda scope: not equals(scope)
    if node.name in ("==", "in"):
        return _on_strings(node, *operands) or _relation(node, *operands)
    types = [operand.type for operand in node.operands]
    choices: _Choices = {each.takes: each.run for each in overloads(node.name, types)}
    match node:
        case Node(_, "matches", (_, Node("constant", value=str(pattern)))):
            search = patterns.searcher(pattern)
            choices = {(str, str): lambda text, pattern: search(text)}
    if node.metered or len(operands) > 2:
        return _general(node, choices, operands)
    if len(operands) == 1:
        return _unary(node, choices, *operands)
    if node.operands[1].form == "constant":
        return _with_constant(node, choices, operands[0])
    return _general(node, choices, operands)


def _on_strings(node: Node, left: Closure, right: Closure) -> Closure | None:
    """Python's `==` and `in` are CEL's when one side is a string."""
    first, second = node.operands
    match node.name, second.form == "constant" and second.value:
        case "==", str(text):
            return lambda scope: left(scope) == text
        case "in", list(items) if all(type(item) is str for item in items):
            texts = frozenset(items)
            return lambda scope: type(value := left(scope)) is str and value in texts
    if node.metered:
        return None
    if node.name == "==" and str in (first.type.held_in, second.type.held_in):
        return lambda scope: left(scope) == right(scope)
    if node.name == "in" and first.type.held_in is str and second.type.held_in:
        return lambda scope: left(scope) in right(scope)
    return None


def _relation(node: Node, left: Closure, right: Closure) -> Closure:
    holds, metered = values.equal if node.name == "==" else values.is_in, node.metered

    def relation(scope: Scope) -> bool:
        one, other = left(scope), right(scope)
        if metered:
            scope.spend(weight(one, other))
        return holds(one, other, scope)

    return relation


def _unary(node: Node, choices: _Choices, operand: Closure) -> Closure:
    by_class = {takes[0]: run for takes, run in choices.items()}
    if known := node.operands[0].type.held_in:
        only = by_class[known]
        return lambda scope: only(operand(scope))

    def unary(scope: Scope) -> Any:
        if not (run := by_class.get(type(value := operand(scope)))):
            raise mismatch(node.name, value)
        return run(value)

    return unary


def _with_constant(node: Node, choices: _Choices, operand: Closure) -> Closure:
    constant = node.operands[1].value
    by_class = {takes[0]: run for takes, run in choices.items() if takes[1] is type(constant)}
    if (known := node.operands[0].type.held_in) in by_class:
        only = by_class[known]
        return lambda scope: only(operand(scope), constant)

    def with_constant(scope: Scope) -> Any:
        if not (run := by_class.get(type(value := operand(scope)))):
            raise mismatch(node.name, value, constant)
        return run(value, constant)

    return with_constant


def _general(node: Node, choices: _Choices, operands: list[Closure]) -> Closure:
    cost = cost_of(node) if node.metered else None

    def general(scope: Scope) -> Any:
        given = [operand(scope) for operand in operands]
        if not (run := choices.get(tuple(map(type, given)))):
            raise mismatch(node.name, *given)
        if cost:
            scope.spend(1)  # To work out a cost is work too, which stops at the bound.
            scope.spend(cost(*given))
        return run(*given)

    return general
