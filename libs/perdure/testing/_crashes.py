"""Running a scenario once for each step at which an agent could be killed."""

import difflib
import itertools
import pprint
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

from perdure.testing._errors import NotCrashProof
from perdure.testing._views import calls_of, error_of, files_of, name_of
from perdure.testing._world import World
from perdure_contracts.entries import Finish, Invoke
from perdure_contracts.payloads import storable

_SHOWN_LINES, _SHOWN_CHARS = 30, 300


class Outcome(NamedTuple):
    value: Any
    facts: list[str]
    steps: list[str]

    @classmethod
    def of(cls, value: Any, world: World) -> "Outcome":
        with world.acting():
            return cls(value, sorted(_facts(world)), world.steps)

    def differences(self, other: "Outcome") -> str:
        before, after = self.facts, other.facts
        if self.value != other.value:
            before, after = [*_returned(self.value), *before], [*_returned(other.value), *after]
        elif before == after:
            return ""
        diff = itertools.islice(difflib.unified_diff(before, after, n=0), 2, None)
        lines = [storable(line, _SHOWN_CHARS) for line in diff if not line.startswith("@@")]
        return "\n".join(lines[:_SHOWN_LINES]) or "The returned values look alike, but are not =="


async def crash_everywhere(
    run: Callable[[int | None], Awaitable[Outcome]], *, compare: bool
) -> Any:
    """`run(n)` plays the scenario from the start, and kills whichever agent makes step `n`."""
    calm = await run(None)
    if not calm.steps:
        raise NotCrashProof(
            "The scenario ran no durable agent, so there was nothing to kill. "
            "Use the app that it gets as its argument."
        )
    for number, step in enumerate(calm.steps):
        where = f"{step}, at step {number + 1} of {len(calm.steps)}"
        try:
            crashed = await run(number)
        except Exception as error:
            said = f"{type(error).__name__}: {error}"
            raise NotCrashProof(f"{where}. The scenario then failed with {said}") from error
        if compare and (differences := calm.differences(crashed)):
            await _check_repeatable(run, calm)
            raise NotCrashProof(f"{where}. Without the crash (-), and with it (+):\n{differences}")
    return calm.value


async def _check_repeatable(run: Callable[[None], Awaitable[Outcome]], calm: Outcome) -> None:
    if differences := calm.differences(await run(None)):
        raise NotCrashProof(
            "Two runs of the scenario differ even with no crash. Make its fakes and their state "
            f"inside it, and keep no state in the app's modules.\n{differences}"
        )


def _returned(value: object) -> list[str]:
    return f"The scenario returned {pprint.pformat(value)}".splitlines()


def _facts(world: World) -> Iterator[str]:
    """They are compared in no order, since a crash may let a concurrent call overtake."""
    for resident in world.residents.values():
        name = name_of(resident)
        methods = {each.index: each.method for each in resident.log if isinstance(each, Invoke)}
        finishes = (each for each in resident.log if isinstance(each, Finish))
        for number, finish in enumerate(finishes, 1):
            method, gave = methods[finish.invocation], error_of(finish) or finish.result
            yield f"{name}: invocation {number}, {method}(), gave {gave}"
        for call in calls_of(resident).values():
            yield f"{name}: {call.tool} with {call.args} gave {call.error or repr(call.result)}"
        for path, content in files_of(resident).items():
            yield f"{name}: {path} holds {content!r}"
