"""A document with its aliases and merge keys written out. No key in it hides another."""

import re
from dataclasses import dataclass

import yaml

from perdure_contracts import limits
from perdure_gate.documents.report import Location, Report
from perdure_gate.documents.syntax import NULL, TOO_DEEP, TOO_MANY, Source
from perdure_gate.quoting import quoted

_MERGE = "tag:yaml.org,2002:merge"
_PLAIN_TAG = re.compile(
    "tag:yaml.org,2002:(str|int|float|bool|null|timestamp|value|merge|yaml|map|seq)"
)
_NUMBER_OR_TRUTH = re.compile("tag:yaml.org,2002:(int|float|bool)")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Node:
    line: int
    location: Location
    value: "str | list[Node] | dict[str, Node]"
    """A scalar is the text that was written, whatever YAML would have made of it."""
    is_null: bool = False
    is_text: bool = True
    """False where YAML would have made a number or a truth value of it."""
    dropped: bool = False
    """It was reported, and left out of the model."""

    def ids(self) -> dict[Location, str]:
        """Of the items of the top-level lists that have one."""
        sections = self.value.values() if isinstance(self.value, dict) else ()
        items = (item for each in sections if isinstance(each.value, list) for item in each.value)
        return {
            item.location: name.value
            for item in items
            if (name := item.find(("id",))) is not item and isinstance(name.value, str)
        }

    def find(self, location: Location) -> "Node":
        """The node at a location in the model, or else the nearest one above it."""
        node = self
        for step in location:
            if isinstance(node.value, dict) and step in node.value:
                node = node.value[step]
            elif isinstance(node.value, list) and isinstance(step, int):
                kept = [item for item in node.value if not item.dropped]
                if step >= len(kept):
                    break
                node = kept[step]
            else:
                break
        return node


def expand(source: Source, report: Report) -> Node:
    root = source.compose()
    return _Expander(source, report).node(root, source.line_of(root), (), depth=1)


class _Expander:
    def __init__(self, source: Source, report: Report) -> None:
        self._line_of = source.line_of
        self._report = report
        self._size = 0

    def node(self, raw: yaml.Node, line: int, location: Location, depth: int) -> Node:
        # Long text counts as many values, or a few aliases of it would pass any bound.
        chars = len(raw.value) if isinstance(raw.value, str) else 0
        self._size += 1 + chars // limits.YAML_NODE_CHARS
        if depth > limits.YAML_DEPTH or self._size > limits.YAML_NODES:
            raise self._report.fatal(line, (), TOO_DEEP if depth > limits.YAML_DEPTH else TOO_MANY)
        if not _PLAIN_TAG.fullmatch(raw.tag):
            fault = f'YAML reads {quoted(raw.tag)} as a tag. Quote text that begins with "!".'
            self._report.add(line, location, fault)
        if isinstance(raw, yaml.MappingNode):
            return Node(line, location, self._mapping(raw, location, depth + 1))
        if isinstance(raw, yaml.SequenceNode):
            items = [
                self.node(item, self._line_of(item), (*location, index), depth + 1)
                for index, item in enumerate(raw.value)
            ]
            return Node(line, location, items)
        if _SURROGATE.search(raw.value):
            return Node(line, location, self._joined(raw.value, line, location))
        is_text = not _NUMBER_OR_TRUTH.fullmatch(raw.tag)
        return Node(line, location, raw.value, is_null=raw.tag == NULL, is_text=is_text)

    def _joined(self, text: str, line: int, location: Location) -> str:
        """JSON writes an emoji as two escapes, which PyYAML leaves apart."""
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            fault = "An escape here stands for half a character. Write the character itself."
            raise self._report.fatal(line, location, fault) from None

    def _mapping(self, raw: yaml.MappingNode, location: Location, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        lines: dict[str, int] = {}
        merges: list[tuple[int, yaml.Node]] = []
        for raw_key, raw_value in raw.value:
            line = self._line_of(raw_key)
            key = self.node(raw_key, line, location, depth).value
            if not isinstance(key, str):
                self._report.add(line, location, "A key is text, not a list or a mapping.")
            elif key in lines:
                fault = f"This key is a duplicate of the one on line {lines[key]}. Join the two."
                self._report.add(line, (*location, key), fault)
            elif raw_key.tag == _MERGE:
                several = isinstance(raw_value, yaml.SequenceNode)
                merges = [(line, each) for each in (raw_value.value if several else [raw_value])]
                lines[key] = line
            else:
                entries[key] = self.node(raw_value, line, (*location, key), depth)
                lines[key] = line
        written = set(entries)
        for line, merged in merges:
            self._merge(self.node(merged, line, location, depth), entries, written)
        return entries

    def _merge(self, merged: Node, entries: dict[str, Node], written: set[str]) -> None:
        if not isinstance(merged.value, dict):
            fault = 'Only mappings can be merged. Write "<<: *name" or "<<: [*one, *other]".'
            self._report.add(merged.line, (*merged.location, "<<"), fault)
            return
        for key, node in merged.value.items():
            winner = entries.setdefault(key, node)
            if winner is node or winner == node:
                continue
            if key not in written:
                lines = f"lines {winner.line} and {node.line}"
                fault = f'"<<" brings in a duplicate of this key, from {lines}. Keep one.'
                self._report.add(merged.line, node.location, fault)
            elif node.value and not isinstance(node.value, str):
                # To override one word is what merges are for. To lose a list of negatives is not.
                fault = (
                    f'This key is a duplicate of one that "<<" brings in from line {node.line}. '
                    "YAML would drop all that is there, not add to it. Write it in one place."
                )
                self._report.add(winner.line, node.location, fault)
