"""Closures for operators and functions. What types and constants settle is settled once."""

import operator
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
    if node.name in ("==", "!=", "in"):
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
    if all(each.held_in for each in types):
        (only,), (left, right) = choices.values(), operands
        return lambda scope: only(left(scope), right(scope))
    return _general(node, choices, operands)


def is_plain_field(node: Node) -> bool:
    """Whether it is like `tool.name` or `c.program`: two look-ups that cannot fail."""
    if node.form != "field":
        return False
    return node.operands[0].form in ("variable", "local") and bool(node.operands[0].type.fields)


def _on_strings(node: Node, left: Closure, right: Closure) -> Closure | None:
    """Python's `==` and `in` are CEL's when one side is a string."""
    first, second = node.operands
    match node.name, second.form == "constant" and second.value:
        case "==" | "!=", str():
            return _applied(operator.eq if node.name == "==" else operator.ne, node, left)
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
    holds = values.is_in if node.name == "in" else values.equal
    metered, expected = node.metered, node.name != "!="

    def relation(scope: Scope) -> bool:
        one, other = left(scope), right(scope)
        if metered:
            scope.spend(weight(one, other))
        return holds(one, other, scope) is expected

    return relation


def _unary(node: Node, choices: _Choices, operand: Closure) -> Closure:
    by_class = {takes[0]: run for takes, run in choices.items()}
    if known := node.operands[0].type.held_in:
        only = by_class[known]
        if only is operator.not_:
            return lambda scope: not operand(scope)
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
        return _applied(by_class[known], node, operand)

    def with_constant(scope: Scope) -> Any:
        if not (run := by_class.get(type(value := operand(scope)))):
            raise mismatch(node.name, value, constant)
        return run(value, constant)

    return with_constant


def _applied(run: Callable[[Any, Any], Any], node: Node, operand: Closure) -> Closure:
    """`run(operand, constant)`, which is most of what rules are made of."""
    first, constant = node.operands[0], node.operands[1].value
    if is_plain_field(first):
        slot, name = first.operands[0].name, first.name
        return lambda scope: run(scope[slot][name], constant)
    return lambda scope: run(operand(scope), constant)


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
