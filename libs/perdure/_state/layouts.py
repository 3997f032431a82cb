"""Where the instances of a class keep their state, and whether all of it can be seen."""

import asyncio.mixins
import struct
from dataclasses import dataclass, field
from types import BuiltinFunctionType, MemberDescriptorType
from typing import Any

from perdure._state.errors import Unfit
from perdure._state.kinds import BY_BASE, Kind, code

_POINTER = struct.calcsize("P")
_HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8
_WAITERS = ("_waiters", "_getters", "_putters")


@dataclass(frozen=True, slots=True)
class Layout:
    cls: type
    kind: Kind
    is_bare: bool = False
    """The kind says all that there is to say: no class need be named, and no attributes held."""
    has_dict: bool = False
    slots: dict[str, MemberDescriptorType] = field(default_factory=dict)

    def new(self) -> Any:
        """An empty instance, made without running any code of its class."""
        native: Any = next(each for each in self.cls.__mro__ if _has_native_new(each))
        return native.__new__(self.cls)

    def dict_of(self, value: object) -> dict[str, Any] | None:
        if not self.has_dict:
            return None
        attributes: dict[str, Any] = object.__getattribute__(value, "__dict__")
        if issubclass(self.cls, asyncio.mixins._LoopBoundMixin):
            if any(attributes.get(name) for name in _WAITERS):
                raise Unfit(f"an asyncio.{self.cls.__name__} on which a task is waiting")
            # It binds itself to the running loop again when it next has to wait.
            return {name: each for name, each in attributes.items() if name != "_loop"}
        return attributes

    def slots_of(self, value: object) -> dict[str, Any]:
        found = {}
        for name, slot in self.slots.items():
            try:
                found[name] = slot.__get__(value)
            except AttributeError:
                continue
            # A built-in exception gives None for a field that is unset, but prints a real None.
            if found[name] is None and slot.__objclass__.__module__ == "builtins":
                del found[name]
        return found


def layout_of(cls: type) -> Layout:
    kinds = [BY_BASE[each] for each in cls.__mro__ if each in BY_BASE]
    for kind in kinds:
        if kind in code.KINDS or (kind.final and kind.base is cls):
            return Layout(cls, kind, is_bare=True)
    kind = kinds[0]
    added = [each for each in cls.__mro__ if each not in kind.base.__mro__]
    if cls is object:
        raise Unfit("a bare object(), which is only an identity. Make it a global of a module")
    if kind.final:
        raise Unfit(f"of the type {title(cls)}, and a subclass of {kind.name} cannot be held")
    if cls.__module__ == "typing" or not all(map(_is_transparent, added)):
        raise Unfit(f"of the type {title(cls)}, whose state is not in Python attributes")
    has_dict = cls.__dictoffset__ != 0
    slots = _slots([*added, BaseException] if kind.base is BaseException else added)
    return Layout(cls, kind, cls is kind.base and not has_dict, has_dict, slots)


def check_unowned(cls: type) -> None:
    """A copy would release the same resource a second time."""
    if any("__del__" in vars(each) for each in cls.__mro__):
        raise Unfit(f"of the type {title(cls)}, whose __del__ says that it owns a resource")


def title(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")


def _slots(classes: list[type]) -> dict[str, MemberDescriptorType]:
    return {
        name: member
        for cls in reversed(classes)
        for name, member in vars(cls).items()
        if type(member) is MemberDescriptorType and member.__objclass__ is cls
    }


def _has_native_new(cls: type) -> bool:
    return type(vars(cls).get("__new__")) is BuiltinFunctionType


def _is_transparent(cls: type) -> bool:
    """Whether all that the class adds to its base is a dictionary and slots."""
    if cls.__module__ == "builtins" and issubclass(cls, BaseException):
        return cls is not BaseExceptionGroup
    if not cls.__flags__ & _HEAP_TYPE or _has_native_new(cls) or cls.__base__ is None:
        return False
    growth = cls.__basicsize__ - cls.__base__.__basicsize__
    if cls.__flags__ & _IMMUTABLE_TYPE:
        return growth == 0
    pointers = len(_slots([cls])) + sum(name in vars(cls) for name in ("__dict__", "__weakref__"))
    # With several bases, a class may get these two from one that is not `__base__`.
    return growth <= _POINTER * (pointers + 2 * (len(cls.__bases__) > 1))
