"""Taking a snapshot."""

from typing import Any

from perdure._state.anchors import Anchor, ExactGraph, by_name, graph_of
from perdure._state.errors import CannotHold, Unfit
from perdure._state.graph import VERSION, Graph, Node, digest, to_json
from perdure._state.kinds import code
from perdure._state.names import Name, module_globals, sort_of
from perdure._state.trails import trail
from perdure._state.upgrades import outline

_DATA = (list, tuple, dict, set, frozenset)
_CODE = tuple(kind.base for kind in code.KINDS)


def capture(instance: object) -> str:
    """All of the instance's state, as JSON. It changes nothing."""
    graph = _AgentGraph(instance)
    try:
        graph.walk()
    except Unfit as unfit:
        raise CannotHold(
            f"The default snapshot of {type(instance).__name__} cannot hold {trail(graph)}: "
            f"it is {unfit}.\nKeep it out of the agent's attributes, or give the agent a format "
            "of its own with @perdure.save and @perdure.load."
        ) from None
    outlines = [
        [graph.numbers[id(cls)], outline(layout)]
        for cls, layout in graph.layouts.items()
        if not layout.is_bare and id(cls) in graph.numbers
    ]
    return to_json(
        {"version": VERSION, "nodes": graph.nodes, "outlines": outlines, "anchors": graph.anchors()}
    )


class _AgentGraph(ExactGraph):
    """Node 1 is the agent's class, and is left empty: whoever restores it says which that is."""

    def __init__(self, instance: object) -> None:
        super().__init__(instance, module_globals())
        self.values([type(instance)])
        self._globals: list[tuple[Name, Graph]] = []

    def node(self, value: Any) -> Node:
        if len(self.nodes) < 2:
            return None if self.nodes else Graph.node(self, value)
        if id(value) in self.known.names and not issubclass(type(value), _CODE):
            return self._global(value)
        return ExactGraph.node(self, value)

    def anchors(self) -> list[Anchor]:
        return [
            Anchor(
                *name,
                sort_of(graph.objects[0]),
                digest(graph.nodes),
                [self.numbers.get(id(each)) for each in graph.objects],
            )
            for name, graph in self._globals
        ]

    def _global(self, value: object) -> Node:
        if name := self.known.name_of(value):
            graph = graph_of(value, self.known)
            if graph is None and not issubclass(type(value), _DATA):
                return by_name(name, value)  # Such as a client, which is the module's to make.
            # A global that leads back to the agent would lead to the old one.
            if graph and id(self.objects[0]) not in graph.numbers:
                self._globals.append((name, graph))
        return ExactGraph.node(self, value)
