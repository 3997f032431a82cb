"""References to code: classes, functions, modules, enums' members, methods and types."""

import functools
import inspect
import logging
import operator
import sys
import typing
from enum import Enum, EnumType, Flag
from types import (
    BuiltinMethodType,
    ClassMethodDescriptorType,
    FunctionType,
    GenericAlias,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    UnionType,
)
from typing import Any

from pydantic import BaseModel

from perdure._state.errors import Unfit, Unreadable
from perdure._state.kinds.kind import Kind, scalars
from perdure._state.names import Name, find, find_module, name_of, sort_of

_Alias: type = typing._GenericAlias  # type: ignore[attr-defined]


def _named(value: Any) -> list[Any]:
    return [*name_of(value), sort_of(value)]


def _find(_: type, parts: list[Any]) -> Any:
    module, path, sort = scalars(parts)
    return find(Name(module, path), sort)


def _class_parts(cls: type) -> list[Any]:
    generic = vars(cls).get("__pydantic_generic_metadata__")
    if generic and generic["origin"]:
        return _subscripted(cls, generic["origin"], generic["args"])
    return _named(cls)


def _make_class(_: type, parts: list[Any]) -> Any:
    return _find(type, parts) if type(parts[0]) is str else _subscript(type, parts)


def _alias_parts(alias: Any) -> list[Any]:
    origin = alias.__origin__
    if origin is not typing.Union:
        origin = vars(typing).get(alias._name, origin)  # `List[int]` is not `list[int]`.
    return _subscripted(alias, origin, alias.__args__)


def _subscripted(value: object, origin: object, args: tuple[object, ...]) -> list[Any]:
    try:
        if _subscript(type, [origin, *args]) == value:
            return [origin, *args]
    except (Unreadable, TypeError):
        pass
    raise Unfit(f"the type {value!r}, which cannot be rebuilt. Give it a name in a module")


def _subscript(_: type, parts: list[Any]) -> Any:
    origin, *args = parts
    is_generic = issubclass(type(origin), type) and {BaseModel, typing.Generic} & {*origin.__mro__}
    if not is_generic and not _is_typing(origin):
        raise Unreadable("it gives parameters to something that is not a generic type")
    if origin is not typing.Literal:
        _check_types(args)
    return origin[tuple(args)]


def _check_types(args: list[Any]) -> list[Any]:
    """Text among a type's parameters is a forward reference, which pydantic would evaluate."""
    for arg in args:
        is_type = issubclass(type(arg), type | GenericAlias | UnionType) or _is_typing(arg)
        if not is_type and arg is not None and arg is not ...:
            raise Unreadable("it has a type with a parameter that is not a type")
    return args


def _is_typing(value: object) -> bool:
    return type(value).__module__ == "typing"


def _builtin_alias_parts(alias: GenericAlias) -> list[Any]:
    try:
        return _check_types([alias.__origin__, *alias.__args__])
    except Unreadable:
        raise Unfit(f"the type {alias!r}, which has a parameter that is not a type") from None


def _member_parts(member: Enum) -> list[Any]:
    cls = type(member)
    is_named = cls.__members__.get(member._name_) is member
    if not is_named and not isinstance(member, Flag):
        raise Unfit(f"a value of {cls.__name__} that is not one of its members")
    return [cls, member._name_ if is_named else member._value_]


def _find_member(_: type, parts: list[Any]) -> Any:
    cls, key = parts
    if not issubclass(type(cls), EnumType):
        raise Unreadable("it holds a member of a class that is no longer an enum")
    if issubclass(cls, Flag) and type(key) is int:
        return cls(key)
    if key not in cls.__members__:
        raise Unreadable(f"it holds the enum member {cls.__name__}.{key}, which no longer exists")
    return cls.__members__[key]


def _method_parts(method: MethodType) -> list[Any]:
    """By name if it can be, since a class may have been given a function that has none."""
    name = getattr(method.__func__, "__name__", "")
    is_named = _function_of(method.__self__, name) is method.__func__
    return [method.__self__, name if is_named else method.__func__]


def _bind(_: type, parts: list[Any]) -> MethodType:
    owner, key = parts
    function = _function_of(owner, key) if type(key) is str else key
    if function is None:
        raise Unreadable(f"it holds the method {key}, which no longer exists")
    return MethodType(function, owner)


def _function_of(owner: object, name: str) -> Any:
    cls = owner if issubclass(type(owner), type) else type(owner)
    found = inspect.getattr_static(cls, name, None)
    return found.__func__ if type(found) is classmethod else found


def _builtin_parts(function: BuiltinMethodType) -> list[Any]:
    owner = function.__self__
    if owner is None or type(owner) is ModuleType:
        return _named(function)
    return [owner, function.__name__]


def _find_builtin(_: type, parts: list[Any]) -> Any:
    if len(parts) == 3:
        return _find(type, parts)
    owner, name = parts
    method = inspect.getattr_static(owner, name)
    if type(method) is MethodDescriptorType:
        return method.__get__(owner)
    if type(method) is ClassMethodDescriptorType:
        return method.__get__(None, owner)
    raise Unreadable(f"it holds the built-in method {name}, which no longer exists")


def _module_name(module: ModuleType) -> list[str]:
    if sys.modules.get(module.__name__) is not module:
        raise Unfit(f"the module {module.__name__}, which cannot be imported by that name")
    return [module.__name__]


def _logger_name(logger: logging.Logger) -> list[str]:
    if logger is not logging.root and logger.manager.loggerDict.get(logger.name) is not logger:
        raise Unfit("a logger that did not come from logging.getLogger")
    return [logger.name]


GLOBAL = Kind("global", FunctionType, _named, _find)

KINDS = (
    GLOBAL,
    Kind("class", type, _class_parts, _make_class),
    Kind("member", Enum, _member_parts, _find_member),
    Kind("module", ModuleType, _module_name, lambda _, parts: find_module(*scalars(parts))),
    Kind(
        "logger", logging.Logger, _logger_name, lambda _, parts: logging.getLogger(*scalars(parts))
    ),
    Kind("method", MethodType, _method_parts, _bind),
    Kind("builtin", BuiltinMethodType, _builtin_parts, _find_builtin),
    Kind("descriptor", MethodDescriptorType, _named, _find),
    Kind("typing", _Alias, _alias_parts, _subscript),
    Kind(
        "alias",
        GenericAlias,
        _builtin_alias_parts,
        lambda _, parts: GenericAlias(_check_types(parts)[0], tuple(parts[1:])),
    ),
    Kind(
        "union",
        UnionType,
        lambda union: union.__args__,
        lambda _, parts: functools.reduce(operator.or_, _check_types(parts)),
    ),
)
