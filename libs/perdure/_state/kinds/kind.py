"""How one built-in type is taken apart, and put together again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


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
