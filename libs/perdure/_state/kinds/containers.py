"""Objects that hold others."""

import _random
import functools
import gc
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain
from types import MappingProxyType, SimpleNamespace
from typing import Any

from perdure._state.kinds.kind import Kind

_EVERY = slice(None)
_EVERY_OTHER = slice(0, None, 2)
_FACTORY = vars(defaultdict)["default_factory"]
_MAXLEN = vars(deque)["maxlen"]
_CHAINING = [vars(BaseException)[n] for n in ("args", "__cause__", "__context__")]


def _flat(items: Iterable[tuple[Any, Any]]) -> Iterator[Any]:
    return chain.from_iterable(items)


def pairs(parts: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(parts[::2], parts[1::2], strict=True)


def _make_tuple(cls: Any, parts: list[Any]) -> Any:
    # A named tuple may have gained fields. `upgrades` refuses it if they have no defaults.
    if defaults := getattr(cls, "_field_defaults", None):
        parts = parts + [defaults[name] for name in cls._fields[len(parts) :] if name in defaults]
    return tuple.__new__(cls, parts)


def _fill_ordered(value: OrderedDict[Any, Any], parts: list[Any]) -> None:
    for key, item in pairs(parts):
        OrderedDict.__setitem__(value, key, item)


def _fill_defaultdict(value: defaultdict[Any, Any], parts: list[Any]) -> None:
    dict.update(value, pairs(parts[1:]))
    _FACTORY.__set__(value, parts[0])


def _fill_exception(error: BaseException, parts: list[Any]) -> None:
    if type(parts[0]) is not tuple:  # Its `args` are not built yet, and it will be filled again.
        return
    for descriptor, part in zip(_CHAINING, parts, strict=True):
        descriptor.__set__(error, part)


def _make_random(cls: Any, parts: list[Any]) -> Any:
    generator = _random.Random.__new__(cls)
    _random.Random.setstate(generator, tuple(parts))
    return generator


KINDS = (
    Kind("object", object, lambda _: (), fill=lambda *_: None),
    Kind("namespace", SimpleNamespace, lambda _: (), fill=lambda *_: None),
    Kind("list", list, list.__iter__, fill=lambda v, parts: list.__setitem__(v, _EVERY, parts)),
    Kind("tuple", tuple, tuple.__iter__, make=_make_tuple),
    Kind("set", set, set.__iter__, fill=set.update, keys=_EVERY),
    Kind("frozenset", frozenset, frozenset.__iter__, make=frozenset.__new__, keys=_EVERY),
    Kind(
        "dict",
        dict,
        lambda value: _flat(dict.items(value)),
        fill=lambda value, parts: dict.update(value, pairs(parts)),
        keys=_EVERY_OTHER,
    ),
    Kind(
        "OrderedDict",
        OrderedDict,
        lambda value: _flat(OrderedDict.items(value)),
        fill=_fill_ordered,
        keys=_EVERY_OTHER,
    ),
    Kind(
        "defaultdict",
        defaultdict,
        lambda value: (_FACTORY.__get__(value), *_flat(dict.items(value))),
        fill=_fill_defaultdict,
        keys=slice(1, None, 2),
    ),
    Kind(
        "deque",
        deque,
        lambda value: (_MAXLEN.__get__(value), *deque.__iter__(value)),
        fill=lambda value, parts: deque.__init__(value, parts[1:], parts[0]),
    ),
    # Nothing else gives the mapping behind a proxy, which may be shared.
    Kind("mappingproxy", MappingProxyType, gc.get_referents, make=lambda cls, parts: cls(*parts)),
    Kind(
        "partial",
        functools.partial,
        lambda value: (value.func, value.args, *_flat(value.keywords.items())),
        make=lambda cls, parts: functools.partial.__new__(
            cls, parts[0], *tuple.__iter__(parts[1]), **dict(pairs(parts[2:]))
        ),
    ),
    Kind("slice", slice, lambda s: (s.start, s.stop, s.step), make=lambda cls, parts: cls(*parts)),
    Kind(
        "exception",
        BaseException,
        lambda error: [descriptor.__get__(error) for descriptor in _CHAINING],
        fill=_fill_exception,
    ),
    Kind("Random", _random.Random, _random.Random.getstate, make=_make_random, literal=True),
)
