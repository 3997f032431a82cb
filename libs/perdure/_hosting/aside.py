"""Running code beside an agent's history, in a way that its replay can never feel."""

import contextlib
from collections.abc import Coroutine, Iterator
from typing import Any, NoReturn, TypeVar

from perdure import _state
from perdure.errors import ReadOnlyViolation
from perdure_contracts.base import Instant
from perdure_replay.entropy import Entropy
from perdure_replay.loop import DeterministicLoop

T = TypeVar("T")


def run_aside(work: Coroutine[Any, Any, T], born: Instant, now: Instant, what: str, seed: str) -> T:
    """On a loop with its own clock, randomness and task numbers, where nothing can be awaited."""
    loop = DeterministicLoop(Entropy(seed), born, lambda _: None)  # type: ignore[abstract]
    loop.clock = now
    try:
        with loop.current():
            task = loop.create_task(work)
            loop.run_until_idle()
        if not task.done() or task.cancelled():
            raise ReadOnlyViolation(f"{what} may not wait. Do that in an ordinary method.")
        return task.result()
    finally:
        loop.close()


@contextlib.contextmanager
def unchangeable(instance: object, what: str, *, deeply: bool) -> Iterator[None]:
    """Setting an attribute raises at once. With `deeply`, any other change raises at the end."""
    cls = type(instance)
    own = {name: vars(cls).get(name) for name in ("__setattr__", "__delattr__")}

    def guarded(real: Any) -> Any:
        def guard(self: object, name: str, *value: object) -> None:
            _refuse(what, name) if self is instance else real(self, name, *value)

        return guard

    before = _state.fingerprint(instance) if deeply else {}
    for name in own:
        setattr(cls, name, guarded(getattr(cls, name)))
    try:
        yield
    finally:
        for name, function in own.items():
            setattr(cls, name, function) if function else delattr(cls, name)
        after = _state.fingerprint(instance) if deeply else {}
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name):
                _refuse(what, name)


def _refuse(what: str, attribute: str) -> NoReturn:
    raise ReadOnlyViolation(
        f"{what} is read-only, and may not change self.{attribute}. Work on a copy, or drop "
        "@perdure.read_only."
    )
