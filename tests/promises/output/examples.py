"""Values in which every field is filled and no list is empty, made from a schema or a type."""

import enum
import inspect
import types
import typing
from unittest import mock

import pydantic

TEXT = "app/Type/name"
"""It passes for an agent's id too."""
_SCALARS = {"string": TEXT, "integer": 1, "number": 1.5, "boolean": True}
_OF_CLASS = {str: TEXT, int: 1, float: 1.5, bool: True}


def of_schema(schema, named, fixed, within=()):
    """A field whose name is in `fixed` gets the value that it has there."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return None if name in within else of_schema(named[name], named, fixed, (*within, name))

    def of(part):
        return of_schema(part, named, fixed, within)

    if choices := schema.get("anyOf") or schema.get("oneOf"):
        values = [value for value in map(of, choices) if value is not None]
        if values and all(isinstance(value, dict) for value in values):
            return {field: part for value in values for field, part in value.items()}
        return next(iter(values), None)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "array":
        return [of(item) for item in schema.get("prefixItems") or [schema.get("items", {})]]
    if schema.get("type") == "object":
        parts = dict(schema.get("properties", {}))
        if isinstance(any_other := schema.get("additionalProperties"), dict):
            parts["*"] = any_other
        return {field: fixed.get(field, of(part)) for field, part in parts.items()}
    return _SCALARS.get(schema.get("type"))


def of_type(kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return of_type(parts[0])
    if origin is typing.Literal:
        return parts[0]
    if origin is dict:
        return {"*": of_type(parts[1])}
    if origin in (list, tuple):
        return origin(of_type(part) for part in parts if part is not ...)
    if kind in _OF_CLASS:
        return _OF_CLASS[kind]
    if issubclass(kind, enum.Enum):
        return next(iter(kind))
    if issubclass(kind, pydantic.BaseModel):
        fields = kind.model_fields.items()
        return kind.model_construct(**{name: of_type(each.annotation) for name, each in fields})
    if not (hints := typing.get_type_hints(kind)):
        raise TypeError(f"{kind} does not say what is in it. Use a type with named fields.")
    return kind(**{name: of_type(part) for name, part in hints.items()})


def in_place_of(owner, name):
    """Has a function return an example of its return type, to which mypy holds the real one."""
    returns = inspect.get_annotations(getattr(owner, name))["return"]
    return mock.patch.object(owner, name, return_value=of_type(returns))
