"""The macros. Each takes its items, the slot of its variable in the scope, and its bodies."""

from collections.abc import Callable
from functools import partial
from typing import Any

from perdure_gate.cel.calls import Closure
from perdure_gate.cel.scope import Scope, Unevaluable


def _until(settles: bool, items: Closure, slot: str, test: Closure) -> Closure:
    """As with `||` and `&&`, an item that settles the answer does so even if another one fails."""

    def search(scope: Scope) -> Any:
        failure = None
        for item in items(scope):
            scope[slot] = item
            try:
                if test(scope) is settles:
                    return settles
            except Unevaluable as error:
                failure = failure or error.args
        if failure:
            raise Unevaluable(*failure)
        return not settles

    return search


def _filter(items: Closure, slot: str, test: Closure) -> Closure:
    return _map(items, slot, test, lambda scope: scope[slot])


def _exists_one(items: Closure, slot: str, test: Closure) -> Closure:
    passing = _filter(items, slot, test)
    return lambda scope: len(passing(scope)) == 1


def _map(items: Closure, slot: str, *bodies: Closure) -> Closure:
    test, transform = bodies if len(bodies) == 2 else (None, *bodies)
    assert transform

    def collect(scope: Scope) -> list[Any]:
        results = []
        for item in items(scope):
            scope[slot] = item
            if test is None or test(scope):
                results.append(transform(scope))
        return results

    return collect


MACROS: dict[str, Callable[..., Closure]] = {
    "exists": partial(_until, True),
    "all": partial(_until, False),
    "exists_one": _exists_one,
    "filter": _filter,
    "map": _map,
}
