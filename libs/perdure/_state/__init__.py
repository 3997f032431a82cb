"""The default snapshot: an agent's attributes as JSON, with their types and their sharing.

A snapshot is a flat table with a node for each object (`graph`), so neither depth nor cycles
matter. A node names one of a closed list of kinds (`kinds`), and a kind is rebuilt by fixed code:
no constructor, validator, `__setstate__` or factory that a snapshot names is called. What restoring
does run is imports, the `__hash__` and `__eq__` of keys, and the defaults of fields that are new.

Two things are not kept: an exception's traceback, and the identity of numbers and short strings.
"""

from perdure._state.capturing import capture
from perdure._state.errors import CannotHold, Unreadable
from perdure._state.fingerprints import fingerprint
from perdure._state.restoring import restore

__all__ = ["CannotHold", "Unreadable", "capture", "fingerprint", "restore"]
