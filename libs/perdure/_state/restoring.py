"""Reading a snapshot."""

import json
from typing import Any, TypeVar

from perdure._state.anchors import Anchor, anchored
from perdure._state.building import Builder
from perdure._state.errors import Unfit, Unreadable
from perdure._state.graph import VERSION

T = TypeVar("T")


def restore(cls: type[T], text: str) -> T:
    """A new instance of `cls` with the state that `capture` wrote. `__init__` is not run."""
    try:
        instance = _read(cls, json.loads(text))
    except MemoryError:
        raise
    except Unreadable as error:
        fault = str(error)
    except Unfit as error:
        fault = f"one of its objects is now {error}"
    except Exception as error:
        # Damage can show as any error, and so can a key's `__hash__` or a module's import.
        raise Unreadable(
            f"The snapshot of {cls.__name__} cannot be read: it is damaged, or does not fit the "
            f"code ({type(error).__name__}: {error})."
        ) from error
    else:
        return instance
    raise Unreadable(f"The snapshot of {cls.__name__} cannot be read: {fault}.")


def _read(cls: type[T], document: Any) -> T:
    if document["version"] != VERSION:
        raise Unreadable(f"its format is {document['version']!r}, and this perdure reads {VERSION}")
    given = anchored([Anchor(*each) for each in document["anchors"]]) | {1: cls}
    instance = Builder(document["nodes"], given).build(dict(document["outlines"]))
    if type(instance) is not cls:
        raise Unreadable("it does not hold an agent")
    return instance
