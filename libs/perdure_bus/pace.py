"""How long to pause between looks at streams that nobody announces changes to."""

import time

from perdure_contracts import limits


class Pace:
    """The pause grows while nothing happens, since looking is all that an idle service costs."""

    def __init__(self, seconds: float) -> None:
        self._brisk = seconds
        self._stirred = time.monotonic()

    def stir(self) -> None:
        """A look has found something, or someone is waiting for what the next will find."""
        self._stirred = time.monotonic()

    @property
    def seconds(self) -> float:
        quiet = time.monotonic() - self._stirred
        return max(self._brisk, min(quiet / 2, limits.IDLE_LOOK_SECONDS))
