"""Turns a checked tree into nested functions of a scope."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from perdure_gate.cel import calls, loops, values
from perdure_gate.cel.calls import Closure
from perdure_gate.cel.scope import Scope, Unevaluable, mismatch
from perdure_gate.cel.tree import Form, Node
from perdure_gate.quoting import quoted

__all__ = ["Closure", "build", "condition"]


def build(node: Node) -> Closure:
    return _BUILDERS[node.form](node)


def condition(node: Node, evaluate: Closure | None = None) -> Closure:
    """A closure that gives a bool, or fails."""
    evaluate = evaluate or build(node)
    if node.type.held_in is bool:
        return evaluate

    def checked(scope: Scope) -> bool:
        if type(value := evaluate(scope)) is not bool:
            raise mismatch("a condition", value)
        return value

    return checked


def _constant(node: Node) -> Closure:
    value = node.value
    return lambda scope: value


def _field(node: Node) -> Closure:
    (owner,), name = node.operands, node.name
    if calls.is_plain_field(node):
        slot = owner.name
        return lambda scope: scope[slot][name]
    read, absent = build(owner), f"there is no key {quoted(name)}"

    def field(scope: Scope) -> Any:
        entries = read(scope)
        if type(entries) is not dict or name not in entries:
            raise Unevaluable(absent)
        return entries[name]

    return field


def _has(node: Node) -> Closure:
    read, name = build(node.operands[0]), node.name
    if node.operands[0].type.held_in is dict:
        return lambda scope: name in read(scope)

    def has(scope: Scope) -> bool:
        if type(entries := read(scope)) is not dict:
            raise mismatch("has", entries)
        return name in entries

    return has


def _list(node: Node) -> Closure:
    items = [build(item) for item in node.operands]
    return lambda scope: [item(scope) for item in items]


def _map(node: Node) -> Closure:
    keys_and_values = _list(node)
    return lambda scope: values.map_of(keys_and_values(scope))


def _logic(node: Node) -> Closure:
    """An operand that settles the answer does so even if another one fails."""
    operands = [condition(operand) for operand in node.operands]
    settles = node.form == "or"
    if len(operands) == 2:
        return _pair(settles, *operands)

    def logic(scope: Scope) -> Any:
        failure = None
        for operand in operands:
            try:
                if operand(scope) is settles:
                    return settles
            except Unevaluable as error:
                failure = failure or error.args
        if failure:
            raise Unevaluable(*failure)
        return not settles

    return logic


def _pair(settles: bool, first: Closure, second: Closure) -> Closure:
    """The commonest case, without a loop."""

    def pair(scope: Scope) -> Any:
        try:
            if first(scope) is settles:
                return settles
        except Unevaluable:
            if second(scope) is settles:
                return settles
            raise
        return second(scope)

    return pair


def _choice(node: Node) -> Closure:
    test, one, other = condition(node.operands[0]), *map(build, node.operands[1:])
    return lambda scope: one(scope) if test(scope) else other(scope)


def _loop(node: Node) -> Closure:
    first, *others = node.operands[1:]
    body = build(first) if node.name == "map" and not others else condition(first)
    return loops.MACROS[node.name](_items(node), node.value, body, *map(build, others))


def _items(loop: Node) -> Closure:
    read = build(loop.operands[0])
    if not loop.metered:
        return read
    steps = 1 + sum(body.size for body in loop.operands[1:])

    def counted(scope: Scope) -> Iterator[Any]:
        if type(items := read(scope)) not in (list, dict):
            raise mismatch(loop.name, items)
        for item in items:
            scope.spend(steps)
            yield item

    return counted


_BUILDERS: dict[Form, Callable[[Node], Closure]] = {
    "constant": _constant,
    "variable": lambda node: itemgetter(node.name),
    "local": lambda node: itemgetter(node.name),
    "field": _field,
    "has": _has,
    "list": _list,
    "map": _map,
    "call": lambda node: calls.call(node, [build(operand) for operand in node.operands]),
    "and": _logic,
    "or": _logic,
    "choice": _choice,
    "loop": _loop,
}
