"""Every kind of object that a snapshot can hold. A new one is one more row in a table."""

from perdure._state.kinds import code, containers, values
from perdure._state.kinds.kind import Kind

_ALL = (*containers.KINDS, *values.KINDS, *code.KINDS)

BY_NAME = {kind.name: kind for kind in _ALL}
BY_BASE = {kind.base: kind for kind in _ALL}

__all__ = ["BY_BASE", "BY_NAME", "Kind"]
