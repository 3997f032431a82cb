"""The way from an agent to one of its objects, as Python: `self.clients["a"]._pool`."""

import reprlib
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from perdure._state.graph import Graph
from perdure_gate.quoting import quoted

_STEPS_SHOWN = 12
_HIDDEN_DICTS = ("__dict__", "__pydantic_private__", "__pydantic_extra__")


def trail(graph: Graph) -> str:
    """To the object at which the walk has stopped."""
    numbers = [len(graph.nodes)]
    while numbers[-1]:
        numbers.append(graph.parents[numbers[-1]])
    steps, in_attributes = [], False
    for parent, child in zip(numbers[:0:-1], numbers[-2::-1], strict=True):
        found = _steps(graph, parent, in_attributes)
        step = next((text for text, part in found if part is graph.objects[child]), "<a part>")
        in_attributes = step[1:] in _HIDDEN_DICTS
        if not in_attributes:
            steps.append(step)
    if len(steps) > 2 * _STEPS_SHOWN:
        steps[_STEPS_SHOWN:-_STEPS_SHOWN] = [f"<{len(steps) - 2 * _STEPS_SHOWN} more steps>"]
    return "self" + "".join(steps)


def _steps(graph: Graph, number: int, in_attributes: bool) -> Iterator[tuple[str, Any]]:
    value, node = graph.objects[number], graph.nodes[number]
    cls = type(value)
    if type(node) is list and len(node) == 3:
        yield ".__class__", cls
        if attributes := node[2][1]:
            yield ".__dict__", graph.objects[attributes[0]]
        yield from ((f".{name}", part) for name, part in graph.layouts[cls].slots_of(value).items())
    if issubclass(cls, defaultdict):
        yield ".default_factory", value.default_factory
    if issubclass(cls, dict):
        for key, part in dict.items(value):
            yield f".{key}" if in_attributes else f"[{_key(key)}]", part
            yield "<a key>", key
    elif issubclass(cls, list | tuple | deque):
        yield from ((f"[{index}]", part) for index, part in enumerate(value))
    elif issubclass(cls, set | frozenset):
        yield from (("<a member>", part) for part in value)


def _key(key: object) -> str:
    if type(key) is str:
        return quoted(key)
    try:
        return reprlib.repr(key)
    except ValueError:  # An integer with too many digits to print.
        return "..."
