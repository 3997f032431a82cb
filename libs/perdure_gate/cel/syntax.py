"""From text to a tree, by cel-python's parser."""

import math
import re
from typing import Any

from perdure_contracts import limits
from perdure_gate.cel.literals import masked
from perdure_gate.cel.tree import Fault, Form, Invalid, Node
from perdure_gate.cel.values import INTEGERS

_Parts = tuple[Form, str, list[Any], int]
"""A node's form, name, operands and offset."""

_OPERATORS = {
    "relation_lt": "<",
    "relation_le": "<=",
    "relation_gt": ">",
    "relation_ge": ">=",
    "relation_eq": "==",
    "relation_ne": "!=",
    "relation_in": "in",
    "addition_add": "+",
    "addition_sub": "-",
    "multiplication_mul": "*",
    "multiplication_div": "/",
    "multiplication_mod": "%",
    "unary_not": "!",
    "unary_neg": "-",
}
_CHAINS: dict[str, Form] = {"conditionalor": "or", "conditionaland": "and"}
_WRAPPERS = {
    *_CHAINS,
    *("expr", "relation", "addition", "multiplication", "unary", "member", "primary", "paren_expr"),
}
# What people write who know another language, by the text at which the parser stops.
_SLIPS = {
    r"(?i:and)\b|&": 'Write "&&" for "and".',
    r"(?i:or)\b|\|": 'Write "||" for "or".',
    r"(?i:not)\b": 'Write "!(a in b)" for "a not in b".',
    r"=~|~": 'Write text.matches("pattern").',
    r"=": 'Write "==" to compare.',
    r"(?<=[.\[])\?": "Optional values are not supported. Test with has(args.name).",
    r"[\u2018\u2019\u201c\u201d]": "Use straight quotes.",
    r"(?:contains|matches|startsWith|endsWith)\b": 'Call it as a method: text.contains("part").',
    r"(?<=not )|(?<=NOT )": 'Write "!" for "not".',
}


def parse(text: str) -> Node:
    # Imported late: it takes a third of a second, which a process without rules is spared.
    from celpy.celparser import CELParseError, CELParser

    if len(text) > limits.RULE_CHARS:
        fault = f"An expression may take {limits.RULE_CHARS:,} characters. Split the rule."
        raise Invalid(Fault(0, fault))
    plain, literals = masked(text)
    try:
        return _Reader(literals).node(CELParser().parse(plain), depth=1)
    except CELParseError as error:
        raise Invalid(_explained(plain, error.__context__)) from None


def _explained(text: str, error: Any) -> Fault:
    if getattr(getattr(error, "token", None), "type", "") == "$END":
        fault = "The expression ends too soon. Look for an open bracket or a missing operand."
        return Fault(len(text.rstrip()), fault)
    at = getattr(error, "pos_in_stream", None) or 0
    slips = (advice for slip, advice in _SLIPS.items() if re.compile(slip).match(text, at))
    advice = next(slips, "Look for a missing operator, comma or bracket.")
    return Fault(at, f"This is not valid CEL. {advice}")


class _Reader:
    """Reads lark's tree, which has a level for each precedence, whether it is used or not."""

    def __init__(self, literals: dict[int, str | bool]) -> None:
        self._literals = literals

    def node(self, tree: Any, depth: int) -> Node:
        while tree.data in _WRAPPERS and len(tree.children) == 1:
            tree = tree.children[0]
        at = tree.meta.start_pos
        if depth > limits.RULE_DEPTH:
            raise Invalid(
                Fault(at, f"This is nested over {limits.RULE_DEPTH} deep. Split the rule.")
            )
        if tree.data == "literal":
            return Node("constant", value=self._literal(tree.children[0]), at=at)
        form, name, operands, at = _chain(tree) if tree.data in _CHAINS else _parts(tree)
        return Node(form, str(name), tuple(self.node(each, depth + 1) for each in operands), at=at)

    def _literal(self, token: Any) -> object:
        if token.start_pos in self._literals:
            return self._literals[token.start_pos]
        if token.type == "NULL_LIT":
            return None
        if token.type == "UINT_LIT":
            raise Invalid(Fault(token.start_pos, 'uint is not supported. Leave out the "u".'))
        if token.type == "FLOAT_LIT" and math.isfinite(float(token)):
            return float(token)
        is_short = token.type == "INT_LIT" and len(token) < 100
        if is_short and (number := int(token, 16 if "x" in token else 10)) in INTEGERS:
            return number
        raise Invalid(Fault(token.start_pos, "This number does not fit in 64 bits."))


def _parts(tree: Any) -> _Parts:
    at = tree.meta.start_pos
    match tree.data, tree.children:
        case "expr", operands:
            return "choice", "", operands, at
        case "relation" | "addition" | "multiplication" | "unary", [operator, last]:
            name = _OPERATORS[operator.data]
            return "call", name, [*operator.children, last], operator.meta.end_pos - len(name)
        case "member_dot", [target, name]:
            return "field", name, [target], name.start_pos
        case "member_dot_arg", [target, name, *arguments]:
            return "method", name, [target, *_items(arguments)], name.start_pos
        case "member_index", [target, key]:
            return "call", "[]", [target, key], key.meta.start_pos
        case "ident", [name]:
            return "variable", name, [], at
        case "ident_arg", [name, *arguments]:
            return "call", name, _items(arguments), at
        case "list_lit" | "map_lit", items:
            return "list" if tree.data == "list_lit" else "map", "", _items(items), at
    if tree.data == "member_object":
        raise Invalid(Fault(at, 'Messages are not supported. Write a map: {"key": value}.'))
    raise Invalid(Fault(at, "A name cannot begin with a dot. Take it out."))


def _chain(tree: Any) -> _Parts:
    """`a || b || c` is one node, so that a long chain is not a deep tree."""
    form, links = _CHAINS[tree.data], []
    while len(tree.children) == 2:
        tree, last = tree.children
        links.append(last)
    return form, "", [tree, *reversed(links)], tree.meta.start_pos


def _items(optional_list: list[Any]) -> list[Any]:
    return list(optional_list[0].children) if optional_list else []
