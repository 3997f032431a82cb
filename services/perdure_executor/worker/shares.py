"""How much of a shared worker's time each agent has taken from the others."""

import sys
import time
from collections import defaultdict

from perdure_contracts import limits


class Hog(Exception):
    """The agent needs a worker of its own."""


class Shares:
    """Only slow turns count, since quick ones take turns fairly however many they are."""

    def __init__(self) -> None:
        self._slow_seconds: defaultdict[int, float] = defaultdict(float)
        self._began = 0.0
        self._modules = 0

    def begin(self, seat: int) -> None:
        if self._slow_seconds.get(seat, 0) > limits.HOGGING_SECONDS:
            raise Hog
        self._began, self._modules = _cpu_seconds(), len(sys.modules)

    def end(self, seat: int) -> None:
        seconds = _cpu_seconds() - self._began
        # A first import is slow, and it is done once for everyone.
        if seconds > limits.SLOW_TURN_SECONDS and len(sys.modules) == self._modules:
            self._slow_seconds[seat] += seconds

    def forget(self, seat: int) -> None:
        self._slow_seconds.pop(seat, None)


def _cpu_seconds() -> float:
    return time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)
