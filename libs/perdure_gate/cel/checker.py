"""Resolves names and macros, gives each node its type, and finds what could never work.

Closures trust these types and skip their own checks, so a type here must never be too narrow.
"""

from collections.abc import Mapping

from perdure_contracts.names import suggest
from perdure_gate.cel import advice
from perdure_gate.cel.functions import FUNCTIONS, METHODS, OPERATORS, overloads
from perdure_gate.cel.scope import Unevaluable
from perdure_gate.cel.tree import Fault, Node
from perdure_gate.cel.types import BOOL, DYN, NAMES, Type, common, comparable
from perdure_gate.cel.values import map_of
from perdure_gate.quoting import quoted

_TYPES = {name: held_in for held_in, name in NAMES.items()}
_BODIES = {"exists": (1,), "all": (1,), "exists_one": (1,), "filter": (1,), "map": (1, 2)}


def check(tree: Node, variables: Mapping[str, Type]) -> tuple[Node, list[Fault]]:
    faults: list[Fault] = []
    names = {name: Node("variable", name, type=type_) for name, type_ in variables.items()}
    return _Checker(names, faults, depth=0).node(tree), faults


class _Checker:
    """A part that is at fault has the type dyn, so that one slip is reported once."""

    def __init__(self, names: dict[str, Node], faults: list[Fault], depth: int) -> None:
        self._names = names
        self._faults = faults
        self._depth = depth

    def node(self, node: Node) -> Node:
        if node.form == "method" and node.name in _BODIES:
            return self._loop(node)
        if node.form == "call" and node.name == "has":
            return self._has(node)
        if node.form == "method" and (fault := advice.on_namespace(node, self._names)):
            return self._refuse(node.operands[0], fault)
        node = node._replace(operands=tuple(map(self.node, node.operands)))
        return {
            "constant": self._constant,
            "variable": self._variable,
            "field": self._field,
            "list": self._list,
            "map": self._map,
            "and": self._logic,
            "or": self._logic,
            "choice": self._choice,
            "call": self._call,
            "method": self._call,
        }[node.form](node)

    def _refuse(self, node: Node, fault: str) -> Node:
        self._faults.append(Fault(node.at, fault))
        return Node("list", operands=node.operands, at=node.at)

    def _constant(self, node: Node) -> Node:
        return node._replace(type=Type(type(node.value)))

    def _variable(self, node: Node) -> Node:
        if node.name in self._names:
            return self._names[node.name]._replace(at=node.at)
        if node.name in _TYPES:
            return Node("constant", value=_TYPES[node.name], at=node.at, type=Type(type))
        return self._refuse(node, advice.on_variable(node.name, self._names))

    def _field(self, node: Node) -> Node:
        owner = node.operands[0].type
        if node.name in owner.fields:
            return node._replace(type=owner.fields[node.name])
        if owner.may_be(dict):
            return node._replace(type=owner.item or DYN)
        return self._refuse(node, advice.on_field(node.name, owner))

    def _has(self, node: Node) -> Node:
        if [operand.form for operand in node.operands] != ["field"]:
            fault = 'has() takes one field: has(args.name). For any other key write "a-b" in args.'
            return self._refuse(node._replace(operands=()), fault)
        field = self.node(node.operands[0])
        if field.form != "field":
            return field
        if field.operands[0].type.fields:
            fault = f'"{field.name}" is always there, though it may be empty. Test its size().'
            return self._refuse(field, fault)
        return field._replace(form="has", type=BOOL)

    def _list(self, node: Node) -> Node:
        node = node._replace(type=Type(list, common(item.type for item in node.operands)))
        if any(item.form != "constant" for item in node.operands):
            return node
        return node._replace(form="constant", value=[item.value for item in node.operands])

    def _map(self, node: Node) -> Node:
        for key in node.operands[::2]:
            if not key.type.may_be(str, int):
                return self._refuse(
                    key, f"A map's key is a string or an int, and this is {key.type}."
                )
        node = node._replace(type=Type(dict, common(each.type for each in node.operands[1::2])))
        if any(each.form != "constant" for each in node.operands):
            return node
        try:
            return node._replace(
                form="constant", value=map_of([each.value for each in node.operands])
            )
        except Unevaluable:
            return self._refuse(node, "This map has the same key twice. Keep one.")

    def _logic(self, node: Node) -> Node:
        for operand in node.operands:
            self._condition(operand)
        return node._replace(type=BOOL)

    def _choice(self, node: Node) -> Node:
        self._condition(node.operands[0])
        return node._replace(type=common(branch.type for branch in node.operands[1:]))

    def _condition(self, node: Node) -> None:
        if not node.type.may_be(bool):
            self._refuse(node, advice.on_condition(node.type))

    def _call(self, node: Node) -> Node:
        if node.name in ("==", "!="):
            self._compare(node.operands[0], node.operands[1], node)
            return node._replace(type=BOOL)
        if node.name == "in" and node.form == "call" and len(node.operands) == 2:
            return self._membership(node)
        known = METHODS if node.form == "method" else OPERATORS | FUNCTIONS
        if node.name not in known:
            return self._refuse(node, advice.on_function(node, [*_BODIES]))
        types = [operand.type for operand in node.operands]
        match node:
            case Node(_, "[]", (owner, Node("constant", value=str(key)))) if (
                owner.type.may_be(dict) or owner.type.fields
            ):
                return self._field(Node("field", key, (owner,), at=node.at))
        if not (possible := overloads(node.name, types)):
            return self._refuse(node, advice.on_operands(node, known[node.name]))
        gives = common(each.gives for each in possible)
        if node.name == "[]":
            gives = types[0].item or DYN
        elif node.name == "+" and gives.held_in is list:
            gives = Type(list, common(each.item or DYN for each in types))
        return node._replace(form="call", type=gives)

    def _membership(self, node: Node) -> Node:
        value, container = node.operands
        if not container.type.may_be(list, dict):
            instead = 'Write text.contains("part").' if container.type.held_in is str else ""
            fault = f'"in" looks in a list or a map, and this is {container.type}. {instead}'
            return self._refuse(node, fault.rstrip())
        if container.type.held_in is list:
            written = container.operands if container.form in ("list", "constant") else ()
            any_item = Node("local", type=container.type.item or DYN)
            for item in written if value.type.choices else [any_item]:
                self._compare(value, item, node)
        return node._replace(type=BOOL)

    def _compare(self, left: Node, right: Node, node: Node) -> None:
        if not comparable(left.type, right.type):
            self._refuse(node, advice.on_comparison(left.type, right.type))
            return
        for word, other in ((left, right), (right, left)):
            match word, other.type.choices:
                case Node("constant", value=str(text)), choices if choices and text not in choices:
                    fault = f"The value is never {quoted(text)}. {suggest(text, choices)}"
                    self._refuse(word, fault)

    def _loop(self, node: Node) -> Node:
        items, *arguments = node.operands
        items = self.node(items)
        if len(arguments) - 1 not in _BODIES[node.name] or arguments[0].form != "variable":
            fault = f"{node.name}() takes one name and an expression: paths.{node.name}(p, ...)."
            return self._refuse(node._replace(operands=(items,)), fault)
        if not items.type.may_be(list, dict):
            self._refuse(
                node, f"{node.name}() goes over a list or a map, and this is {items.type}."
            )
        item = (items.type.held_in is list and items.type.item) or DYN
        local = Node("local", f"#{self._depth}", type=item)
        inner = _Checker(self._names | {arguments[0].name: local}, self._faults, self._depth + 1)
        bodies = [inner.node(body) for body in arguments[1:]]
        if node.name != "map" or len(bodies) == 2:
            self._condition(bodies[0])
        lists = {"filter": Type(list, item), "map": Type(list, bodies[-1].type)}
        gives = lists.get(node.name, BOOL)
        return Node("loop", node.name, (items, *bodies), local.name, node.at, gives)
