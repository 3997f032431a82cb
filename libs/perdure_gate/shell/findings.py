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
        """`<` or `>`, and the file as the command names it."""
        self.hosts: dict[str, None] = {}
        self.opaque = False
        self.is_cut_short = False
        """Whether some of the call went unread for its size or its depth."""
        self.steps = 0.0
        self._depth = _Depth()

    @property
    def must_hurry(self) -> bool:
        """Loops and branches may take half of the steps. The rest are for what comes after them."""
        return 2 * self.steps > limits.SHELL_STEPS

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
        if self._depth.levels >= limits.SHELL_DEPTH:
            self.is_cut_short = True
            raise Exhausted
        return self._depth


class _Depth:
    levels = 0

    def __enter__(self) -> None:
        self.levels += 1

    def __exit__(self, *_: object) -> None:
        self.levels -= 1
