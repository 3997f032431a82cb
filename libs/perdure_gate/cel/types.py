"""What is known of a value before there is a call."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

NAMES: dict[type, str] = {
    bool: "bool",
    int: "int",
    float: "double",
    str: "string",
    list: "list",
    dict: "map",
    NoneType: "null_type",
    type: "type",
}
"""The classes that hold CEL's values, and CEL's names for them."""


@dataclass(frozen=True)
class Type:
    held_in: type | None
    """The exact class of every such value. None if only the call will tell."""
    item: "Type | None" = None
    """Of a list's items or a map's values."""
    fields: Mapping[str, "Type"] = field(default_factory=dict)
    """A record is a map that has these keys, always."""
    choices: tuple[str, ...] = ()
    """A string that has these is always one of them."""

    def __str__(self) -> str:
        if self.fields:
            return f"a record of {', '.join(self.fields)}"
        if self.held_in is list and self.item and self.item.held_in and not self.item.fields:
            return f"list({self.item})"
        return NAMES[self.held_in] if self.held_in else "dyn"

    def may_be(self, *classes: type) -> bool:
        return self.held_in is None or (self.held_in in classes and not self.fields)


DYN = Type(None)
BOOL = Type(bool)
INT = Type(int)
DOUBLE = Type(float)
STRING = Type(str)


def common(types: Iterable[Type]) -> Type:
    """The narrowest type that covers them all."""
    first, *others = list(types) or [DYN]
    if all(other == first for other in others):
        return first
    if any(other.held_in is not first.held_in for other in others):
        return DYN
    return Type(
        first.held_in, common(each.item or DYN for each in (first, *others)) if first.item else None
    )


def comparable(left: Type, right: Type) -> bool:
    """Whether two such values could ever be equal."""
    classes = {left.held_in, right.held_in}
    return len(classes) == 1 or None in classes or classes == {int, float}


def type_of(annotation: Any) -> Type:
    """The type of a Python annotation. A class with annotations of its own is a record."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return DYN
    if origin is Literal:
        return Type(str, choices=arguments)
    if origin in (list, tuple):
        return Type(list, type_of(arguments[0]))
    if origin is dict:
        return Type(dict, type_of(arguments[1]))
    if annotation in NAMES:
        return Type(annotation)
    if fields := getattr(annotation, "model_fields", None):
        return Type(dict, fields={name: type_of(each.annotation) for name, each in fields.items()})
    hints = get_type_hints(annotation)
    return Type(dict, fields={name: type_of(hint) for name, hint in hints.items()})
