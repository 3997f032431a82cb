"""Telling whether an agent's state has changed, from one moment to another in one process."""

import functools
import inspect
import io
import itertools
from collections.abc import Callable
from contextlib import suppress
from types import GeneratorType, MethodType
from typing import Any

from perdure._state.errors import Unfit
from perdure._state.graph import Graph, Node, digest
from perdure._state.kinds import BY_NAME, code
from perdure._state.layouts import Layout, layout_of

_CODE = tuple(kind.base for kind in code.KINDS if kind.base is not MethodType)
_ITERATORS: list[Any] = [[], (), "", range(0), {}, {}.values(), {}.items(), set()]

# What can be learnt about an object that cannot be held, without disturbing it.
_GLIMPSES: dict[type, Callable[[Any], object]] = {
    io.StringIO: lambda stream: (stream.tell(), stream.getvalue()),
    io.BytesIO: lambda stream: (stream.tell(), stream.getvalue()),
    itertools.count: repr,
    GeneratorType: lambda it: it.gi_frame and (it.gi_frame.f_lasti, *it.gi_frame.f_locals.values()),
    **{type(iter(each)): lambda it: it.__length_hint__() for each in _ITERATORS},
}


def fingerprint(instance: object) -> dict[str, str]:
    """For each attribute, a digest of all that it reaches. It changes nothing and never raises."""
    graphs = {name: _LenientGraph(value, instance) for name, value in _attributes(instance).items()}
    first_holders: dict[int, str] = {}
    digests = {}
    for name, graph in graphs.items():
        graph.walk()
        # To swap an object that two attributes share for an equal copy is a change too.
        holders = [
            first_holders.setdefault(id(value), name)
            for value, node in zip(graph.objects, graph.nodes, strict=True)
            if type(node) is dict or (node[0] in BY_NAME and BY_NAME[node[0]].fill)
        ]
        digests[name] = digest([graph.nodes, ascii(holders)])
    return digests


def _attributes(instance: object) -> dict[str, object]:
    try:
        layout = layout_of(type(instance))
        found = layout.slots_of(instance) | (layout.dict_of(instance) or {})
    except Unfit:
        return dict(getattr(instance, "__dict__", {}))
    if contents := tuple(layout.kind.parts(instance)):  # The agent is itself a list or a dict.
        found["self"] = contents
    return found


class _LenientGraph(Graph):
    def __init__(self, value: object, agent: object) -> None:
        super().__init__((value,))
        self._agent = agent
        self._caches: dict[type, set[str]] = {}

    def node(self, value: Any) -> Node:
        # The agent's other attributes have digests of their own.
        if value is self._agent or issubclass(type(value), _CODE):
            return ["identity", id(value)]
        try:
            return super().node(value)
        except Exception:  # noqa: BLE001 - Whatever cannot be taken apart still has an identity.
            return ["identity", id(value), id(type(value)), self.values(_glimpse(value))]

    def dict_of(self, value: object, layout: Layout) -> dict[str, Any] | None:
        attributes = layout.dict_of(value)
        if layout.cls not in self._caches:
            self._caches[layout.cls] = _cached_properties(layout.cls)
        if attributes is None or not (caches := self._caches[layout.cls]):
            return attributes
        return {name: each for name, each in attributes.items() if name not in caches}


def _cached_properties(cls: type) -> set[str]:
    members = inspect.getmembers_static(cls)
    return {name for name, each in members if issubclass(type(each), functools.cached_property)}


def _glimpse(value: Any) -> list[object]:
    with suppress(TypeError, ValueError, BufferError):
        if glimpse := _GLIMPSES.get(type(value)):
            return [glimpse(value)]
        with memoryview(value) as view:  # Such as one of numpy's arrays.
            return [view.tobytes()]
    return []
