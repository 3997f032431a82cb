"""Fitting stored objects to classes that have changed since the snapshot was taken."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from perdure._state.errors import Unreadable
from perdure._state.layouts import Layout, title

Outline = dict[str, list[str]]


def outline(layout: Layout) -> Outline:
    """What a class declares. It tells a field that is new from one that an object has deleted."""
    return {"fields": list(_fields(layout.cls)), "slots": list(layout.slots)}


def upgrade(value: Any, layout: Layout, then: Outline) -> None:
    """Give new fields their defaults. A field that is gone stays, as a plain attribute."""
    fields = _fields(layout.cls)
    if issubclass(layout.cls, tuple):
        if list(fields)[: len(then["fields"])] != then["fields"] or len(value) < len(fields):
            raise Unreadable(f"the fields of the named tuple {title(layout.cls)} have changed")
        return
    attributes = layout.dict_of(value) or {}
    for name, slot in layout.slots.items():
        if name not in then["slots"] and name in attributes:
            slot.__set__(value, attributes.pop(name))
    present = {*then["fields"], *attributes, *layout.slots_of(value)}
    for name, field in fields.items():
        if name not in present:
            add = _add_to_model if issubclass(layout.cls, BaseModel) else _add_to_dataclass
            add(value, name, field)


def _fields(cls: Any) -> dict[str, Any]:
    if issubclass(cls, BaseModel):
        return {**cls.__pydantic_fields__, **cls.__private_attributes__}
    if issubclass(cls, tuple):
        return dict.fromkeys(getattr(cls, "_fields", ()))
    if dataclasses.is_dataclass(cls):
        return {field.name: field for field in dataclasses.fields(cls)}
    return {}


def _add_to_dataclass(value: object, name: str, field: dataclasses.Field[Any]) -> None:
    default: Any = field.default
    if field.default_factory is not dataclasses.MISSING:
        default = field.default_factory()
    elif hasattr(default, "default_factory"):  # pydantic's `Field`, in one of its dataclasses.
        default = _model_default(value, default)
    if default is dataclasses.MISSING or default is PydanticUndefined:
        raise _no_default(value, name)
    object.__setattr__(value, name, default)


def _add_to_model(model: BaseModel, name: str, field: Any) -> None:
    extra = model.__pydantic_extra__ or {}
    default = extra.pop(name) if name in extra else _model_default(model, field)
    if name in model.__private_attributes__:
        private = model.__pydantic_private__ or {}
        private.update({} if default is PydanticUndefined else {name: default})
        object.__setattr__(model, "__pydantic_private__", private)
    elif default is PydanticUndefined:
        raise _no_default(model, name)
    else:
        vars(model)[name] = default


def _model_default(value: object, field: Any) -> Any:
    factory: Callable[..., Any] | None = field.default_factory
    if factory is None:
        return copy.deepcopy(field.default)
    takes_data = getattr(field, "default_factory_takes_validated_data", False)
    return factory(dict(vars(value))) if takes_data else factory()


def _no_default(value: object, name: str) -> Unreadable:
    return Unreadable(f"{title(type(value))} has a new field, {name}, that has no default")
