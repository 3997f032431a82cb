"""Decides which work counts towards the bound on an evaluation.

One pass over a part of the call is free: searching a large argument, or going over a typed list
and looking at each item. Counted is whatever a caller could multiply: any other loop, work in a
loop on something other than its item, and a function whose result can outgrow its operands.
"""

from collections.abc import Callable
from typing import Any

from perdure_contracts import limits
from perdure_gate.cel import patterns, strings
from perdure_gate.cel.scope import weight
from perdure_gate.cel.tree import Node
from perdure_gate.cel.types import BOOL

_GROWING: dict[str, Callable[..., int]] = {
    "replace": strings.replace_cost,
    "split": strings.split_cost,
    "join": strings.join_cost,
}
_INSTANT = ("size", "type", "dyn", "!", "-", "*", "/", "%")
_ENDED_BY_A_CONSTANT = ("==", "!=", "<", "<=", ">", ">=", "startsWith", "endsWith")
_SAME_SIZE = ("lowerAscii", "upperAscii", "trim")


def cost_of(call: Node) -> Callable[..., int]:
    """The steps that a metered call takes, from its operands."""
    if _computes_its_pattern(call):
        return patterns.matches_cost
    return _key_weight if call.name == "[]" else _GROWING.get(call.name, weight)


def metered(node: Node, slot: str | None = None, once: bool = True) -> Node:
    """`slot` is the nearest loop's variable. `once` says that no item comes to it twice."""
    if node.form == "loop":
        items, *bodies = node.operands
        free = once and items.type.held_in is list and _is_part(items, slot)
        operands = (metered(items, slot, once), *(metered(b, node.value, free) for b in bodies))
        return node._replace(operands=operands, metered=not free)
    operands = tuple(metered(operand, slot, once) for operand in node.operands)
    return node._replace(operands=operands, metered=_is_counted(node, slot, once))


def unrolled(node: Node) -> Node:
    """`["a", "b"].exists(x, f(x))` is `f("a") || f("b")`, whose constants can be prepared."""
    operands = () if node.form == "constant" else tuple(map(unrolled, node.operands))
    node = node._replace(operands=operands)
    match node:
        case Node("loop", "exists" | "all", (Node("constant", value=list(items)), body)):
            if 0 < len(items) * body.size <= limits.UNROLLED_NODES:
                cases = tuple(_filled(body, node.value, item) for item in items)
                return Node(
                    "or" if node.name == "exists" else "and", "", cases, None, node.at, BOOL
                )
    return node


def _filled(node: Node, slot: str, value: Any) -> Node:
    if node.form == "local" and node.name == slot:
        return Node("constant", value=value, at=node.at, type=node.type)
    return node._replace(operands=tuple(_filled(each, slot, value) for each in node.operands))


def _is_counted(node: Node, slot: str | None, once: bool) -> bool:
    if node.form != "call" or node.name in _INSTANT:
        return False
    if node.name in _GROWING or _computes_its_pattern(node):
        return True
    computed = [operand for operand in node.operands if operand.form != "constant"]
    if slot is None or (node.name in _ENDED_BY_A_CONSTANT and len(computed) < 2):
        return False
    return not (once and all(_is_part(operand, slot) for operand in computed))


def _is_part(node: Node, slot: str | None) -> bool:
    """Whether it is a part of the loop's item or, outside all loops, of a variable."""
    while node.form == "field" or (node.form == "call" and node.name in _SAME_SIZE):
        node = node.operands[0]
    return node.form == "variable" if slot is None else (node.form, node.name) == ("local", slot)


def _computes_its_pattern(call: Node) -> bool:
    return call.name == "matches" and call.operands[1].form != "constant"


def _key_weight(container: Any, key: Any) -> int:
    return weight(key)
