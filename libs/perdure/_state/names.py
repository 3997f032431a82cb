"""Objects that belong to the code, not to an agent, and the names by which they are found again."""

import functools
import importlib
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from perdure._state.errors import Unfit, Unreadable

_ABSENT = object()
_WITHOUT_IDENTITY = (type(None), bool, int, str, bytes)


class Name(NamedTuple):
    module: str
    path: str

    def __str__(self) -> str:
        return f"{self.module}.{self.path}"


def name_of(value: Any) -> Name:
    """The name of a class or a function: its own, or else that of a global which holds it."""
    owner = getattr(value, "__objclass__", value)
    name = Name(str(getattr(owner, "__module__", "")), value.__qualname__)
    if _loaded(name) is value:
        return name
    if alias := module_globals().name_of(value):
        return alias
    if name.path.endswith("<lambda>"):
        raise Unfit("a lambda, which has no name to be found by. Use a module's `def` instead")
    raise Unfit(f"{name}, which cannot be imported by that name. Define it at the top of a module")


def sort_of(value: object) -> str:
    """What a name must still stand for when a snapshot is read."""
    if issubclass(type(value), type):
        return "class"
    return "function" if callable(value) else type(value).__name__


def find(name: Name, sort: str) -> Any:
    find_module(name.module)
    value = _loaded(name)
    if value is _ABSENT:
        raise Unreadable(f"it holds the {sort} {name}, which no longer exists")
    if sort_of(value) != sort:
        raise Unreadable(f"it holds the {sort} {name}, which is now a {sort_of(value)}")
    return value


def find_module(name: str) -> ModuleType:
    if name in sys.modules:
        return sys.modules[name]
    if "__main__" in name.split("."):
        raise Unreadable(f"it names {name}, which is a program and not a module to import")
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Unreadable(f"it needs the module {name}, which is missing ({error})") from None


class Globals:
    """Which objects are globals of a module, or attributes of one of its classes."""

    def __init__(self) -> None:
        self.names: dict[int, Name] = {}
        # A module takes its place in the list when its import ends, so the first has defined it.
        for module, namespace in _namespaces():
            for path, value in _members(module, namespace):
                if id(value) not in self.names and _has_identity(value):
                    self.names[id(value)] = Name(module, path)

    def name_of(self, value: object) -> Name | None:
        name = self.names.get(id(value))
        return name if name and _loaded(name) is value else None


def module_globals() -> Globals:
    return _globals_while(tuple((id(space), len(space)) for _, space in _namespaces()))


@functools.lru_cache(maxsize=1)
def _globals_while(unchanged: object) -> Globals:
    return Globals()


def _namespaces() -> list[tuple[str, Mapping[str, object]]]:
    # Not `getattr` or `vars`, which would set off the modules that import lazily.
    return [
        (name, object.__getattribute__(module, "__dict__"))
        for name, module in list(sys.modules.items())
        if issubclass(type(module), ModuleType)
    ]


def _members(module: str, namespace: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in _public(namespace):
        yield name, value
        if issubclass(type(value), type) and vars(value).get("__module__") == module:
            yield from ((f"{name}.{inner}", member) for inner, member in _public(vars(value)))


def _public(namespace: Mapping[str, object]) -> list[tuple[str, object]]:
    members = list(namespace.items())
    return [each for each in members if type(each[0]) is str and not each[0].startswith("__")]


def _has_identity(value: object) -> bool:
    """Python shares these among modules that have nothing to do with each other."""
    cls = type(value)
    return cls not in _WITHOUT_IDENTITY and (cls not in (tuple, frozenset) or bool(value))


def _loaded(name: Name) -> object:
    """Looks only in the namespaces of a module and its classes, so it runs no code."""
    first, *rest = name.path.split(".")
    value = getattr(sys.modules.get(name.module), "__dict__", {}).get(first, _ABSENT)
    for step in rest:
        owners = value.__mro__ if issubclass(type(value), type) else ()
        value = next((vars(owner)[step] for owner in owners if step in vars(owner)), _ABSENT)
        if type(value) is staticmethod or type(value) is classmethod:
            value = value.__func__
    return value
