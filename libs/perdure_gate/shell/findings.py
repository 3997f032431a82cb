"""What has been learnt of one call so far, and how much more work it may take."""

from collections.abc import Iterator
from contextlib import contextmanager

from perdure_contracts import limits


class Exhausted(Exception):
    """The call is too long or too deep to follow."""


class Findings:
    """Dictionaries stand for sets that keep their order."""

    def __init__(self) -> None:
        self.commands: dict[tuple[str, ...], None] = {}
        self.paths: dict[str, None] = {}
        self.writes: dict[str, None] = {}
        self.redirects: dict[tuple[str, str], None] = {}
        self.hosts: dict[str, None] = {}
        self.opaque = False
        self.is_cut_short = False
        """Whether some of the call went unread for its size."""
        self._steps = 0.0
        self._depth = 0

    def spend(self, steps: int = 1, chars: int = 0) -> None:
        self._steps += steps + chars / limits.SHELL_STEP_CHARS
        if self._steps > limits.SHELL_STEPS:
            self.is_cut_short = True
            raise Exhausted

    def start_again(self) -> None:
        """Allow as much work again, so that what was read of a long text is still followed."""
        self._steps = 0

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self._depth >= limits.SHELL_DEPTH:
            raise Exhausted
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
