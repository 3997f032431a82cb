"""CEL, parsed by cel-python and compiled to closures over plain JSON values.

`syntax` makes a tree, `checker` gives it types, `costs` marks the work in it that must be counted,
and `closures` turns it into a function. cel-python's own evaluators are a hundred times slower,
convert all their input first, and put that input in their errors.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from perdure_gate.cel.checker import check
from perdure_gate.cel.closures import Closure, build
from perdure_gate.cel.costs import metered, unrolled
from perdure_gate.cel.patterns import bad_patterns
from perdure_gate.cel.scope import Scope, Unevaluable
from perdure_gate.cel.syntax import parse
from perdure_gate.cel.tree import Fault, Invalid, Node
from perdure_gate.cel.types import Type

__all__ = ["Fault", "Invalid", "Node", "Program", "Scope", "Unevaluable", "compile_expression"]


class Program(NamedTuple):
    """It holds no state, so threads may share it, each with a scope of its own."""

    tree: Node
    evaluate: Closure


def compile_expression(
    text: str,
    variables: Mapping[str, Type],
    also: Callable[[Node], Iterable[Fault]] = lambda tree: (),
) -> Program:
    """Raises `Invalid`, with every fault that can be found, and those that `also` finds."""
    tree, faults = check(parse(text), variables)
    tree = unrolled(tree)
    if faults := [*faults, *bad_patterns(tree), *also(tree)]:
        raise Invalid(*faults)
    tree = metered(tree)
    return Program(tree, build(tree))
