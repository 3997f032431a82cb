"""A rule's `when`, compiled."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from perdure_contracts import limits
from perdure_contracts.rules import Stage
from perdure_gate.cel import Fault, Node, compile_expression
from perdure_gate.cel.advice import on_condition
from perdure_gate.cel.closures import Closure, condition
from perdure_gate.quoting import quoted
from perdure_gate.rules.needs import Needs, needs_of
from perdure_gate.rules.variables import VARIABLES

_EXCERPT_CHARS = 24


class Condition(NamedTuple):
    holds: Closure
    needs: Needs
    reads_score: bool
    reads_findings: bool


@lru_cache(limits.COMPILED_RULES)
def compile_condition(text: str, stage: Stage) -> Condition:
    """Raises `Invalid`. A new revision has mostly the old one's rules, so these are remembered."""
    tree, evaluate = compile_expression(text, VARIABLES, lambda tree: _faults_of(tree, stage))
    reads = _reads(tree, "injection_"), _reads(tree, "findings")
    return Condition(condition(tree, evaluate), needs_of(tree), *reads)


def _reads(node: Node, prefix: str) -> bool:
    """`result` as a whole counts, since any field may then be taken from it."""
    if node.form == "field" and _is_result(node.operands[0]):
        return node.name.startswith(prefix)
    return _is_result(node) or any(_reads(each, prefix) for each in node.operands)


def _is_result(node: Node) -> bool:
    return (node.form, node.name) == ("variable", "result")


def _faults_of(tree: Node, stage: Stage) -> Iterator[Fault]:
    if not tree.type.may_be(bool):
        yield Fault(0, on_condition(tree.type))
    for node in tree.walk():
        if stage == "call" and _is_result(node):
            yield Fault(node.at, 'There is no result before the call is made. Add "stage: result".')


def placed(fault: Fault, text: str) -> str:
    """The fault after its place, which is counted in the expression, since YAML folds lines."""
    line = text.count("\n", 0, fault.at) + 1
    column = fault.at - text.rfind("\n", 0, fault.at)
    place = f"Line {line}, column {column}" if "\n" in text.strip() else f"Column {column}"
    rest = text[fault.at :].partition("\n")[0]
    if not rest.strip():
        return f"{place}: {fault.text}"
    excerpt = rest[:_EXCERPT_CHARS].rstrip() + ("..." if len(rest) > _EXCERPT_CHARS else "")
    return f"{place}, at `{excerpt if excerpt.isprintable() else quoted(excerpt)}`: {fault.text}"
