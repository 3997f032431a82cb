"""The table of functions and operators. `==`, `in`, `&&`, `||`, `?:` and macros are not in it."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from perdure_gate.cel import patterns, strings, values
from perdure_gate.cel.types import BOOL, DOUBLE, DYN, INT, NAMES, STRING, Type


class Overload(NamedTuple):
    takes: tuple[type, ...]
    gives: Type
    run: Callable[..., Any]


def _same(value: Any) -> Any:
    return value


def _ordering(compare: Callable[[Any, Any], Any]) -> list[Overload]:
    numbers = [(left, right) for left in (int, float) for right in (int, float)]
    return [Overload(pair, BOOL, compare) for pair in (*numbers, (str, str), (bool, bool))]


def _arithmetic(compute: Callable[[Any, Any], Any]) -> list[Overload]:
    fit = values.fitted
    return [
        Overload((int, int), INT, lambda left, right: fit(compute(left, right))),
        Overload((float, float), DOUBLE, compute),
    ]


def _optional(takes: tuple[type, ...], last: type, gives: Type, run: Any) -> list[Overload]:
    return [Overload(takes, gives, run), Overload((*takes, last), gives, run)]


OPERATORS: dict[str, list[Overload]] = {
    "!": [Overload((bool,), BOOL, operator.not_)],
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "+": [
        *_arithmetic(operator.add),
        Overload((str, str), STRING, operator.add),
        Overload((list, list), Type(list, DYN), operator.add),
    ],
    "-": [
        *_arithmetic(operator.sub),
        Overload((int,), INT, lambda number: values.fitted(-number)),
        Overload((float,), DOUBLE, operator.neg),
    ],
    "*": [
        Overload((int, int), INT, values.product),
        Overload((float, float), DOUBLE, operator.mul),
    ],
    "/": [
        Overload((int, int), INT, values.quotient),
        Overload((float, float), DOUBLE, values.ratio),
    ],
    "%": [Overload((int, int), INT, values.remainder)],
    "[]": [
        *(Overload((list, index), DYN, values.item_of) for index in (int, float)),
        *(Overload((dict, key), DYN, values.value_of) for key in (str, int, float)),
    ],
}

_SIZE = [Overload((sized,), INT, len) for sized in (str, list, dict)]
_MATCHES = [Overload((str, str), BOOL, patterns.matches)]

FUNCTIONS: dict[str, list[Overload]] = {
    "size": _SIZE,
    "matches": _MATCHES,
    "int": [
        Overload((int,), INT, _same),
        Overload((float,), INT, values.truncated),
        Overload((str,), INT, values.read_int),
    ],
    "double": [
        Overload((int,), DOUBLE, values.widened),
        Overload((float,), DOUBLE, _same),
        Overload((str,), DOUBLE, values.read_double),
    ],
    "string": [
        Overload((int,), STRING, lambda number: str(values.fitted(number))),
        Overload((float,), STRING, values.spell_double),
        Overload((bool,), STRING, lambda truth: "true" if truth else "false"),
        Overload((str,), STRING, _same),
    ],
    "bool": [Overload((bool,), BOOL, _same), Overload((str,), BOOL, values.read_bool)],
    "type": [Overload((kind,), Type(type), type) for kind in NAMES],
    "dyn": [Overload((kind,), DYN, _same) for kind in NAMES],
}

METHODS: dict[str, list[Overload]] = {
    "size": _SIZE,
    "matches": _MATCHES,
    "contains": [Overload((str, str), BOOL, operator.contains)],
    "startsWith": [Overload((str, str), BOOL, str.startswith)],
    "endsWith": [Overload((str, str), BOOL, str.endswith)],
    "lowerAscii": [Overload((str,), STRING, strings.lower_ascii)],
    "upperAscii": [Overload((str,), STRING, strings.upper_ascii)],
    "trim": [Overload((str,), STRING, strings.trim)],
    "reverse": [Overload((str,), STRING, lambda text: text[::-1])],
    "charAt": [Overload((str, int), STRING, strings.char_at)],
    "indexOf": _optional((str, str), int, INT, strings.index_of),
    "lastIndexOf": _optional((str, str), int, INT, strings.last_index_of),
    "substring": _optional((str, int), int, STRING, strings.substring),
    "replace": _optional((str, str, str), int, STRING, strings.replace),
    "split": _optional((str, str), int, Type(list, STRING), strings.split),
    "join": _optional((list,), str, STRING, strings.join),
}

_ALL = OPERATORS | FUNCTIONS | METHODS


def overloads(name: str, types: Sequence[Type]) -> list[Overload]:
    """Those that could apply to operands of these types."""
    return [
        each
        for each in _ALL[name]
        if len(each.takes) == len(types) and all(map(Type.may_be, types, each.takes))
    ]
