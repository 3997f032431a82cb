"""All that can be reached from an object, as a flat table of JSON nodes.

    a value      null, a boolean, a number, a short string, or [n] for the object of node n
    {...}        a dict whose keys are text, with values
    [kind, parts]                           a built-in object; the parts are values
    [kind, parts, [class, dict, *slots]]    an instance; slots are names and values in turn

Node 0 is the root.
"""

import hashlib
import json
from collections.abc import Iterable
from itertools import chain
from typing import Any

from perdure._state.layouts import Layout, layout_of

VERSION = 1

Node = Any

# Longer text gets a node, so that a document which many objects share is written once.
_INLINE_CHARS = 200
_INLINE_INT = 2**63
_TEXT = {str}


class Graph:
    def __init__(self, root: object) -> None:
        self.objects: list[Any] = [root]
        """It also keeps temporary parts alive, so that no two objects share an id."""
        self.numbers = {id(root): 0}
        self.parents = [0]
        self.nodes: list[Node] = []
        self.layouts: dict[type, Layout] = {}

    def walk(self) -> None:
        """Breadth first, so that depth costs no stack and `parents` gives the shortest paths."""
        for value in self.objects:
            self.nodes.append(self.node(value))

    def node(self, value: Any) -> Node:
        cls = type(value)
        if cls is dict and set(map(type, value)) <= _TEXT and "".join(value).isprintable():
            return dict(zip(value, self.values(value.values()), strict=True))
        layout = self.layouts.get(cls) or self.layouts.setdefault(cls, self.layout(cls))
        kind = layout.kind
        parts = list(kind.parts(value)) if kind.literal else self.values(kind.parts(value))
        if layout.is_bare:
            return [kind.name, parts]
        slots = chain.from_iterable(layout.slots_of(value).items()) if layout.slots else ()
        return [kind.name, parts, self.values((cls, self.dict_of(value, layout), *slots))]

    def layout(self, cls: type) -> Layout:
        return layout_of(cls)

    def dict_of(self, value: object, layout: Layout) -> dict[str, Any] | None:
        return layout.dict_of(value)

    def values(self, parts: Iterable[Any]) -> list[Any]:
        """The hot loop, which is why it calls nothing of ours."""
        values = []
        for part in parts:
            cls = type(part)
            if cls is str:
                is_plain = len(part) <= _INLINE_CHARS and (part.isascii() or part.isprintable())
            elif cls is int:
                is_plain = -_INLINE_INT <= part < _INLINE_INT
            elif cls is float:
                is_plain = part - part == 0
            else:
                is_plain = part is None or cls is bool
            if is_plain:
                values.append(part)
                continue
            number = self.numbers.get(id(part))
            if number is None:
                number = self.numbers[id(part)] = len(self.objects)
                self.objects.append(part)
                self.parents.append(len(self.nodes))
            values.append([number])
        return values


def to_json(document: object) -> str:
    return json.dumps(document, ensure_ascii=False, check_circular=False, separators=(",", ":"))


def digest(nodes: object) -> str:
    return hashlib.blake2b(to_json(nodes).encode(), digest_size=16).hexdigest()
