"""What an expression reads of a call, and what the record lacks of one."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from perdure_gate.cel import Node
from perdure_gate.events import names_in
from perdure_gate.rules.variables import FACTS

Field = tuple[str, ...]
"""A variable, and the keys below it."""

_PLACES: tuple[Field, ...] = (("cwd",), ("user", "home"))


class Read(NamedTuple):
    field: Field
    value: bool = True
    """If not, only whether it is there."""

    def meets(self, hidden: Field) -> bool:
        if len(hidden) < len(self.field):
            return self.field[: len(hidden)] == hidden
        return self.value and hidden[: len(self.field)] == self.field


def reads_of(node: Node) -> Iterator[Read]:
    if node.form == "variable" and node.name in FACTS:
        yield Read(("args", "command") if node.name == "commands" else ("args",))
        yield from map(Read, _PLACES)
    elif field := _field_of(node):
        yield Read(field, value=node.form != "has")
    else:
        for operand in node.operands:
            yield from reads_of(operand)


def met(reads: Iterable[Read], hidden: Iterable[Field]) -> set[str]:
    """The hidden fields that are read, each by the narrower of the two names."""
    return {
        ".".join(field if len(field) > len(read.field) else read.field)
        for read in reads
        for field in hidden
        if read.meets(field)
    }


def hidden_in(event: dict[str, Any]) -> tuple[Field, ...]:
    if not (redaction := event.get("redaction")):
        return ()
    pointers = (p for how in ("changed", "cut", "absent") for p in redaction.get(how, ()))
    return tuple(tuple(names_in(each)[2:]) for each in pointers if each.startswith("/call/"))


def _field_of(node: Node) -> Field | None:
    match node:
        case Node("variable", name) if name not in FACTS:
            return (name,)
        case Node("field" | "has", key, (owner,)) | Node(
            "call", "[]", (owner, Node("constant", value=str(key)))
        ):
            above = _field_of(owner)
            return above and (*above, key)
    return None
