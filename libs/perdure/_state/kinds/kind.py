"""How one built-in type is taken apart, and put together again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Any

from perdure._state.errors import Unreadable

_SCALARS = {type(None), bool, int, float, str, bytes, timedelta}


@dataclass(frozen=True, slots=True)
class Kind:
    """Its functions go through `base`, never a subclass, whose overrides are users' code."""

    name: str
    base: type
    parts: Callable[[Any], Iterable[Any]]
    make: Callable[[Any, list[Any]], Any] | None = None
    """Builds an immutable object from its class and its parts."""
    fill: Callable[[Any, list[Any]], object] | None = None
    """Puts the parts into a mutable object, which exists first so that cycles can lead to it."""
    keys: slice | None = None
    """The parts that it hashes."""
    literal: bool = False
    """Its parts are JSON as they stand."""
    final: bool = False
    """It is for `base` alone, and holds none of its attributes."""


def scalars(parts: list[Any]) -> list[Any]:
    """For a constructor that would call the methods of any other object that it was given."""
    if not all(type(part) in _SCALARS or issubclass(type(part), tzinfo) for part in parts):
        raise Unreadable("it is damaged: an object stands where a plain value belongs")
    return parts
