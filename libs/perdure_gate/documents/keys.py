"""The keys that a model has, and what was meant by one that it does not have."""

import re
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from perdure_contracts.names import suggest
from perdure_gate.documents.report import Location, spell

_ANY_NAME = "<name>"

Route = tuple[str, ...]


def fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def without_none(annotation: Any) -> Any:
    """`X` for `X | None`. Any other annotation is returned as it is."""
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    others = [each for each in get_args(annotation) if each is not NoneType]
    return others[0] if len(others) == 1 else annotation


def meant(location: Location, section: type[BaseModel], root: type[BaseModel]) -> str:
    """A sentence on the unknown key at `location`, which is in a `section`."""
    key = str(location[-1])
    if respelt := [known for known in fields_of(section) if _folded(known) == _folded(key)]:
        return suggest(respelt[0], respelt)
    return misplaced(location, root) or suggest(key, fields_of(section))


def misplaced(location: Location, root: type[BaseModel]) -> str | None:
    """Where the key at `location` belongs, if the model has it elsewhere."""
    *above, key = [step for step in location if isinstance(step, str)] or [""]
    homes = [route[:-1] for route in _routes(root, ()) if _folded(route[-1]) == _folded(key)]
    filled = [_fill(home, above) for home in homes]
    if not filled or (len(above), tuple(above)) in filled:
        return None
    nearest = max(shared for shared, _ in filled)
    places = [
        f"under {spell(home)}" if home else "at the top level"
        for shared, home in filled
        if shared == nearest
    ]
    return f"Check its indentation: it belongs {' or '.join(places)}."


def _routes(annotation: Any, route: Route, inside: tuple[Any, ...] = ()) -> Iterator[Route]:
    annotation = without_none(annotation)
    if get_origin(annotation) is dict:
        yield from _routes(get_args(annotation)[1], (*route, _ANY_NAME), inside)
    elif get_origin(annotation) in (list, tuple):
        yield from _routes(get_args(annotation)[0], route, inside)
    elif is_model(annotation) and annotation not in inside:
        for key, field in fields_of(annotation).items():
            yield (*route, key)
            yield from _routes(field.annotation, (*route, key), (*inside, annotation))


def _fill(home: Route, above: list[str]) -> tuple[int, Route]:
    """How far `home` runs with the keys above the stray one, and `home` in their names."""
    shared = 0
    for expected, key in zip(home, above, strict=False):
        if expected not in (key, _ANY_NAME):
            break
        shared += 1
    return shared, (*above[:shared], *home[shared:])


def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()
