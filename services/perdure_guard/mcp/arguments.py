"""Whether a server will find, in a call, the arguments that the rules were shown."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, Self

from perdure_contracts import mcp
from perdure_contracts.mcp import ErrorCode, Fault, Json
from perdure_guard.mcp.messages import fold


@dataclass(frozen=True)
class Parameters:
    """What a tool's schema says, if the client has listed it."""

    names: frozenset[str] = frozenset()
    """Of its properties, at any depth."""
    mirrored: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each `Mcp-Param-` header, the path to the argument that it repeats."""

    @classmethod
    def of(cls, schema: Json) -> Self:
        names = (name for node in _objects(schema) for name in mcp.part(node, "properties"))
        return cls(frozenset(names), dict(_mirrored(schema)))

    @cached_property
    def _declared(self) -> dict[str, str]:
        return {fold(name): name for name in self.names}

    def ambiguity(self, args: Json) -> str | None:
        """Why a server that ignores the case of keys might read other arguments than we do."""
        for node in _objects(args):
            seen: dict[str, str] = {}
            for name in node:
                folded = fold(name)
                other = seen.setdefault(folded, name)
                if other == name and name not in self.names:
                    other = self._declared.get(folded, name)
                if other != name:
                    return (
                        f"The call was not made: a server may take the key {name[:100]!r} for "
                        f"{other[:100]!r}. Use one spelling, as the tool's schema has it."
                    )
        return None

    def check_headers(self, args: Json, headers: Mapping[str, str]) -> None:
        for header, (*path, name) in self.mirrored.items():
            if header in headers and not _says(headers[header], mcp.part(args, *path).get(name)):
                text = f"The header {header} does not match its argument. Send the same in both."
                raise Fault(ErrorCode.HEADER_MISMATCH, text)


def _objects(value: Any) -> Iterator[Json]:
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _mirrored(schema: Json) -> Iterator[tuple[str, tuple[str, ...]]]:
    waiting: list[tuple[tuple[str, ...], Any]] = [((), schema)]
    while waiting:
        path, node = waiting.pop()
        if path and isinstance(token := mcp.part(node).get("x-mcp-header"), str):
            yield f"mcp-param-{token.lower()}", path
        waiting += (((*path, name), inner) for name, inner in mcp.part(node, "properties").items())


def _says(header: str, value: object) -> bool:
    text = mcp.header_text(header)
    if isinstance(value, bool):
        return text == str(value).lower()
    if isinstance(value, int | float):
        with contextlib.suppress(InvalidOperation):
            return Decimal(text or "") == Decimal(str(value))
    return text is not None and text == value
