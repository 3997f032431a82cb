"""Attributes that are the same object as a module's global.

A copy would fail `self.mode is DEFAULT`. A name alone would lose what the agent has since put into
the object, because another process has the global as its module made it. So a snapshot has both.
The global itself is used if it holds just what the copy does, and otherwise the copy.
"""

from typing import Any, NamedTuple

from perdure._state.errors import Unfit, Unreadable
from perdure._state.graph import Graph, Node, digest
from perdure._state.kinds.code import GLOBAL
from perdure._state.layouts import Layout, check_unowned, layout_of
from perdure._state.names import Globals, Name, find, module_globals, sort_of


class Anchor(NamedTuple):
    module: str
    path: str
    sort: str
    digest: str
    numbers: list[int | None]
    """For each object that the global reaches, its node in the snapshot."""


class ExactGraph(Graph):
    """Raises `Unfit` at an object that would not come back as it is, unless a global names it."""

    def __init__(self, root: object, known: Globals) -> None:
        super().__init__(root)
        self.known = known

    def node(self, value: Any) -> Node:
        try:
            return Graph.node(self, value)
        except Unfit:
            if name := self.known.name_of(value):
                return by_name(name, value)
            raise

    def layout(self, cls: type) -> Layout:
        layout = layout_of(cls)
        check_unowned(cls)
        return layout


def by_name(name: Name, value: object) -> Node:
    return [GLOBAL.name, [*name, sort_of(value)]]


def graph_of(value: object, known: Globals) -> Graph | None:
    graph = ExactGraph(value, known)
    try:
        graph.walk()
    except Unfit:
        return None
    return graph


def anchored(anchors: list[Anchor]) -> dict[int, Any]:
    """The nodes for which this process has the very objects."""
    found: dict[int, Any] = {}
    for anchor in anchors:
        try:
            value = find(Name(anchor.module, anchor.path), anchor.sort)
        except Unreadable:
            continue  # The code has dropped the global, so the copy is all that there is.
        graph = graph_of(value, module_globals())
        if graph and digest(graph.nodes) == anchor.digest:
            pairs = zip(anchor.numbers, graph.objects, strict=True)
            found.update((number, each) for number, each in pairs if number)
    return found
