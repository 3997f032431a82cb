"""CEL's equality, arithmetic and conversions, where they are not Python's."""

import math
import re
from decimal import Decimal
from typing import Any

from perdure_gate.cel.scope import Scope, Unevaluable, mismatch, weight
from perdure_gate.cel.types import NAMES

INTEGERS = range(-(2**63), 2**63)
KEYS = (str, int, bool)

_NUMBERS = (int, float)
_INTEGER = re.compile(r"\s*([+-]?)0*([0-9]{1,19})\s*", re.ASCII)
_DOUBLE = re.compile(
    r"\s*+[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf(?:inity)?|nan)\s*", re.ASCII | re.I
)
_BOOLS = dict.fromkeys(("1", "t", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("0", "f", "false", "False", "FALSE"), False
)


def equal(left: Any, right: Any, scope: Scope) -> bool:
    """1 equals 1.0, and not true. It does not recurse, since the caller chooses the depth."""
    pairs = [(left, right)]
    while pairs:
        left, right = pairs.pop()
        kind = type(left)
        if kind not in NAMES or type(right) not in NAMES:
            raise mismatch("==", left, right)
        if kind is not type(right) and not (kind in _NUMBERS and type(right) in _NUMBERS):
            return False
        if kind is not list and kind is not dict:
            if left != right:
                return False
        elif len(left) != len(right):
            return False
        else:
            scope.spend(4 * len(left) + weight(*(left.values() if kind is dict else left)))
            if kind is dict and left.keys() != right.keys():
                return False
            theirs = map(right.get, left) if kind is dict else right
            pairs.extend(zip(left.values() if kind is dict else left, theirs, strict=True))
    return True


def is_in(value: Any, container: Any, scope: Scope) -> bool:
    if type(container) is list:
        if type(value) is str:
            return value in container
        scope.spend(4 * len(container))
        return any(equal(value, item, scope) for item in container)
    if type(container) is dict and type(value) in (*KEYS, float):
        return type(value) is not bool and value in container
    raise mismatch("in", value, container)


def item_of(items: list[Any], index: float) -> Any:
    if not 0 <= index < len(items) or index != int(index):
        raise Unevaluable("a list has no item at that index")
    return items[int(index)]


def value_of(entries: dict[Any, Any], key: Any) -> Any:
    if key not in entries:
        raise Unevaluable("a map has no such key")
    return entries[key]


def map_of(keys_and_values: list[Any]) -> dict[Any, Any]:
    """Its keys are strings and ints. Python would take the key true for 1."""
    keys = keys_and_values[::2]
    if any(type(key) not in (str, int) for key in keys):
        raise Unevaluable("a map's key is neither a string nor an int")
    entries = dict(zip(keys, keys_and_values[1::2], strict=True))
    if len(entries) < len(keys):
        raise Unevaluable("a map has the same key twice")
    return entries


def fitted(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise Unevaluable("an int does not fit in 64 bits")
    return number


def product(left: int, right: int) -> int:
    """The operands are checked too, since JSON's integers can be slow to multiply."""
    return fitted(fitted(left) * fitted(right))


def quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    if not fitted(right):
        raise Unevaluable("it divides by zero")
    return fitted(abs(fitted(left)) // abs(right) * (1 if (left < 0) == (right < 0) else -1))


def remainder(left: int, right: int) -> int:
    return left - right * quotient(left, right)


def ratio(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def truncated(number: float) -> int:
    if not INTEGERS.start < number < INTEGERS.stop:
        raise Unevaluable("a double does not fit in an int")
    return int(number)


def widened(number: int) -> float:
    """JSON's integers have no bound."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def read_int(text: str) -> int:
    if not (digits := _INTEGER.fullmatch(text)):
        raise Unevaluable("a string does not hold an int")
    return fitted(int(digits[1] + digits[2]))


def read_double(text: str) -> float:
    if not _DOUBLE.fullmatch(text):
        raise Unevaluable("a string does not hold a double")
    return float(text)


def read_bool(text: str) -> bool:
    if text not in _BOOLS:
        raise Unevaluable("a string does not hold a bool")
    return _BOOLS[text]


def spell_double(number: float) -> str:
    """The shortest digits that read back the same, laid out as by `%g`."""
    if not math.isfinite(number):
        return str(number)
    digits = len(Decimal(repr(number)).normalize().as_tuple().digits)
    if abs(number) >= 1e6:
        return f"{number:.{digits - 1}e}"
    return f"{number:.{max(digits, 6)}g}"
