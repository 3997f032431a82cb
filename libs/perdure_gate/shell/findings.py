"""What has been learnt of one call so far, and how much more work it may take."""

from contextlib import AbstractContextManager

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
        self.steps = 0.0
        self._depth = _Depth()

    def spend(self, steps: int = 1, chars: int = 0) -> None:
        self.steps += steps + chars / limits.SHELL_STEP_CHARS
        if self.steps > limits.SHELL_STEPS:
            self.is_cut_short = True
            raise Exhausted

    def copy(self) -> "Findings":
        """Of what has been learnt, with all the work allowed again."""
        other = Findings()
        other.commands, other.paths = self.commands.copy(), self.paths.copy()
        other.writes, other.hosts = self.writes.copy(), self.hosts.copy()
        other.redirects = self.redirects.copy()
        other.opaque, other.is_cut_short = self.opaque, self.is_cut_short
        return other

    def start_again(self) -> None:
        """Allow as much work again, so that what was read of a long text is still followed."""
        self.steps = 0

    def deeper(self) -> AbstractContextManager[None]:
        return self._depth


class _Depth:
    _levels = 0

    def __enter__(self) -> None:
        if self._levels >= limits.SHELL_DEPTH:
            raise Exhausted
        self._levels += 1

    def __exit__(self, *_: object) -> None:
        self._levels -= 1
